"""Which scenes can be interpolated. Any other is rendered the stock way."""

from collections.abc import Iterator
from typing import Any

import bpy
import cycles.engine
from bpy_extras import anim_utils

from .contents import all_objects, simulation_start

# Passes that a finished frame can take from its own render, however few the samples.
CARRIED_PASSES = {
    "Noisy Image",
    "Depth",
    "Denoising Albedo",
    "Denoising Specular Albedo",
    "Denoising Normal",
    "Denoising Roughness",
    "Denoising Depth",
}


def rendered_layers(scene: Any) -> list[Any]:
    return [layer for layer in scene.view_layers if layer.use]


def compositor_nodes(scene: Any) -> Iterator[Any]:
    """The live nodes of the scene's compositor, and of the groups in it."""
    if bpy.app.version < (5, 3):
        trees = [scene.compositing_node_group]
    else:
        trees = [each.node_group for each in scene.compositor_effects if each.enable_for_render]
    for tree in trees if scene.render.use_compositing else []:
        for node in tree.nodes if tree else []:
            if not node.mute:
                trees.append(getattr(node, "node_tree", None))
                yield node


def used_passes(scene: Any, layer: Any) -> list[str]:
    """The passes beside Combined that reach an output."""
    names = {name for name, _, _ in cycles.engine.list_render_passes(scene, layer)} - {"Combined"}
    if scene.render.image_settings.media_type == "MULTI_LAYER_IMAGE":
        return sorted(names)
    used = set()
    for node in compositor_nodes(scene):
        if node.type == "R_LAYERS":
            used |= {socket.name for socket in node.outputs if socket.is_linked}
        elif node.type == "CRYPTOMATTE_V2":
            used |= {name for name in names if name.startswith("Crypto")}
    return sorted(used & names)


def animation_curves(owner: Any) -> list[Any]:
    data = owner.animation_data
    if not data:
        return []
    strips = [strip for track in data.nla_tracks for strip in track.strips]
    bags = [
        anim_utils.action_get_channelbag_for_slot(user.action, user.action_slot)
        for user in (data, *strips)
    ]
    return [*data.drivers, *(curve for bag in bags if bag for curve in bag.fcurves)]


def stock_reason(scene: Any) -> str | None:
    """Why this scene cannot be interpolated, or None if it can."""
    render, editor = scene.render, scene.sequence_editor
    layer, *more_layers = rendered_layers(scene)
    shown = [thing for thing in all_objects(scene) if not thing.hide_render]
    border = render.border_min_x, render.border_min_y, render.border_max_x, render.border_max_y
    other_passes = sorted(set(used_passes(scene, layer)) - CARRIED_PASSES)
    sources = {node.scene for node in compositor_nodes(scene) if node.type == "R_LAYERS"}
    findings = {
        "several view layers": more_layers,
        "a compositor that reads another scene": sources - {scene, None},
        f"the passes {', '.join(other_passes)}": other_passes,
        "sequencer strips": render.use_sequencer
        and editor
        and any(strip.type != "SOUND" for strip in editor.strips),
        "stereo views": render.use_multiview,
        "Freestyle": render.use_freestyle,
        "Grease Pencil": any(thing.type == "GREASEPENCIL" for thing in shown),
        "a shadow catcher": any(t.is_shadow_catcher and t.type != "LIGHT" for t in shown),
        "a render border": render.use_border and border != (0, 0, 1, 1),
        "a time limit": scene.cycles.time_limit,
        "a sample subset": scene.cycles.use_sample_subset,
        "a simulation that must be played in order": simulation_start(scene) is not None,
        # Animation would overwrite the values that a probe borrows.
        "animated render settings": any(
            path.startswith(("cycles.", "render.", "view_layers")) and path != "cycles.seed"
            for path in (curve.data_path for curve in animation_curves(scene))
        ),
    }
    return next((f"the scene uses {what}" for what, found in findings.items() if found), None)
