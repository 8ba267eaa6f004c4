"""Answer the engine's calls, one at a time, until it closes the pipe."""

import os
import shutil
import sys
import traceback
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict
from io import StringIO
from typing import Any

import bpy
import numpy as np

from ..listening import listen
from ..messages import InbetweenError, Request, send
from . import outputs, simulations
from .borrow import borrow
from .denoiser import Denoiser
from .filled import Filled
from .handlers import FOR_EACH_FRAME, WHILE_RENDERING, Handlers
from .opening import load_preferences, open_scene, refresh_image_sequences
from .survey import survey, warnings
from .tracer import Tracer

GUIDES = {"RGB": 0, "RGB_ALBEDO": 1, "RGB_ALBEDO_NORMAL": 2}


class Worker:
    """Each public method is a call that the engine can make."""

    def __init__(self) -> None:
        self.context = ExitStack()
        self.tracer: Tracer | None = None
        self.denoiser: Denoiser | None = None
        self.opened = self.unfinished = False

    def about(self) -> dict[str, Any]:
        import _cycles  # which the `bpy` module provides

        return {"version": bpy.app.version_string, "has_denoiser": _cycles.with_openimagedenoise}

    def close(self) -> None:
        """Give back all that was borrowed."""
        with self.context:
            self._stop_tracing()
            if self.unfinished:
                self.unfinished = False
                self.handlers.fire("render_cancel")

    def open(self, **request: Any) -> dict[str, Any]:
        self.close()
        # A host has not loaded the file again, so its scripts have had their effect.
        if request["host"] and self.opened:
            request["scripts"] = []
        self.opened = True
        self.printed, self.played = StringIO(), False
        with redirect_stdout(self.printed):
            self.scene = open_scene(Request(**request), self.context)
            self.handlers = Handlers(self.scene, self.context)
            self.handlers.fire("render_init")
            self.unfinished = True
        refresh_image_sequences(self.context)
        self.shot = survey(self.scene, Request(**request), self.handlers.for_each_frame)
        return asdict(self.shot)

    def notices(self) -> list[str]:
        """What the scripts printed, and what is amiss in the file."""
        lines = self.printed.getvalue().splitlines()
        return [line for line in lines if not line.startswith("Info: ")] + warnings()

    def try_video(self, folder: str) -> None:
        outputs.try_video(self.scene, folder)

    def play(self) -> None:
        if not self.played:
            simulations.play(self.context, self.scene, self.shot.frames)
        self.played = True

    def trace(self, layer: int, motion: bool, stock: bool, **arguments: Any) -> Any:
        self.play()
        purpose = self.scene.view_layers[self.shot.layers[layer].name], motion, stock
        if self.tracer and self.tracer.purpose != purpose:
            self._stop_tracing()
        self.tracer = self.tracer or Tracer(self.scene, *purpose)
        return self.tracer.trace(**arguments)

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

    def denoises_on_gpu(self) -> bool:
        """In the full render."""
        return bool(self.scene.cycles.denoising_use_gpu)

    def rehearse(self, file: Filled) -> None:
        self._stop_tracing()
        outputs.rehearse(self.scene, file)

    def write(self, frames: list[int], folder: str, files: list[Filled] | None) -> dict[str, Any]:
        """Write one frame, or a whole video: from the files, or else the stock way."""
        self._stop_tracing()
        self.play()
        handlers, video = self.handlers, self.shot.is_video
        if not video:
            handlers.fire_watched("render_pre", frames[0])
        # The files would show the scene as it was before.
        files = None if handlers.changed_scene else files
        # Held from call to call, or each frame would load the scene again. With several layers
        # it does so anyway, and would carry a setting from one to the next.
        if files is None and len(self.shot.layers) == 1:
            borrow(self.context, self.scene.render, use_persistent_data=True)
        with handlers.lent(*WHILE_RENDERING, *(FOR_EACH_FRAME if video else ())):
            written = outputs.write(self.scene, frames, self.shot.step, folder, files)
        if not video:
            handlers.fire_watched("render_post", frames[0])
            handlers.fire_watched("render_write", frames[0])
        return {"files": written, "stock": files is None, "changed": handlers.changed_scene}

    def complete(self) -> None:
        self._stop_tracing()
        self.unfinished = False
        self.handlers.fire("render_complete")

    def _stop_tracing(self) -> None:
        if self.tracer:
            self.tracer.close()
        self.tracer = None


def reply_to(worker: Worker, call: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"result": getattr(worker, call["name"])(**call["arguments"])}
    except (InbetweenError, OSError) as error:
        return {"error": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"fault": " ".join(str(error).split()) or repr(error)}
    finally:
        sys.stdout.flush()


def main(exchange: str) -> None:
    def leave() -> None:
        """If the engine is killed, end at once, and not after an hour's render."""
        shutil.rmtree(exchange, ignore_errors=True)
        os._exit(1)

    # Keep the pipe for messages, and send all that Blender prints to the log.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    load_preferences()
    worker, calls = Worker(), listen(at_end=leave)
    while call := calls.get():
        send(replies, reply_to(worker, call))
