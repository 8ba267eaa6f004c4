"""Motion for which Cycles' vectors are zero or wrong. A shot has these only if it asks."""

import math
from random import Random
from typing import Any

import bpy
from mathutils import Vector

from .materials import add_pattern
from .motion import animate


def ahead(share: float) -> Any:
    """The point on the camera's axis at this share of the way to the scene's middle."""
    camera = bpy.context.scene.camera
    back = Vector((0, 0, -share * camera.location.length))
    return camera.location + camera.rotation_quaternion @ back


def dressed(thing: Any, **values: float) -> Any:
    """Give a thing a material of its own, and return its tree."""
    material = bpy.data.materials.new("Surface")
    for name, value in values.items():
        material.node_tree.nodes["Principled BSDF"].inputs[name].default_value = value
    thing.data.materials.append(material)
    return material.node_tree


def paint(rng: Random, tree: Any, scale: float) -> Any:
    """Return the socket that moves the pattern."""
    tint, _ = add_pattern(rng, tree, scale)
    tree.links.new(tint, tree.nodes["Principled BSDF"].inputs["Base Color"])
    return tree.nodes["Mapping"].inputs["Location"]


def add_conveyor(rng: Random, things: list[Any], frames: int) -> None:
    """A floor whose texture scrolls."""
    bpy.ops.mesh.primitive_plane_add(size=14, location=(0, 0, 0.02))
    shift = paint(rng, dressed(bpy.context.object), 2.5)
    animate(shift, "default_value", frames, lambda f: (0.3 + 0.06 * f, 0.3 + 0.02 * f, 0.4))


def add_canopy(rng: Random, things: list[Any], frames: int) -> None:
    """Leaves that drift overhead, out of sight, under a sun of their own."""
    bpy.ops.object.light_add(type="SUN")
    bpy.context.object.data.energy, bpy.context.object.data.angle = 5, 0.02
    leaves = bpy.data.meshes.new("Canopy")
    centres = [Vector((rng.uniform(-9, 9), rng.uniform(-9, 9), 0)) for _ in range(900)]
    corners = [
        centre + Vector((rng.gauss(0, 0.4), rng.gauss(0, 0.4), rng.random()))
        for centre in centres
        for _ in range(3)
    ]
    leaves.from_pydata(corners, [], [range(n, n + 3) for n in range(0, len(corners), 3)])
    canopy = bpy.data.objects.new("Canopy", leaves)
    bpy.context.collection.objects.link(canopy)
    canopy.visible_camera = False
    animate(canopy, "location", frames, lambda f: (0.06 * f, 0.02 * f, 8))


def add_mirror(rng: Random, things: list[Any], frames: int) -> None:
    """One that stands behind the things, and slowly turns."""
    bpy.ops.mesh.primitive_plane_add(size=7, location=ahead(1.2))
    mirror = bpy.context.object
    dressed(mirror, Metallic=1, Roughness=0)
    facing = bpy.context.scene.camera.rotation_quaternion.to_euler().z
    animate(mirror, "rotation_euler", frames, lambda f: (math.pi / 2 + 0.1, 0, facing + 0.006 * f))


def add_blob(rng: Random, things: list[Any], frames: int) -> None:
    """A lumpy body that slides within its own object, and is remeshed on each frame."""
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=5, radius=1.4, location=ahead(0.75))
    blob = bpy.context.object
    dressed(blob, Roughness=0.4)
    lumps = blob.modifiers.new("Lumps", "DISPLACE")
    lumps.texture, lumps.strength = bpy.data.textures.new("Lumps", "CLOUDS"), 0.6
    lumps.texture.noise_scale, lumps.texture.noise_depth = 0.35, 0
    slide = blob.modifiers.new("Slide", "DISPLACE")
    slide.direction, slide.mid_level = "X", 0
    animate(slide, "strength", frames, lambda f: 0.045 * (f - frames / 2))
    remesh = blob.modifiers.new("Remesh", "REMESH")
    # No divisor of the slide, or each frame would have the same mesh, and so true vectors.
    remesh.voxel_size, remesh.use_smooth_shade = 0.07, True


VECTORLESS = add_conveyor, add_canopy, add_mirror, add_blob
