"""Write frames through the scene's compositor, colour management and output settings."""

from contextlib import ExitStack
from typing import Any

import bpy

from ..messages import InbetweenError
from .borrow import borrow
from .contents import compositor_nodes, render_readers
from .filled import Filled, FilledFrames, use_filled_frames
from .staging import Stage


def rehearse(scene: Any, file: Filled) -> None:
    """Do the work of writing a frame, but write nothing and render no other scene."""
    with ExitStack() as undo:
        use_filled_frames(undo, scene, [file])
        others = [node for node in render_readers(scene) if node.scene != scene]
        for node in others + compositor_nodes(scene, "OUTPUT_FILE"):
            borrow(undo, node, mute=True)
        scene.frame_set(file["frame"])
        bpy.ops.render.render(scene=scene.name)


def use_range(undo: ExitStack, scene: Any, first: int, last: int) -> None:
    """A video takes its name and its sound from the scene's own range."""
    if scene.render.is_movie_format:
        # Each end pushes the other along, so both are put back.
        undo.callback(setattr, scene, "frame_start", scene.frame_start)
        undo.callback(setattr, scene, "frame_end", scene.frame_end)
        scene.frame_start, scene.frame_end = first, last


def animate(undo: ExitStack, scene: Any, first: int, last: int, step: int) -> None:
    borrow(undo, scene, frame_step=step)
    use_range(undo, scene, first, last)
    bpy.ops.render.render(animation=True, scene=scene.name, frame_start=first, frame_end=last)


def try_video(scene: Any, folder: str) -> None:
    """Encode one blank frame, which fails where the whole shot would."""
    with ExitStack() as undo:
        use_filled_frames(undo, scene, [])
        borrow(undo, scene.render, use_compositing=False, use_sequencer=False)
        Stage(undo, scene, folder)
        animate(undo, scene, scene.frame_start, scene.frame_start, 1)


def write(
    scene: Any,
    frames: list[int],
    step: int,
    folder: str,  # for the files until they are whole
    files: list[Filled] | None,  # None to have Cycles render
) -> list[str]:
    """Render Animation. Return the files that it made."""
    with ExitStack() as undo:
        if files is not None:
            use_filled_frames(undo, scene, files)
        stage = Stage(undo, scene, folder)
        animate(undo, scene, frames[0], frames[-1], step)
        if FilledFrames.unread:
            raise InbetweenError(f"Blender cannot read {FilledFrames.unread[0]}: run again.")
        return stage.deliver()
