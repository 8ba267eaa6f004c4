"""Answer the engine's calls, one at a time, until it closes the pipe."""

import os
import sys
import traceback
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict
from io import StringIO
from typing import Any

import numpy as np

from ..messages import InbetweenError, Request, receive, send
from . import outputs
from .borrow import borrow
from .contents import simulation_start
from .denoiser import Denoiser
from .opening import open_scene
from .survey import survey, warnings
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
        self.printed = StringIO()
        with redirect_stdout(self.printed):
            self.scene = open_scene(Request(**request), self.context)
        self.unplayed = simulation_start(self.scene)
        return asdict(survey(self.scene, Request(**request)))

    def notices(self) -> list[str]:
        """What the scripts printed, and what is amiss in the file."""
        return self.printed.getvalue().splitlines() + warnings()

    def try_video(self, folder: str) -> None:
        outputs.try_video(self.scene, folder)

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
        self,
        frames: list[int],
        step: int,
        files: list[outputs.File],
        partial: str | None,  # None for a rehearsal
    ) -> None:
        self._stop_tracing()
        with ExitStack() as undo:
            outputs.use_filled_frames(undo, self.scene, dict(zip(frames, files, strict=True)))
            if partial is None:
                outputs.rehearse(self.scene, frames[0])
            else:
                outputs.write(self.scene, frames[0], frames[-1], step, partial)

    def stock(self, frames: list[int], step: int, partial: str) -> None:
        self._stop_tracing()
        # A render reads a simulation's cache, but only playing fills it.
        while self.unplayed is not None and self.unplayed <= frames[-1]:
            self.scene.frame_set(self.unplayed)
            self.unplayed += 1
        # Held from call to call, or each frame would load the scene again.
        borrow(self.context, self.scene.render, use_persistent_data=True)
        outputs.write(self.scene, frames[0], frames[-1], step, partial)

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
