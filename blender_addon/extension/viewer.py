# mypy: disable-error-code="valid-type, misc"
"""Show a job's frames in the image editor, through one image that is never saved."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import bpy
from bpy.props import EnumProperty, IntProperty

from . import jobs
from .action import redraw

NAME = "Inbetween Result"
MARK = "inbetween_result"  # tells our image from an artist's of that name
# The kind of task behind each source, and the folder of its previews.
SOURCES = {
    "RENDER": ("render", "previews"),
    "TEST": ("test-range", "test/previews"),
    "FULL": ("test-range", "test/full/previews"),
}
# The preview of the frame in the image, as the engine wrote it.
shown: dict[str, Any] = {}


def find_image() -> Any:
    return next((image for image in bpy.data.images if MARK in image), None)


def editors() -> list[Any]:
    windows = bpy.context.window_manager.windows
    areas = (area for window in windows for area in window.screen.areas)
    return [area.spaces.active for area in areas if area.ui_type == "IMAGE_EDITOR"]


def is_ours(editor: Any) -> bool:
    return bool(editor.image and MARK in editor.image)


def is_showing() -> bool:
    return any(map(is_ours, editors()))


def refresh(_view: Any = None, _context: Any = None) -> None:
    """Load the frame that is chosen, if it is there."""
    view, image = bpy.context.window_manager.inbetween, find_image()
    if not image:
        return
    kind, folder = SOURCES[view.source]
    preview = jobs.task(bpy.context.scene, kind).folder / folder / f"{view.frame}.json"
    shown.clear()
    with suppress(OSError, ValueError):
        shown.update(json.loads(preview.read_bytes()))
    # An assignment loads the file again, even if its name is the same.
    image.filepath = shown.get("file", "")
    # Other formats have been through the view transform already.
    linear = Path(image.filepath).suffix.lower() in (".exr", ".hdr")
    space = image.colorspace_settings
    with suppress(TypeError):  # A studio's OCIO config may have other names.
        space.name = bpy.data.colorspace.working_space if linear else "sRGB"
    image.use_view_as_render = linear
    redraw()


def show_in(chosen: list[Any]) -> None:
    if not chosen:
        return
    if not (image := find_image()):
        image = bpy.data.images.new(NAME, 1, 1)
        image[MARK], image.source = True, "FILE"
    refresh()
    for editor in chosen:
        editor.image = image


def free_editors() -> list[Any]:
    return [each for each in editors() if not each.image or each.image.type == "RENDER_RESULT"]


def open_editor(insist: bool) -> None:
    """Where Blender would show a render."""
    if bpy.app.background or is_showing():
        return
    view = bpy.context.preferences.view
    if not free_editors() and view.render_display_type != "NONE":
        bpy.ops.render.view_show("INVOKE_DEFAULT")
    elif not free_editors() and insist:
        bpy.ops.wm.window_new()
        bpy.context.window_manager.windows[-1].screen.areas[0].ui_type = "IMAGE_EDITOR"
    show_in(free_editors()[:1])


def follow(kind: str) -> None:
    """Make ready for the frames of a task that has just started."""
    if kind != "estimate":
        bpy.context.window_manager.inbetween.source = "RENDER" if kind == "render" else "TEST"
        open_editor(insist=False)


@contextmanager
def put_away() -> Iterator[None]:
    """Keep the image out of what is saved in this block."""
    showing = list(filter(is_ours, editors()))
    zooms = [editor.zoom_percentage for editor in showing]
    if image := find_image():
        bpy.data.images.remove(image)
    try:
        yield
    finally:
        show_in(showing)
        for editor, zoom in zip(showing, zooms, strict=True):
            editor.zoom_percentage = zoom


class View(bpy.types.PropertyGroup):
    """`window_manager.inbetween`"""

    frame: IntProperty(
        name="Frame",
        description="The frame that is shown. It follows the render, and the timeline",
        update=refresh,
        options=set(),
    )
    source: EnumProperty(
        name="Show",
        description="Which picture of the frame is shown",
        items=[
            ("RENDER", "Render", "The rendered animation"),
            ("TEST", "Test", "The frames of Test Range"),
            ("FULL", "Full", "The full render of the test's worst frame"),
        ],
        update=refresh,
        options=set(),
    )
    overlay: EnumProperty(
        name="Overlay",
        description="What is drawn over the frame's tiles",
        items=[
            ("NONE", "None", "The picture alone"),
            ("TILES", "Tiles", "Which tiles were rendered in full, in part, or filled in"),
            ("TIME", "Time", "The time that each tile took"),
            ("ERROR", "Error", "The error that is predicted for each tile. More dB is better"),
        ],
        update=lambda _view, _context: redraw(),
        options=set(),
    )
