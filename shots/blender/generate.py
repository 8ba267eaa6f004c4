"""Build seeded random shots and save them as .blend files."""

import math
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import bpy
from mathutils import Matrix, Vector

from .extras import CHANCES
from .materials import colour, log_uniform, make_material, make_sky
from .motion import animate, direction, sway
from .turntable import add_turntable
from .vectorless import VECTORLESS

# How far the picture moves in a frame, in pixels.
CAMERA_SPEEDS = {"slow": (0.15, 1.5), "fast": (2.0, 10.0)}
SHAPES = ("cube", "uv_sphere", "ico_sphere", "cylinder", "cone", "torus", "monkey")


@dataclass(frozen=True)
class Recipe:
    path: str
    seed: int
    camera: str  # fixed, slow or fast; or turntable, which is a shot of its own
    width: int
    height: int
    frames: int
    samples: int
    bounces: int | None = None  # Cycles' own limit if none
    zoom: float = 1.0  # above 1, the picture is like a crop of a larger frame
    hazards: bool = False  # allow flashes, blur, fog, a transparent film and the extras
    extras: tuple[str, ...] = ()  # those that it has for certain, such as "walker"
    assets: str | None = None  # a folder with .jpg textures and .hdr skies


def add_backdrop(rng: Random, frames: int) -> None:
    bpy.ops.mesh.primitive_plane_add(size=80)
    bpy.context.object.data.materials.append(make_material(rng, frames, backdrop=True))
    for side in rng.sample(range(4), rng.choice((0, 1, 2, 3, 4))):
        turn = side * math.pi / 2
        bpy.ops.mesh.primitive_plane_add(
            size=22,
            location=(11 * math.sin(turn), -11 * math.cos(turn), 0),
            rotation=(math.pi / 2, 0, turn),
        )
        bpy.context.object.data.materials.append(make_material(rng, frames, backdrop=True))


def add_thing(rng: Random, frames: int, spread: float, moves: bool) -> Any:
    size = log_uniform(rng, 0.25, 1.0)
    place = (
        rng.uniform(-spread, spread),
        rng.uniform(-spread, spread),
        size * rng.uniform(0.6, 1.6),
    )
    getattr(bpy.ops.mesh, f"primitive_{rng.choice(SHAPES)}_add")(location=place)
    thing = bpy.context.object
    thing.scale = [size * rng.uniform(0.6, 1.2) for _ in range(3)]
    thing.rotation_euler = [rng.uniform(-0.6, 0.6), rng.uniform(-0.6, 0.6), rng.uniform(0, 6)]
    thing.data.materials.append(make_material(rng, frames))
    if rng.random() < 0.7:
        bpy.ops.object.shade_smooth_by_angle(angle=0.8)
    if rng.random() < 0.12:
        thing.modifiers.new("Wires", "WIREFRAME").thickness = rng.uniform(0.02, 0.1)
    if moves:
        sway(rng, thing, frames, log_uniform(rng, 0.005, 0.2))
        start, spin = Vector(thing.rotation_euler), direction(rng) * log_uniform(rng, 0.003, 0.25)
        animate(thing, "rotation_euler", frames, lambda f: start + spin * f)
        if rng.random() < 0.25:
            bend, rate = thing.modifiers.new("Bend", "SIMPLE_DEFORM"), rng.uniform(0.05, 0.4)
            animate(bend, "angle", frames, lambda f: math.sin(rate * f))
        if rng.random() < 0.15:
            # A new topology on each frame, for which Cycles gives no vectors of deformation.
            thin = thing.modifiers.new("Thin", "DECIMATE")
            animate(thin, "ratio", frames, lambda f: 1 - 0.5 * f / (frames + 1))
    return thing


def add_light(rng: Random, recipe: Recipe, share: float) -> None:
    kind = rng.choice(("SUN", "AREA", "AREA", "POINT"))
    place = Vector((rng.uniform(-5, 5), rng.uniform(-5, 5), rng.uniform(3, 7)))
    bpy.ops.object.light_add(type=kind, location=place)
    lamp = bpy.context.object
    light = lamp.data
    lamp.rotation_euler = place.to_track_quat("Z", "Y").to_euler()
    light.color = [channel / 0.9 for channel in colour(rng, 0.85, 0.45)[:3]]
    power = share * log_uniform(rng, 1.5, 6)
    if kind == "SUN":
        light.energy, light.angle = power, log_uniform(rng, 0.01, 0.4)
        lamp.rotation_euler = (place + Vector((0, 0, 4))).to_track_quat("Z", "Y").to_euler()
    elif kind == "AREA":
        light.energy, light.size = 3 * power * place.length_squared, log_uniform(rng, 0.3, 5)
    else:
        light.energy = 12 * power * place.length_squared
        light.shadow_soft_size = log_uniform(rng, 0.05, 1)
    if recipe.hazards and rng.random() < 0.08:
        energy, depth = light.energy, log_uniform(rng, 0.1, 2)
        flashes = {f for f in range(recipe.frames + 2) if rng.random() < 0.3}
        animate(light, "energy", recipe.frames, lambda f: energy * (1 + depth * (f in flashes)))


