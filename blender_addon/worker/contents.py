"""What a scene holds: objects, layers, nodes, and the files that it reads."""

from typing import Any

import bpy
import numpy as np
from bpy_extras import anim_utils

# Each tile of a UDIM texture and each image of a sequence, and no packed file.
FILE_FLAGS = {"SKIP_PACKED", "SKIP_WEAK_REFERENCES", "EXPAND_TOKENS", "EXPAND_SEQUENCES"}


def all_objects(scene: Any) -> set[Any]:
    """With those of its background scenes, and of instanced collections."""
    found = all_objects(scene.background_set) if scene.background_set else set()
    waiting = list(scene.objects)
    for thing in waiting:
        if thing not in found and thing.instance_collection:
            waiting += thing.instance_collection.all_objects
        found.add(thing)
    return found


def animation_curves(owner: Any) -> list[Any]:
    data = getattr(owner, "animation_data", None)  # An empty's data is an image, or None.
    if not data:
        return []
    strips = [strip for track in data.nla_tracks for strip in track.strips]
    bags = [
        anim_utils.action_get_channelbag_for_slot(user.action, user.action_slot)
        for user in (data, *strips)
    ]
    return [*data.drivers, *(curve for bag in bags if bag for curve in bag.fcurves)]


def rendered_layers(scene: Any) -> list[Any]:
    return [layer for layer in scene.view_layers if layer.use]


def compositor_nodes(scene: Any, *kinds: str) -> list[Any]:
    """The live nodes of the scene's compositor and of the groups in it: all, or of these types."""
    if bpy.app.version < (5, 3):
        trees = [scene.compositing_node_group]
    else:
        trees = [each.node_group for each in scene.compositor_effects if each.enable_for_render]
    found = []
    for tree in trees if scene.render.use_compositing else []:
        for node in tree.nodes if tree else []:
            if not node.mute:
                group = getattr(node, "node_tree", None)
                trees += [] if group in trees else [group]
                found.append(node)
    return [node for node in found if node.type in kinds or not kinds]


def render_readers(scene: Any) -> list[Any]:
    """The compositor's nodes that have a scene rendered."""
    nodes = compositor_nodes(scene, "R_LAYERS", "CRYPTOMATTE_V2")
    return [node for node in nodes if node.scene and getattr(node, "source", "") != "IMAGE"]


def frame_size(scene: Any) -> tuple[int, int]:
    render = scene.render
    percent = render.resolution_percentage
    return render.resolution_x * percent // 100, render.resolution_y * percent // 100


def rendered_region(scene: Any) -> tuple[int, int, int, int]:
    """The border or the whole frame: x, y, width and height, from the top left."""
    render, (width, height) = scene.render, frame_size(scene)
    if not render.use_border:
        return 0, 0, width, height
    shares = render.border_min_x, render.border_max_x, render.border_min_y, render.border_max_y
    # In float32, and truncated, as Blender does it.
    edges = np.array(shares, np.float32) * np.array([width, width, height, height], np.float32)
    left, right, bottom, top = map(int, edges)
    return left, height - top, right - left, top - bottom


def files_read(caches: bool) -> list[str]:
    paths = set()

    def visit(owner: Any, path: str, about: Any) -> None:
        if path and (caches or not about.is_cache):
            paths.add(bpy.path.abspath(path, library=owner.library))

    bpy.data.file_path_foreach(visit, flags=FILE_FLAGS)
    return sorted(paths)
