"""Random procedural materials and skies."""

import colorsys
from random import Random
from typing import Any

import bpy

PATTERNS = ("Noise", "Noise", "Voronoi", "Checker", "Brick", "Wave", "Magic")


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def colour(rng: Random, darkest: float = 0.05, saturation: float = 0.9) -> tuple[float, ...]:
    hsv = rng.random(), saturation * rng.random(), rng.uniform(darkest, 0.9)
    return (*colorsys.hsv_to_rgb(*hsv), 1.0)


def some_image(rng: Random, suffix: str, chance: float) -> Any:
    """By chance, one of the pictures that the recipe's assets gave."""
    images = [image for image in bpy.data.images if image.filepath.endswith(suffix)]
    return rng.choice(images) if images and rng.random() < chance else None


def add_pattern(rng: Random, tree: Any, scale: float, scroll_frames: int = 0) -> tuple[Any, Any]:
    """Add a two-colour pattern to a node tree; return its colour and its grey value."""
    place = tree.nodes.new("ShaderNodeMapping")
    tree.links.new(tree.nodes.new("ShaderNodeTexCoord").outputs["Object"], place.inputs["Vector"])
    # Off the axes, or a checker's edge would lie in the plane of a flat face.
    place.inputs["Location"].default_value = [rng.random() for _ in range(3)]
    if scroll_frames:
        shift = place.inputs["Location"]
        shift.keyframe_insert("default_value", frame=0)
        shift.default_value[0] += scroll_frames * log_uniform(rng, 0.005, 0.08)
        shift.keyframe_insert("default_value", frame=scroll_frames)
    if photograph := some_image(rng, ".jpg", 0.45):
        texture, shade = (
            tree.nodes.new("ShaderNodeTexImage"),
            tree.nodes.new("ShaderNodeHueSaturation"),
        )
        texture.image, texture.projection = photograph, "BOX"
        place.inputs["Scale"].default_value = [scale / 12] * 3
        tree.links.new(place.outputs[0], texture.inputs["Vector"])
        tree.links.new(texture.outputs[0], shade.inputs["Color"])
        shade.inputs["Hue"].default_value = rng.gauss(0.5, 0.1) % 1
        shade.inputs["Value"].default_value = rng.uniform(0.8, 1.8)
        return shade.outputs[0], texture.outputs[0]
    texture = tree.nodes.new(f"ShaderNodeTex{rng.choice(PATTERNS)}")
    tree.links.new(place.outputs[0], texture.inputs["Vector"])
    texture.inputs["Scale"].default_value = scale
    if "Detail" in texture.inputs and texture.type == "TEX_NOISE":
        texture.inputs["Detail"].default_value = rng.uniform(1, 5)
        texture.inputs["Roughness"].default_value = rng.uniform(0.5, 0.85)
    ramp = tree.nodes.new("ShaderNodeValToRGB")
    tree.links.new(texture.outputs[0], ramp.inputs[0])
    spread = rng.uniform(0.05, 0.5)
    for stop, position in zip(ramp.color_ramp.elements, (0.5 - spread, 0.5 + spread), strict=True):
        stop.position, stop.color = position, colour(rng)
    return ramp.outputs[0], texture.outputs[0]


def make_material(rng: Random, frames: int, backdrop: bool = False) -> Any:
    """A surface. A backdrop is never glass or a lamp."""
    material = bpy.data.materials.new("Surface")
    tree = material.node_tree
    inputs = tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = colour(rng, 0.15)
    inputs["Roughness"].default_value = rng.uniform(0.08, 0.9)
    kind = rng.choices(
        ("plain", "metal", "glass", "lamp"), (9, 1, 0, 0) if backdrop else (14, 3, 2, 1)
    )
    if kind == ["glass"]:
        inputs["Transmission Weight"].default_value = 1
        inputs["Base Color"].default_value = colour(rng, 0.8, 0.3)
        inputs["Roughness"].default_value = rng.choice((0, 0, 0.15))
        return material
    if kind == ["metal"]:
        inputs["Metallic"].default_value = 1
        inputs["Roughness"].default_value = rng.uniform(0, 0.45)
    if kind == ["lamp"]:
        inputs["Emission Color"].default_value = colour(rng, 0.6)
        inputs["Emission Strength"].default_value = log_uniform(rng, 1, 30)
    if rng.random() < 0.65:
        scroll_frames = frames if rng.random() < 0.05 else 0
        tint, grey = add_pattern(rng, tree, log_uniform(rng, 0.7, 12), scroll_frames)
        if rng.random() < 0.85:
            tree.links.new(tint, inputs["Base Color"])
        if rng.random() < 0.25:
            bump = tree.nodes.new("ShaderNodeBump")
            bump.inputs["Distance"].default_value = log_uniform(rng, 0.005, 0.06)
            tree.links.new(grey, bump.inputs["Height"])
            tree.links.new(bump.outputs[0], inputs["Normal"])
    return material


def make_sky(rng: Random) -> Any:
    world = bpy.data.worlds.new("Sky")
    inputs = world.node_tree.nodes["Background"].inputs
    inputs["Color"].default_value = colour(rng, 0.4, 0.5)
    inputs["Strength"].default_value = log_uniform(rng, 0.05, 1.2)
    # The default map of 1024 px takes longer to build than a training frame to render.
    world.cycles.sampling_method, world.cycles.sample_map_resolution = "MANUAL", 128
    if panorama := some_image(rng, ".hdr", 0.4):
        sky = world.node_tree.nodes.new("ShaderNodeTexEnvironment")
        sky.image, sky.texture_mapping.rotation.z = panorama, rng.uniform(0, 6.3)
        world.node_tree.links.new(sky.outputs[0], inputs["Color"])
        world.cycles.sample_map_resolution = 512
    elif rng.random() < 0.4:
        tint, _ = add_pattern(rng, world.node_tree, log_uniform(rng, 1, 10))
        world.node_tree.links.new(tint, inputs["Color"])
    return world
