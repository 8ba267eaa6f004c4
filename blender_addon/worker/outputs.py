"""Write frames through the scene's compositor, colour management and output settings."""

import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

import bpy
import cycles.engine
import numpy as np

from ..messages import InbetweenError
from .borrow import borrow
from .support import compositor_nodes

type File = tuple[str, int]  # a multilayer EXR file, and the checksum of its colour


class FilledFrames(bpy.types.RenderEngine):  # type: ignore[misc]
    """A render engine that loads finished pixels, and leaves the rest to Blender."""

    bl_idname = "INBETWEEN_FILLED"
    bl_label = "Inbetween"
    bl_use_postprocess = True
    unread: ClassVar[dict[int, File]] = {}  # by frame

    def update_render_passes(self, scene: Any, layer: Any) -> None:
        # Cycles' own list, so that the compositor keeps its sockets and links.
        cycles.engine.register_passes(self, scene, layer)

    def render(self, depsgraph: Any) -> None:
        result = self.begin_result(0, 0, self.resolution_x, self.resolution_y)
        frame = depsgraph.scene.frame_current
        path, checksum = self.unread[frame]
        result.load_from_file(path)
        # Blender goes on with a black picture where it cannot read the file.
        colour = np.empty(4 * self.resolution_x * self.resolution_y, np.float32)
        result.layers[0].passes["Combined"].rect.foreach_get(colour)
        if zlib.crc32(colour.data) == checksum:
            del self.unread[frame]
        self.end_result(result)


class BlankFrames(bpy.types.RenderEngine):  # type: ignore[misc]
    bl_idname = "INBETWEEN_BLANK"
    bl_label = "Inbetween"

    def render(self, depsgraph: Any) -> None:
        self.end_result(self.begin_result(0, 0, self.resolution_x, self.resolution_y))


def use_engine(undo: ExitStack, scene: Any, engine: Any) -> None:
    bpy.utils.register_class(engine)
    undo.callback(bpy.utils.unregister_class, engine)
    borrow(undo, scene.render, use_persistent_data=False, engine=engine.bl_idname)


def use_filled_frames(undo: ExitStack, scene: Any, files: dict[int, File]) -> None:
    """Until `undo` closes, rendering a frame loads it from its multilayer EXR file."""
    FilledFrames.unread.update(files)
    undo.callback(FilledFrames.unread.clear)
    use_engine(undo, scene, FilledFrames)


def rehearse(scene: Any, frame: int) -> None:
    """Do the work of writing a frame, but write nothing."""
    with ExitStack() as undo:
        for node in list(compositor_nodes(scene)):
            if node.type == "OUTPUT_FILE":
                borrow(undo, node, mute=True)
        scene.frame_set(frame)
        bpy.ops.render.render(scene=scene.name)


def use_range(undo: ExitStack, scene: Any, first: int, last: int) -> None:
    """A video takes its name and its sound from the scene's own range."""
    if scene.render.is_movie_format:
        # Each end pushes the other along, so both are put back.
        undo.callback(setattr, scene, "frame_start", scene.frame_start)
        undo.callback(setattr, scene, "frame_end", scene.frame_end)
        scene.frame_start, scene.frame_end = first, last


def animate(scene: Any, first: int, last: int, step: int, folder: str) -> None:
    """Render Animation, into another folder."""
    pattern = scene.render.filepath.replace("\\", "/").rpartition("/")[2]
    with ExitStack() as undo:
        # Blender reads braces in a path as a template.
        literal = folder.replace("{", "{{").replace("}", "}}")
        borrow(undo, scene.render, filepath=f"{literal}/{pattern}")
        borrow(undo, scene, frame_step=step)
        use_range(undo, scene, first, last)
        bpy.ops.render.render(animation=True, scene=scene.name, frame_start=first, frame_end=last)


def try_video(scene: Any, folder: str) -> None:
    """Encode one blank frame, which fails where the whole shot would."""
    with ExitStack() as undo:
        use_engine(undo, scene, BlankFrames)
        borrow(undo, scene.render, use_compositing=False, use_sequencer=False)
        animate(scene, scene.frame_start, scene.frame_start, 1, folder)


def write(scene: Any, first: int, last: int, step: int, partial: str) -> None:
    """Write frames into `partial`, and move them to the folder above once they are whole."""
    Path(partial).mkdir(parents=True)
    animate(scene, first, last, step, partial)
    for path, _ in FilledFrames.unread.values():
        raise InbetweenError(f"Blender cannot read {path}: delete it and run again.")
    for file in Path(partial).iterdir():
        final = file.parent.parent / file.name
        if final.exists() and not (scene.render.use_overwrite or scene.render.is_movie_format):
            file.unlink()
        else:
            file.replace(final)
    Path(partial).rmdir()
