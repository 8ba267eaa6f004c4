"""Give an open scene back as it was, where the Blender is a script's and not the engine's own."""

from contextlib import ExitStack
from typing import Any

import bpy

from .simulations import point_caches, simulated


def free_bake(cache: Any) -> None:
    with bpy.context.temp_override(point_cache=cache):
        if cache.is_baked:
            bpy.ops.ptcache.free_bake()


def remove_render_result() -> None:
    bpy.data.batch_remove([image for image in bpy.data.images if image.type == "RENDER_RESULT"])


def keep(undo: ExitStack, scene: Any) -> None:
    """What rendering changes without borrowing it."""
    if all(image.type != "RENDER_RESULT" for image in bpy.data.images):
        undo.callback(remove_render_result)
    # Markers change the camera with the frame.
    undo.callback(setattr, scene, "camera", scene.camera)
    undo.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
    for thing in simulated(scene):
        for cache in point_caches(scene, thing):
            undo.callback(free_bake, cache)


def keep_format(undo: ExitStack, settings: Any) -> None:
    """A new media type resets the rest, so that is put back after it."""
    space = settings.linear_colorspace_settings
    if space.name:
        undo.callback(setattr, space, "name", space.name)
    for name in "exr_codec", "color_depth", "color_mode", "file_format", "media_type":
        if value := getattr(settings, name):  # It is blank if the format has no use for it.
            undo.callback(setattr, settings, name, value)
