"""What can be interpolated. Anything else is rendered the stock way."""

from typing import Any

import cycles.engine

from ..passes import CRYPTOMATTE, FULL_RENDER_ONLY, LIGHT_GROUP, is_light
from .contents import all_objects, animation_curves, compositor_nodes, render_readers


def used_passes(scene: Any, layer: Any) -> list[str]:
    """The passes beside Combined that reach an output."""
    names = {name for name, _, _ in cycles.engine.list_render_passes(scene, layer)} - {"Combined"}
    if scene.render.save_output and scene.render.image_settings.media_type == "MULTI_LAYER_IMAGE":
        return sorted(names)
    used = set()
    for node in render_readers(scene):
        if node.type == "CRYPTOMATTE_V2":
            used |= {name for name in names if name.startswith(CRYPTOMATTE)}
        elif node.scene == scene and node.layer == layer.name:
            used |= {socket.name for socket in node.outputs if socket.is_linked}
    return sorted(used & names)


def shown_objects(scene: Any) -> list[Any]:
    """Those that a render may show, on some frame."""
    return [
        thing
        for thing in all_objects(scene)
        if not thing.hide_render
        or any(curve.data_path == "hide_render" for curve in animation_curves(thing))
    ]


def has_catcher(scene: Any) -> bool:
    return any(thing.is_shadow_catcher and thing.type != "LIGHT" for thing in shown_objects(scene))


def has_holdout(scene: Any, layer: Any) -> bool:
    collections = [layer.layer_collection]
    for collection in collections:
        collections += collection.children
    return any(c.holdout for c in collections) or any(t.is_holdout for t in shown_objects(scene))


def first_found(findings: dict[str, Any], words: str) -> str | None:
    return next((f"{words} {what}" for what, found in findings.items() if found), None)


def layer_reason(scene: Any, layer: Any) -> str | None:
    """Why Cycles must make this layer's pixels, or None."""
    used, settings = used_passes(scene, layer), scene.cycles
    special = [name for name in used if name in FULL_RENDER_ONLY]
    denoises = settings.use_denoising and layer.cycles.use_denoising
    sky_group = scene.world and LIGHT_GROUP + scene.world.lightgroup in used
    findings = {
        f"the passes {', '.join(special)}": special,
        # Neither adds up to Combined.
        "light passes with a shadow catcher": has_catcher(scene) and any(map(is_light, used)),
        "a light group for a transparent sky": sky_group
        and scene.render.film_transparent
        and layer.use_pass_environment,
        # Only Cycles can run it, and Cycles never sees a frame that is put together from tiles.
        f"the denoiser {settings.denoiser}": denoises
        and settings.denoiser not in ("OPENIMAGEDENOISE", ""),
        "a time limit": settings.time_limit,
        "a sample subset": settings.use_sample_subset,
    }
    return first_found(findings, "the scene uses")


def scene_reason(scene: Any, has_handlers: bool) -> str | None:
    """Why only Render Animation itself can make this scene's frames, or None."""
    render, editor = scene.render, scene.sequence_editor
    inputs = compositor_nodes(scene, "GROUP_INPUT")
    findings = {
        "sequencer strips": render.use_sequencer
        and editor
        and any(strip.type != "SOUND" for strip in editor.strips),
        "a compositor that does not read its render": compositor_nodes(scene)
        and not any(node.scene == scene for node in render_readers(scene))
        and not any(node.outputs[0].is_linked for node in inputs),
        "stereo views": render.use_multiview,
        "Freestyle": render.use_freestyle,
        "Grease Pencil": any(thing.type == "GREASEPENCIL" for thing in shown_objects(scene)),
        # A video is encoded in one go, too late to learn that a handler changes the scene.
        "render handlers with a video": has_handlers and render.is_movie_format,
        # Animation would overwrite the values that a probe borrows.
        "animated render settings": any(
            path.startswith(("cycles.", "render.", "view_layers")) and path != "cycles.seed"
            for path in (curve.data_path for curve in animation_curves(scene))
        ),
    }
    return first_found(findings, "the scene uses")
