"""Where in the picture a collection's objects are."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from .borrow import handling
from .contents import frame_size, rendered_region

SHAPES = {"MESH", "CURVE", "CURVES", "SURFACE", "META", "FONT", "POINTCLOUD", "VOLUME"}


def has_loose_hair(thing: Any) -> bool:
    """A bounding box leaves out particle hair."""
    return any(system.settings.render_type == "PATH" for system in thing.particle_systems)


def boxes(depsgraph: Any, members: set[Any]) -> Iterator[tuple[Any, list[float]]]:
    """Each instance's left, top, right and bottom, in pixels from the border's top left."""
    scene = depsgraph.scene_eval
    render, camera, (width, height) = scene.render, scene.camera, frame_size(scene)
    left, top, across, down = rendered_region(scene)
    lens = camera.calc_matrix_camera(
        depsgraph, x=width, y=height, scale_x=render.pixel_aspect_x, scale_y=render.pixel_aspect_y
    )
    view = lens @ camera.matrix_world.normalized().inverted()
    flat = camera.type != "CAMERA" or camera.data.type in ("PERSP", "ORTHO")
    for instance in depsgraph.object_instances:
        thing, maker = instance.object, instance.parent
        if thing.type in SHAPES and members & {thing.original, maker and maker.original}:
            corners = np.column_stack([thing.bound_box, np.ones(8)])
            x, y, _, depth = np.array(view @ instance.matrix_world) @ corners.T
            if not flat or has_loose_hair(thing) or depth.min() <= 0 < depth.max():
                yield None, [0, 0, across, down]
            elif depth.min() > 0:
                x, y = (1 + x / depth) / 2 * width - left, (1 - y / depth) / 2 * height - top
                name = thing.original, maker and maker.original, *instance.persistent_id
                yield name, [x.min(), y.min(), x.max(), y.max()]


@contextmanager
def watching(collection: str | None) -> Iterator[dict[Any, list[float]]]:
    """The boxes that a render in this block sees, each with the path of its motion blur."""
    found: dict[Any, list[float]] = {}

    # Only a handler is shown the render's depsgraph, which can differ from the viewport's.
    def watch(_: Any, depsgraph: Any) -> None:
        if collection and depsgraph.mode == "RENDER":
            for name, box in boxes(depsgraph, set(bpy.data.collections[collection].all_objects)):
                both = np.array([box, found.get(name, box)], float)
                found[name] = [*both[:, :2].min(0), *both[:, 2:].max(0)]

    with handling(bpy.app.handlers.frame_change_post, watch):
        yield found
