"""Answer the engine's calls, one at a time, until it closes the pipe."""

import os
import sys
import traceback
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import numpy as np

from ..messages import InbetweenError, Request, receive, send
from . import outputs
from .borrow import borrow
from .denoiser import Denoiser
from .opening import open_scene
from .survey import survey
from .tracer import Tracer

GUIDES = {"RGB": 0, "RGB_ALBEDO": 1, "RGB_ALBEDO_NORMAL": 2}


class Worker:
    """Each public method is a call that the engine can make."""

    def __init__(self) -> None:
        self.context = ExitStack()
        self.tracer: Tracer | None = None
        self.denoiser: Denoiser | None = None

    def open(self, **request: Any) -> dict[str, Any]:
        self._stop_tracing()
        self.context.close()
        self.scene = open_scene(Request(**request), self.context)
        return asdict(survey(self.scene, Request(**request)))

    def trace(self, motion: bool, **arguments: Any) -> None:
        if self.tracer and self.tracer.motion != motion:
            self._stop_tracing()
        self.tracer = self.tracer or Tracer(self.scene, motion)
        self.tracer.trace(**arguments)

    def denoise(self, path: str, prefilter: str | None) -> None:
        """Replace the colour, albedo and normal in a .npy file with the denoised colour."""
        self.denoiser = self.denoiser or Denoiser(self.scene.render.threads)
        settings = self.scene.cycles
        denoised = self.denoiser.denoise(
            np.load(path),
            GUIDES[settings.denoising_input_passes],
            prefilter or settings.denoising_prefilter,
            settings.denoising_quality,
        )
        np.save(path, denoised)

    def finish(
        self, frames: list[int], step: int, files: list[outputs.File], rehearsal: bool
    ) -> None:
        self._stop_tracing()
        with ExitStack() as undo:
            outputs.use_filled_frames(undo, self.scene, dict(zip(frames, files, strict=True)))
            if rehearsal:
                outputs.rehearse(self.scene, frames[0])
            else:
                outputs.write(self.scene, frames[0], frames[-1], step)

    def stock(self, frames: list[int], step: int) -> None:
        self._stop_tracing()
        # Held from call to call, or each frame would load the scene again.
        borrow(self.context, self.scene.render, use_persistent_data=True)
        outputs.write(self.scene, frames[0], frames[-1], step)

    def _stop_tracing(self) -> None:
        if self.tracer:
            self.tracer.close()
        self.tracer = None


def main() -> None:
    # Keep the pipe for messages, and send all that Blender prints to the log.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    worker = Worker()
    while call := receive(sys.stdin.buffer):
        try:
            send(replies, {"result": getattr(worker, call["name"])(**call["arguments"])})
        except InbetweenError as error:
            send(replies, {"error": str(error)})
        except Exception as error:
            traceback.print_exc()
            send(replies, {"fault": " ".join(str(error).split()) or repr(error)})
