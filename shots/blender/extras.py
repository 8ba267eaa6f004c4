"""What real shots have and simple shapes lack. Training shots get each by chance."""

import math
from random import Random
from string import ascii_letters
from typing import Any

import bpy
from mathutils import Vector

from .character import add_character
from .materials import colour, log_uniform, make_material
from .motion import animate, direction, sway


def add_interior(rng: Random, things: list[Any], frames: int) -> None:
    """A roof, and many small lamps that are meshes: noisy, mostly indirect light."""
    bpy.ops.mesh.primitive_plane_add(size=40, location=(0, 0, 7.5))
    bpy.context.object.data.materials.append(make_material(rng, frames, backdrop=True))
    count, power = rng.randint(4, 20), log_uniform(rng, 60, 600)
    for _ in range(count):
        lamp = bpy.data.materials.new("Lamp")
        inputs = lamp.node_tree.nodes["Principled BSDF"].inputs
        inputs["Emission Color"].default_value = colour(rng, 0.8, 0.7)
        inputs["Emission Strength"].default_value = power / count
        lamp.cycles.emission_sampling = rng.choice(("AUTO", "AUTO", "NONE"))
        place = rng.uniform(-8, 8), rng.uniform(-8, 8), rng.uniform(1.5, 7)
        bpy.ops.mesh.primitive_cube_add(size=1, location=place)
        bpy.context.object.scale = rng.sample((0.1, 0.4, 2), 3)
        bpy.context.object.data.materials.append(lamp)


def add_fur(rng: Random, things: list[Any], frames: int) -> None:
    fur = bpy.data.hair_curves.new("Fur")
    count, reach = rng.randint(300, 3000), rng.uniform(0.3, 1)
    fur.add_curves([3] * count)
    points = []
    for _ in range(count):
        root, curl = direction(rng), direction(rng) * 0.3
        points += [root * 0.8, root * (1 + reach / 2), (root + curl) * (1 + reach)]
    fur.points.foreach_set("position", [axis for point in points for axis in point])
    radii = [log_uniform(rng, 0.002, 0.02)] * len(points)
    fur.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", radii)
    fur.materials.append(make_material(rng, frames, backdrop=True))
    for thing in things[:2]:
        coat = bpy.data.objects.new("Fur", fur)
        bpy.context.collection.objects.link(coat)
        coat.parent = thing


def add_signs(rng: Random, things: list[Any], frames: int) -> None:
    camera = bpy.context.scene.camera
    for thing in things[:4]:
        place = thing.location.lerp(camera.location, 0.15) + Vector((0, 0, 0.4))
        bpy.ops.object.text_add(location=place)
        sign = bpy.context.object
        sign.rotation_euler = camera.rotation_quaternion.to_euler()
        sign.data.body = "\n".join("".join(rng.choices(ascii_letters, k=10)) for _ in range(4))
        sign.data.size = log_uniform(rng, 0.08, 0.5)
        sign.data.align_x, sign.data.resolution_u = "CENTER", 3
        sign.data.materials.append(make_material(rng, frames))


def add_spin(rng: Random, things: list[Any], frames: int) -> None:
    """Round things that turn so fast that their vectors say nothing about their shading."""
    for thing in things[:3]:
        add = rng.choice((bpy.ops.mesh.primitive_uv_sphere_add, bpy.ops.mesh.primitive_torus_add))
        add(location=thing.location)
        bpy.ops.object.shade_smooth()
        wheel, rate = bpy.context.object, log_uniform(rng, 0.1, 2)
        wheel.data.materials.append(make_material(rng, frames))
        animate(wheel, "rotation_euler", frames, lambda f, rate=rate: (0, 0, rate * f))  # type: ignore[misc]


def add_walker(rng: Random, things: list[Any], frames: int) -> None:
    camera = bpy.context.scene.camera
    ahead = camera.rotation_quaternion @ Vector((0, 0, -0.7 * camera.location.length))
    add_character(rng, camera.location + ahead, frames)


def add_lattice(rng: Random, things: list[Any], frames: int) -> None:
    """Rows of bars about a pixel wide, as in railings, grilles and tiled walls."""
    for thing in things[: rng.randint(1, 4)]:
        bar = log_uniform(rng, 0.004, 0.05)
        bpy.ops.mesh.primitive_cube_add(
            location=thing.location + direction(rng, 0.2),
            scale=(bar, rng.choice((bar, 0.1)), rng.uniform(0.5, 3)),
        )
        row, gap = bpy.context.object, rng.uniform(1.3, 6)
        row.rotation_euler = rng.choice((0, math.pi / 2)), 0, rng.uniform(0, math.tau)
        row.data.materials.append(make_material(rng, frames))
        array = row.modifiers.new("Row", "ARRAY")
        array.count, array.relative_offset_displace[0] = min(int(2 / bar / gap), 150), gap


def add_confetti(rng: Random, things: list[Any], frames: int) -> None:
    for _ in range(3):
        cloud, size = bpy.data.meshes.new("Confetti"), log_uniform(rng, 0.01, 0.08)
        centres = [direction(rng) * rng.uniform(0, 4) for _ in range(rng.randint(30, 400))]
        corners = [centre + direction(rng) * size for centre in centres for _ in range(3)]
        cloud.from_pydata(corners, [], [range(n, n + 3) for n in range(0, len(corners), 3)])
        cloud.materials.append(make_material(rng, frames))
        drifting = bpy.data.objects.new("Confetti", cloud)
        bpy.context.collection.objects.link(drifting)
        sway(rng, drifting, frames, log_uniform(rng, 0.005, 0.15))


def add_roving_lights(rng: Random, things: list[Any], frames: int) -> None:
    """Every lamp moves, and its shadows with it."""
    for lamp in [thing for thing in bpy.context.scene.objects if thing.type == "LIGHT"]:
        if lamp.data.type == "SUN":
            aim, turn = Vector(lamp.rotation_euler), direction(rng) * log_uniform(rng, 0.003, 0.04)
            animate(lamp, "rotation_euler", frames, lambda f, a=aim, t=turn: a + t * f)  # type: ignore[misc]
        else:
            sway(rng, lamp, frames, log_uniform(rng, 0.05, 0.4))


CHANCES = {
    add_interior: 0.25,
    add_fur: 0.08,
    add_signs: 0.15,
    add_spin: 0.12,
    add_walker: 0.3,
    add_lattice: 0.2,
    add_confetti: 0.08,
    add_roving_lights: 0.12,
}