def add_camera(rng: Random, recipe: Recipe, target: Any) -> Any:
    bpy.ops.object.camera_add()
    camera = bpy.context.object
    camera.data.lens = rng.uniform(28, 45) * recipe.zoom
    distance, turn, rise = rng.uniform(6, 9), rng.uniform(0, math.tau), rng.uniform(0.1, 0.6)
    offset = distance * Vector((math.cos(turn), math.sin(turn), rise)).normalized()
    pixel = camera.data.sensor_width / camera.data.lens / max(recipe.width, recipe.height)
    speed = 0.0 if recipe.camera == "fixed" else log_uniform(rng, *CAMERA_SPEEDS[recipe.camera])
    orbit = rng.uniform(-1, 1) * speed * pixel
    travel = direction(rng, 0.1) * speed * pixel * distance
    pan = travel * rng.random() + direction(rng, 0.2) * speed * pixel * distance * rng.random() / 2
    ease = rng.uniform(0, 0.5)

    def pose(frame: int) -> tuple[Any, Any]:
        time = frame - recipe.frames / 2
        time += ease * 5 * math.sin(time / 5)
        place = target + Matrix.Rotation(orbit * time, 3, "Z") @ offset + travel * time
        place.z = max(place.z, 0.3)
        return place, (place - target - pan * time).to_track_quat("Z", "Y")

    camera.rotation_mode = "QUATERNION"
    camera.location, camera.rotation_quaternion = pose(0)
    if speed:
        animate(camera, "location", recipe.frames, lambda f: pose(f)[0])
        animate(camera, "rotation_quaternion", recipe.frames, lambda f: pose(f)[1])
    if recipe.hazards and rng.random() < 0.15:
        camera.data.dof.use_dof, camera.data.dof.focus_distance = True, distance
        camera.data.dof.aperture_fstop = log_uniform(rng, 0.15, 1) * recipe.zoom
    return camera


def add_fog(rng: Random) -> None:
    bpy.ops.mesh.primitive_cube_add(size=5)
    fog = bpy.data.materials.new("Fog")
    tree = fog.node_tree
    tree.nodes.remove(tree.nodes["Principled BSDF"])
    scatter = tree.nodes.new("ShaderNodeVolumeScatter")
    scatter.inputs["Density"].default_value = log_uniform(rng, 0.03, 0.3)
    tree.links.new(scatter.outputs[0], tree.nodes["Material Output"].inputs["Volume"])
    bpy.context.object.data.materials.append(fog)


def economise(rng: Random, cycles: Any) -> None:
    """Training gains more from many shots than from dear ones."""
    cycles.diffuse_bounces, cycles.glossy_bounces, cycles.max_bounces = rng.choice((1, 2)), 3, 5
    cycles.use_light_tree = rng.random() < 0.25
    if {"Fur", "Fog"} & {*bpy.data.objects.keys(), *bpy.data.materials.keys()}:
        cycles.samples = min(cycles.samples, 64)


def add_random_shot(recipe: Recipe) -> None:
    rng, scene = Random(recipe.seed), bpy.context.scene
    for path in sorted(Path(recipe.assets).rglob("*")) if recipe.assets else []:
        if path.suffix in (".jpg", ".hdr"):
            bpy.data.images.load(str(path))
    scene.world = make_sky(rng)
    if recipe.hazards and rng.random() < 0.06:
        scene.render.film_transparent = True
    else:
        add_backdrop(rng, recipe.frames)
    movers = rng.randint(1, 3) if recipe.camera == "fixed" else rng.choice((0, 1, 1, 2, 4))
    things = [
        add_thing(rng, recipe.frames, spread=1.5 if index < 3 else 4, moves=index < movers)
        for index in range(rng.randint(6, 18))
    ]
    lights = rng.randint(1, 4)
    for _ in range(lights):
        add_light(rng, recipe, 1 / lights)
    scene.frame_set(recipe.frames // 2)
    target = rng.choice(things[:4]).location + direction(rng, 0.2) * 0.7
    scene.camera = add_camera(rng, recipe, target if recipe.zoom > 1 else Vector((0, 0, 0.6)))
    if recipe.hazards:
        scene.render.use_motion_blur = rng.random() < 0.06
        if rng.random() < 0.04:
            add_fog(rng)
    for add, chance in (CHANCES | dict.fromkeys(VECTORLESS, 0.0)).items():
        own = Random(f"{add.__name__} {recipe.seed}")
        if own.random() < chance * recipe.hazards or add.__name__[4:] in recipe.extras:
            add(own, things, recipe.frames)
    if recipe.hazards:
        economise(rng, scene.cycles)


def build(recipe: Recipe) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.render.resolution_x, scene.render.resolution_y = recipe.width, recipe.height
    scene.frame_start, scene.frame_end = 1, recipe.frames
    scene.cycles.samples = recipe.samples
    if recipe.bounces is not None:
        scene.cycles.max_bounces = recipe.bounces
    if recipe.camera == "turntable":
        add_turntable(recipe.frames)
    else:
        add_random_shot(recipe)
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=recipe.path)


def main(recipes: list[dict[str, Any]]) -> None:
    for recipe in recipes:
        build(Recipe(**recipe))
