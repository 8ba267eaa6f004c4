"""A product shot that loops: glass, gloss and small print on a turning table."""

import math
from typing import Any

import bpy
from mathutils import Vector

from .motion import animate

LABEL = "INBETWEEN No. 5\neau de rendu\n50 ml - 1.7 fl oz"
# The table repeats itself this many times around, so the loop is that part of a turn.
REPEATS = 6


def dress(colour: tuple[float, float, float], **inputs: float) -> Any:
    """Give the newest object a smooth surface."""
    material = bpy.data.materials.new("Product")
    sockets = material.node_tree.nodes["Principled BSDF"].inputs
    sockets["Base Color"].default_value = (*colour, 1)
    for name, value in inputs.items():
        sockets[name.replace("_", " ").title()].default_value = value
    thing = bpy.context.object
    thing.data.materials.append(material)
    if thing.type == "MESH":
        thing.data.shade_smooth()
        thing.data.set_sharp_from_angle(angle=0.7)
    return thing


def add_products(table: Any, turn: float) -> None:
    mesh, parts = bpy.ops.mesh, []
    mesh.primitive_cylinder_add(radius=0.33, depth=0.9, location=(0, -1.15, 0.56))
    parts.append(dress((0.85, 0.95, 1), transmission_weight=1, roughness=0))
    mesh.primitive_uv_sphere_add(radius=0.2, location=(0, -1.15, 1.2))
    parts.append(dress((1, 0.7, 0.3), metallic=1, roughness=0.12))
    mesh.primitive_cube_add(location=(0, -1.52, 0.33), scale=(0.42, 0.01, 0.2))
    parts.append(dress((0.8, 0.78, 0.7), roughness=0.4))
    bpy.ops.object.text_add(location=(0, -1.535, 0.41), rotation=(math.pi / 2, 0, 0))
    text = bpy.context.object.data
    text.body, text.size, text.align_x, text.resolution_u = LABEL, 0.105, "CENTER", 3
    parts.append(dress((0.01, 0.01, 0.01)))
    bpy.ops.object.empty_add(rotation=(0, 0, turn))
    bpy.context.object.parent = table
    for part in parts:
        part.parent = bpy.context.object


def add_turntable(frames: int) -> None:
    scene = bpy.context.scene
    scene.world = bpy.data.worlds.new("Studio")
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.2, 0.22, 0.26, 1)
    bpy.ops.mesh.primitive_plane_add(size=60)
    dress((0.35, 0.36, 0.4), roughness=0.35)
    bpy.ops.mesh.primitive_cylinder_add(vertices=16 * REPEATS, radius=1.9, depth=0.2)
    table = dress((0.3, 0.02, 0.03), roughness=0.3, coat_weight=1)
    for index in range(REPEATS):
        add_products(table, index * math.tau / REPEATS)
    animate(table, "rotation_euler", frames, lambda f: (0, 0, f / frames * math.tau / REPEATS))
    for place, energy in ((-4, -3, 5), 700), ((4, 2, 3), 350):
        aim = Vector(place).to_track_quat("Z", "Y").to_euler()
        bpy.ops.object.light_add(type="AREA", location=place, rotation=aim)
        bpy.context.object.data.energy, bpy.context.object.data.size = energy, 2.5
    bpy.ops.object.camera_add(location=(0, -6.2, 2), rotation=(1.31, 0, 0))
    scene.camera = bpy.context.object
