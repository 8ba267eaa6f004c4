"""Fill the caches of unbaked simulations, so that frames can be visited in any order."""

from contextlib import ExitStack
from typing import Any

import bpy

from .borrow import borrow
from .contents import all_objects, animation_curves


def point_caches(scene: Any, thing: Any) -> list[Any]:
    """Those of an object's that are not baked."""
    caches = [
        system.point_cache
        for system in thing.particle_systems
        if system.settings.type == "EMITTER" or system.use_hair_dynamics
    ]
    if thing.rigid_body and scene.rigidbody_world:
        caches.append(scene.rigidbody_world.point_cache)
    for modifier in thing.modifiers:
        if modifier.type in ("CLOTH", "SOFT_BODY"):
            caches.append(modifier.point_cache)
        elif canvas := getattr(modifier, "canvas_settings", None):
            caches += [surface.point_cache for surface in canvas.canvas_surfaces]
    return [cache for cache in caches if not cache.is_baked]


def starts(scene: Any, thing: Any, zones: bool = True) -> list[int]:
    """The first frames of an object's simulations that are not known to be baked."""
    found = [cache.frame_start for cache in point_caches(scene, thing)]
    usual = scene.simulation_frame_start if scene.use_custom_simulation_range else scene.frame_start
    for modifier in thing.modifiers:
        if modifier.type == "NODES" and zones:
            # Blender does not say whether a simulation zone is baked.
            found += [
                bake.frame_start if bake.use_custom_simulation_frame_range else usual
                for bake in modifier.bakes
                if bake.node and bake.node.type != "BAKE"
            ]
        elif (fluid := getattr(modifier, "domain_settings", None)) is not None:
            found += [] if fluid.has_cache_baked_any else [fluid.cache_frame_start]
    return found


def simulated(scene: Any, zones: bool = True) -> list[Any]:
    return [thing for thing in all_objects(scene) if starts(scene, thing, zones)]


def writes_caches(scene: Any) -> bool:
    for thing in simulated(scene, zones=False):
        domains = (getattr(modifier, "domain_settings", None) for modifier in thing.modifiers)
        if any(domain and not domain.has_cache_baked_any for domain in domains):
            return True
        if any(cache.use_disk_cache for cache in point_caches(scene, thing)):
            return True
    return False


def match_render(undo: ExitStack, thing: Any) -> None:
    """Playing uses the viewport's settings, and a render cannot use a cache of another mesh."""
    for curve in animation_curves(thing):
        if curve.data_path.endswith(("hide_viewport", "show_viewport")):
            borrow(undo, curve, mute=True)
    borrow(undo, thing, hide_viewport=False, use_simulation_cache=True)
    for modifier in thing.modifiers:
        borrow(undo, modifier, show_viewport=modifier.show_render)
        if modifier.type in ("SUBSURF", "MULTIRES"):
            borrow(undo, modifier, levels=modifier.render_levels)
    for system in thing.particle_systems:
        borrow(undo, system.settings, display_percentage=100)


def play(undo: ExitStack, scene: Any, frames: list[int]) -> None:
    """A render reads a simulation's cache, but only playing fills it."""
    things = simulated(scene)
    if not things:
        return
    # A zone runs only in the scene's range.
    borrow(undo, scene, frame_end=max(scene.frame_end, frames[-1]))
    borrow(undo, scene, frame_start=min(scene.frame_start, frames[0]))
    borrow(undo, scene.render, simplify_subdivision=scene.render.simplify_subdivision_render)
    for collection in bpy.data.collections:
        borrow(undo, collection, hide_viewport=collection.hide_viewport and collection.hide_render)
    for thing in things:
        match_render(undo, thing)
    first = min(start for thing in things for start in starts(scene, thing))
    # In one go, since a jump loses a solver's state. Blur and vectors need the frame after.
    for frame in range(first, frames[-1] + 2):
        scene.frame_set(frame)
    # Or the next change to any setting of the scene would empty the rigid bodies' cache.
    for thing in things:
        for cache in point_caches(scene, thing):
            with bpy.context.temp_override(point_cache=cache):
                if bpy.ops.ptcache.bake_from_cache.poll():  # not a linked object's
                    bpy.ops.ptcache.bake_from_cache()
