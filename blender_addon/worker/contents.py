"""What a scene holds: objects, simulations, and the files that it reads."""

from typing import Any

import bpy

SIMULATIONS = {"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT"}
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


def simulation_start(scene: Any) -> int | None:
    """The frame to play from, if a simulation is not known to be baked."""
    caches = [scene.rigidbody_world.point_cache] if scene.rigidbody_world else []
    starts: list[int] = []
    for thing in all_objects(scene):
        caches += [
            system.point_cache
            for system in thing.particle_systems
            if system.settings.type == "EMITTER" or system.use_hair_dynamics
        ]
        for modifier in thing.modifiers:
            if modifier.type in SIMULATIONS:
                caches.append(getattr(modifier, "point_cache", None))
            elif modifier.type == "NODES":
                # Blender does not say whether a simulation zone is baked.
                starts += [
                    min(bake.frame_start, scene.frame_start)
                    for bake in modifier.bakes
                    if bake.node and bake.node.type != "BAKE"
                ]
            elif (fluid := getattr(modifier, "domain_settings", None)) is not None:
                starts += [] if fluid.has_cache_baked_any else [fluid.cache_frame_start]
    starts += [scene.frame_start for cache in caches if cache is None]
    starts += [cache.frame_start for cache in caches if cache and not cache.is_baked]
    return min(starts, default=None)


def files_read(caches: bool) -> list[str]:
    paths = set()

    def visit(owner: Any, path: str, about: Any) -> None:
        if path and (caches or not about.is_cache):
            paths.add(bpy.path.abspath(path, library=owner.library))

    bpy.data.file_path_foreach(visit, flags=FILE_FLAGS)
    return sorted(paths)
