"""A skinned creature that walks."""

import math
from itertools import pairwise
from random import Random
from typing import Any

import bpy
from mathutils import Vector

from .materials import log_uniform, make_material
from .motion import animate

SIDES, RINGS = 10, 5  # of a limb's skin, and rings to each bone

type Joint = tuple[float, float, float, float]  # x, y, z, and the skin's radius


def skeleton(rng: Random) -> list[list[Joint]]:
    """Chains of joints. The spine comes first, and the creature faces +y."""
    girth = rng.uniform(0.2, 0.32)
    chains: list[list[Joint]] = [
        [(0, 0, 0.8, girth * 0.8), (0, 0, 1.2, girth), (0, 0.03, 1.6, 0.09)]
    ]
    chains[0] += [(0, 0.05, 1.8, rng.uniform(0.18, 0.3)), (0, 0.05, 2.1, 0.1)]
    for side in -1, 1:
        hip, arm = side * girth / 2, side * (girth + 0.08)
        chains.append([(hip, 0, 0.9, 0.14), (hip, 0.03, 0.45, 0.1), (hip, 0, 0, 0.09)])
        chains.append([(arm / 2, 0, 1.45, 0.1), (arm, 0, 1.1, 0.07), (arm, 0.15, 0.75, 0.06)])
    return [*chains, [(0, -0.1, 0.9, 0.1), (0, -0.6, 0.8, 0.06), (0, -1, 1.1, 0.02)]]


def add_skin(rig: Any, chain: list[Joint], bones: list[str]) -> Any:
    """A tube along a chain, whose rings blend from each bone to the next."""
    places = [ring / RINGS for ring in range(RINGS * len(bones) + 1)]
    axis = (Vector(chain[-1][:3]) - Vector(chain[0][:3])).to_track_quat("Z", "Y")
    points = []
    for place in places:
        index = min(int(place), len(bones) - 1)
        *centre, radius = Vector(chain[index]).lerp(Vector(chain[index + 1]), place - index)
        for turn in (side * math.tau / SIDES for side in range(SIDES)):
            points.append(
                Vector(centre) + axis @ Vector((math.cos(turn), math.sin(turn), 0)) * radius
            )
    rings = [range(first, first + SIDES) for first in range(0, len(points), SIDES)]
    faces = [
        (low[side - 1], low[side], high[side], high[side - 1])
        for low, high in pairwise(rings)
        for side in range(SIDES)
    ]
    mesh = bpy.data.meshes.new("Skin")
    mesh.from_pydata(points, [], [*faces, rings[0][::-1], rings[-1]], shade_flat=False)
    skin = bpy.data.objects.new("Skin", mesh)
    bpy.context.collection.objects.link(skin)
    for index, name in enumerate(bones):
        group = skin.vertex_groups.new(name=name)
        for place, ring in zip(places, rings, strict=True):
            group.add(list(ring), max(1 - abs(place - index - 0.5), 0) ** 2, "REPLACE")
    skin.parent, skin.modifiers.new("Rig", "ARMATURE").object = rig, rig
    skin.modifiers.new("Smooth", "SUBSURF").render_levels = 1
    return skin


def add_character(rng: Random, place: Any, frames: int) -> None:
    """It passes `place` halfway through the shot."""
    bpy.ops.object.armature_add(enter_editmode=True)
    rig, chains = bpy.context.object, skeleton(rng)
    for number, chain in enumerate(chains):
        parent = None
        for index, (head, tail) in enumerate(pairwise(chain)):
            bone = rig.data.edit_bones.new(f"{number}.{index}")
            bone.head, bone.tail, bone.parent, parent = head[:3], tail[:3], parent, bone
    bpy.ops.object.mode_set(mode="OBJECT")
    rate, heading = log_uniform(rng, 0.08, 0.45), rng.uniform(0, math.tau)
    materials = [make_material(rng, frames, backdrop=True) for _ in range(2)]
    for number, chain in enumerate(chains):
        names = [f"{number}.{index}" for index in range(len(chain) - 1)]
        add_skin(rig, chain, names).data.materials.append(materials[number > 0])
        for index, name in enumerate(names):
            bone, reach = rig.pose.bones[name], 0.5 if number else 0.06
            bone.rotation_mode, phase = "XYZ", math.pi * (number // 2) - index
            swings = [reach * math.sin(rate * frame + phase) for frame in range(frames + 2)]
            animate(bone, "rotation_euler", frames, [(s, 0, 0) for s in swings].__getitem__)
    stride = Vector((-math.sin(heading), math.cos(heading), 0)) * rate / 4
    rig.rotation_euler = 0, 0, heading
    animate(rig, "location", frames, lambda f: place.xy.to_3d() + stride * (f - frames / 2))
