"""Fill the caches of unbaked simulations, so that frames can be visited in any order."""

from contextlib import ExitStack
from typing import Any

from .borrow import borrow
from .contents import all_objects, animation_curves

SIMULATIONS = {"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT"}


def starts(scene: Any, thing: Any) -> list[int]:
    """The first frames of an object's simulations that are not known to be baked."""
    found: list[int] = []
    caches = [
        system.point_cache
        for system in thing.particle_systems
        if system.settings.type == "EMITTER" or system.use_hair_dynamics
    ]
    if thing.rigid_body and scene.rigidbody_world:
        caches.append(scene.rigidbody_world.point_cache)
    for modifier in thing.modifiers:
        if modifier.type in SIMULATIONS:
            caches.append(getattr(modifier, "point_cache", None))
        elif modifier.type == "NODES":
            # Blender does not say whether a simulation zone is baked.
            found += [
                min(bake.frame_start, scene.frame_start)
                for bake in modifier.bakes
                if bake.node and bake.node.type != "BAKE"
            ]
        elif (fluid := getattr(modifier, "domain_settings", None)) is not None:
            found += [] if fluid.has_cache_baked_any else [fluid.cache_frame_start]
    found += [scene.frame_start for cache in caches if cache is None]
    return found + [cache.frame_start for cache in caches if cache and not cache.is_baked]


def simulation_start(scene: Any) -> int | None:
    """The frame to play from, if there is anything to play."""
    return min((s for thing in all_objects(scene) for s in starts(scene, thing)), default=None)


def match_render(undo: ExitStack, thing: Any) -> None:
    """Playing uses the viewport's settings, and a render cannot use a cache of another mesh."""
    for curve in animation_curves(thing):
        if curve.data_path.endswith(("hide_viewport", "show_viewport")):
            borrow(undo, curve, mute=True)
    borrow(undo, thing, hide_viewport=False, use_simulation_cache=True)
    for modifier in thing.modifiers:
        if modifier.show_render:
            borrow(undo, modifier, show_viewport=True)
        if modifier.type in ("SUBSURF", "MULTIRES"):
            borrow(undo, modifier, levels=modifier.render_levels)
    for system in thing.particle_systems:
        borrow(undo, system.settings, display_percentage=100)


def play(undo: ExitStack, scene: Any, last: int) -> None:
    """A render reads a simulation's cache, but only playing fills it."""
    first = simulation_start(scene)
    if first is None:
        return
    for thing in all_objects(scene):
        if starts(scene, thing):
            match_render(undo, thing)
    # In one go, since a jump loses a solver's state. Blur and vectors need the frame after.
    for frame in range(first, last + 2):
        scene.frame_set(frame)
