"""What real shots have and simple shapes lack. Training shots get each by chance."""

from random import Random
from string import ascii_letters
from typing import Any

import bpy
from mathutils import Vector

from .materials import colour, log_uniform, make_material
from .motion import animate, direction


def add_interior(rng: Random, things: list[Any], frames: int) -> None:
    """A roof, and many small lamps that are meshes: noisy, mostly indirect light."""
    bpy.ops.mesh.primitive_plane_add(size=40, location=(0, 0, 7.5))
    bpy.context.object.data.materials.append(make_material(rng, frames, backdrop=True))
    bpy.context.scene.cycles.max_bounces = 3  # Or it would take three other clips' time.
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


CHANCES = {add_interior: 0.18, add_fur: 0.08, add_signs: 0.1, add_spin: 0.1}
