"""Write frames through the scene's compositor, colour management and output settings."""

import tempfile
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


def use_filled_frames(undo: ExitStack, scene: Any, files: dict[int, File]) -> None:
    """Until `undo` closes, rendering a frame loads it from its multilayer EXR file."""
    FilledFrames.unread.update(files)
    undo.callback(FilledFrames.unread.clear)
    bpy.utils.register_class(FilledFrames)
    undo.callback(bpy.utils.unregister_class, FilledFrames)
    borrow(undo, scene.render, use_persistent_data=False, engine=FilledFrames.bl_idname)


def rehearse(scene: Any, frame: int) -> None:
    """Do the work of writing a frame, but write nothing."""
    with ExitStack() as undo:
        for node in list(compositor_nodes(scene)):
            if node.type == "OUTPUT_FILE":
                borrow(undo, node, mute=True)
        scene.frame_set(frame)
        bpy.ops.render.render(scene=scene.name)


def write(scene: Any, first: int, last: int, step: int) -> None:
    """Render frames as Render Animation does. A file gets its name only once it is whole."""
    folder = Path(scene.render.frame_path(frame=first)).parent
    pattern = scene.render.filepath.replace("\\", "/").rpartition("/")[2]
    with tempfile.TemporaryDirectory(prefix=".inbetween-", dir=folder) as partial:
        with ExitStack() as undo:
            # Blender reads braces in a path as a template.
            literal = partial.replace("{", "{{").replace("}", "}}")
            borrow(undo, scene.render, filepath=f"{literal}/{pattern}")
            borrow(undo, scene, frame_step=step)
            bpy.ops.render.render(
                animation=True, scene=scene.name, frame_start=first, frame_end=last
            )
        for path, _ in FilledFrames.unread.values():
            raise InbetweenError(f"Blender cannot read {path}: delete it and run again.")
        for file in Path(partial).iterdir():
            file.replace(folder / file.name)
