"""A render engine that loads finished pixels, and leaves compositing and writing to Blender."""

import zlib
from contextlib import ExitStack
from typing import Any, ClassVar, TypedDict

import bpy
import cycles.engine
import numpy as np

from .borrow import borrow


class Filled(TypedDict):
    """The pixels of one view layer of one frame."""

    frame: int
    layer: str
    path: str  # a multilayer EXR file
    checksum: int  # of its colour
    stamps: dict[str, str]  # what Cycles adds to a file's header


class FilledFrames(bpy.types.RenderEngine):  # type: ignore[misc]
    bl_idname = "INBETWEEN_FILLED"
    bl_label = "Inbetween"
    bl_use_postprocess = True
    files: ClassVar[dict[tuple[int, str], Filled]] = {}
    # The files that were asked for, and not read whole.
    unread: ClassVar[list[str]] = []

    def update_render_passes(self, scene: Any, layer: Any) -> None:
        # Cycles' own list, so that the compositor keeps its sockets and links.
        cycles.engine.register_passes(self, scene, layer)

    def render(self, depsgraph: Any) -> None:
        frame, layer = depsgraph.scene.frame_current, depsgraph.view_layer.name
        # Blender only prints an error here, and goes on with a black picture.
        self.unread.append(f"frame {frame} of {layer}")
        # Blender trims this to the border.
        result = self.begin_result(0, 0, self.resolution_x, self.resolution_y, layer=layer)
        if file := self.files.get((frame, layer)):
            self.unread[-1] = file["path"]
            result.load_from_file(file["path"])
            colour = np.empty(4 * result.resolution_x * result.resolution_y, np.float32)
            result.layers[0].passes["Combined"].rect.foreach_get(colour)
            for name, value in file["stamps"].items():
                self.get_result().stamp_data_add_field(name, value)
            if zlib.crc32(colour.data) == file["checksum"]:
                self.unread.pop()
        self.end_result(result)


def use_filled_frames(undo: ExitStack, scene: Any, files: list[Filled]) -> None:
    """Until `undo` closes, a render loads these files. What they lack stays blank."""
    FilledFrames.files = {(file["frame"], file["layer"]): file for file in files}
    undo.callback(FilledFrames.unread.clear)
    bpy.utils.register_class(FilledFrames)
    undo.callback(bpy.utils.unregister_class, FilledFrames)
    borrow(undo, scene.render, use_persistent_data=False, engine=FilledFrames.bl_idname)
