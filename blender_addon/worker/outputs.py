"""Write frames through the scene's compositor, colour management and output settings."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

import bpy
import cycles.engine

from .borrow import borrow
from .support import compositor_nodes


class FilledFrames(bpy.types.RenderEngine):  # type: ignore[misc]
    """A render engine that loads finished pixels, and leaves the rest to Blender."""

    bl_idname = "INBETWEEN_FILLED"
    bl_label = "Inbetween"
    bl_use_postprocess = True
    paths: ClassVar[dict[int, str]] = {}

    def update_render_passes(self, scene: Any, layer: Any) -> None:
        # Cycles' own list, so that the compositor keeps its sockets and links.
        cycles.engine.register_passes(self, scene, layer)

    def render(self, depsgraph: Any) -> None:
        result = self.begin_result(0, 0, self.resolution_x, self.resolution_y)
        result.load_from_file(self.paths[depsgraph.scene.frame_current])
        self.end_result(result)


def use_filled_frames(undo: ExitStack, scene: Any, paths: dict[int, str]) -> None:
    """Until `undo` closes, rendering a frame loads it from its multilayer EXR file."""
    FilledFrames.paths = paths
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
        for file in Path(partial).iterdir():
            file.replace(folder / file.name)
