"""Shots that tempt an interpolator to show something that is not there."""

import numpy as np
import pytest

SIZE = "render.resolution_x, render.resolution_y, scene.frame_end = 80, 48, 8\n"
EXR = "output.file_format = 'OPEN_EXR'\n"
MOVE = "animate(ball, 'location', {1: (1.5, -1, 0.7), 8: (-0.5, -1.5, 0.7)})\n"
DROP = "drop = add('cube', (0, -1, 2), 0.4)\nrender.fps = 12\n"
SHOTS = {
    "cut_by_marker": """
other = new_camera((6, -3, 3), (1.2, 0, 1.1))
scene.timeline_markers.new('A', frame=1).camera = camera
scene.timeline_markers.new('B', frame=4).camera = other""",
    "cut_by_jump": """
hold_camera()
animate(camera, 'location', {4: (0, -7, 2.5), 5: (6, -3, 3)})
animate(camera, 'rotation_euler', {4: (1.33, 0, 0), 5: (1.2, 0, 1.1)})""",
    "motion_blur": MOVE + "render.use_motion_blur, render.motion_blur_shutter = True, 0.8",
    "focus_pull": """
camera.data.dof.use_dof, camera.data.dof.aperture_fstop = True, 0.1
animate(camera.data.dof, 'focus_distance', {1: 4, 8: 9})""",
    "zoom_and_shift": """
animate(camera.data, 'lens', {1: 40, 8: 55})
animate(camera.data, 'shift_x', {1: -0.05, 8: 0.05})""",
    "orthographic": "camera.data.type = 'ORTHO'\nanimate(camera.data, 'ortho_scale', {1: 6, 8: 5})",
    "panorama": """
hold_camera()
camera.data.type, camera.data.panorama_type = 'PANO', 'EQUIRECTANGULAR'
camera.location = 0, -1, 1
animate(camera, 'rotation_euler', {1: (1.57, 0, 1.5), 8: (1.57, 0, 2.6)})""",
    "moving_sky": """
hold_camera()
scene.world.cycles.sampling_method = 'NONE'
camera.rotation_euler.x = 1.55
clouds = node(scene.world.node_tree, 'ShaderNodeTexNoise', sky['Color'], Scale=12)
clouds.noise_dimensions = '4D'
animate(clouds.inputs['W'], 'default_value', {1: 0, 8: 0.1})""",
    "flash": "animate(lamp('POINT', 0, (-1, -2, 1)).data, 'energy', {3: 0, 4: 150, 5: 0})",
    "object_for_one_frame": """
speck = add('cube', (0, -2, 0.8), 0.08, Base_Color=(0, 0.9, 0, 1))
animate(speck, 'hide_render', {1: True, 5: False, 6: True})""",
    "shadow_from_off_screen": """
hold_camera()
animate(add('cube', (0, 0, 0), 0.2), 'location', {1: (1.2, -2.6, 3.2), 8: (2, -2.6, 3.2)})""",
    "animated_shader": """
tree, inputs = shader(floor)
waves = node(tree, 'ShaderNodeTexWave', inputs['Base Color'], Scale=3)
animate(waves.inputs['Phase Offset'], 'default_value', {1: 0, 8: 5})""",
    "image_sequence": """
import numpy
for frame in range(1, 9):
    picture = bpy.data.images.new('Picture', 6, 6)
    picture.pixels = numpy.random.default_rng(frame).random(144)
    picture.save(filepath=f'../picture{frame}.png')
tree, inputs = shader(box)
texture = node(tree, 'ShaderNodeTexImage', inputs['Base Color'])
texture.image = bpy.data.images.load(f'{__import__("os").getcwd()}/../picture1.png')
texture.image.source, texture.image_user.frame_duration = 'SEQUENCE', 8""",
    "mirror_and_glass": MOVE
    + """
shader(floor)[1]['Metallic'].default_value, shader(floor)[1]['Roughness'].default_value = 1, 0
shader(ball)[1]['Transmission Weight'].default_value = 1
shader(ball)[1]['Roughness'].default_value = 0""",
    "hair": MOVE
    + """
hair = ball.modifiers.new('Hair', 'PARTICLE_SYSTEM').particle_system.settings
hair.type, hair.count, hair.hair_length, hair.radius_scale = 'HAIR', 600, 0.6, 0.02""",
    "volume": """
fog = add('ico_sphere', (0, 0, 0), 0.8)
animate(fog, 'location', {1: (-1, -2, 1), 8: (0.5, -2, 1)})
tree = shader(fog)[0]
tree.nodes.remove(tree.nodes['Principled BSDF'])
node(tree, 'ShaderNodeVolumePrincipled', tree.nodes['Material Output'].inputs[1], Density=1)""",
    "changing_topology": """
animate(ball.modifiers.new('Blocks', 'REMESH'), 'voxel_size', {1: 0.3, 8: 0.7})
animate(ball, 'rotation_euler', {1: (0, 0, 0), 8: (0, 1, 0)})""",
    "emitter_at_50": EXR
    + MOVE
    + """
light.data.energy, sky['Strength'].default_value, ball.scale = 0, 0.05, [0.15] * 3
shader(ball)[1]['Emission Color'].default_value = 1, 0.8, 0.5, 1
shader(ball)[1]['Emission Strength'].default_value = 50""",
    "sun_at_80000": EXR
    + """
sun = add('uv_sphere', (-8, 40, 4), 0.3, Emission_Color=(1, 1, 1, 1), Emission_Strength=80000)
camera.rotation_euler.x = 1.45""",
    "float_output": EXR + MOVE,
    "standard_view": MOVE + "scene.view_settings.view_transform = 'Standard'",
    "transparent_film": MOVE + "render.film_transparent, floor.hide_render = True, True",
    "holdout": MOVE + "ball.is_holdout = True",
    "shadow_catcher": MOVE + "render.film_transparent, floor.is_shadow_catcher = True, True",
    "denoise_node": MOVE
    + """
scene.cycles.use_denoising, layer.cycles.denoising_store_passes = False, True
tree, passes, result = compositor()
guides = {name: passes[f'Denoising {name}'] for name in ('Albedo', 'Normal')}
node(tree, 'CompositorNodeDenoise', result, Image=passes['Image'], **guides)""",
    "mist_in_the_compositor": MOVE
    + """
layer.use_pass_mist, scene.world.mist_settings.depth = True, 8
tree, passes, result = compositor()
node(tree, 'CompositorNodeInvert', result, Color=passes['Image'], Factor=passes['Mist'])""",
    "frame_step": MOVE + "scene.frame_step, scene.frame_end = 2, 12",
}
SIMULATIONS = {
    "rigid_body": DROP + "bpy.ops.rigidbody.object_add()",
    "cloth": DROP + "drop.modifiers.new('Cloth', 'CLOTH')",
    "simplified_cloth": DROP
    + """
drop.modifiers.new('Smooth', 'SUBSURF').levels = 0
drop.modifiers.new('Cloth', 'CLOTH')
render.use_simplify, render.simplify_subdivision = True, 0""",
    "particles": DROP
    + """
sparks = drop.modifiers.new('Sparks', 'PARTICLE_SYSTEM').particle_system.settings
sparks.count, sparks.frame_end, sparks.particle_size = 30, 6, 0.1
sparks.render_type, sparks.instance_object = 'OBJECT', box""",
    "simulation_zone": DROP
    + """
tree = drop.modifiers.new('Zone', 'NODES').node_group = bpy.data.node_groups.new(
    'Zone', 'GeometryNodeTree'
)
for side in 'INPUT', 'OUTPUT':
    tree.interface.new_socket('Geometry', in_out=side, socket_type='NodeSocketGeometry')
start = node(tree, 'GeometryNodeSimulationInput')
end = node(tree, 'GeometryNodeSimulationOutput', node(tree, 'NodeGroupOutput').inputs[0])
start.pair_with_output(end)
tree.links.new(node(tree, 'NodeGroupInput').outputs[0], start.inputs['Geometry'])
moved = start.outputs['Geometry']
node(tree, 'GeometryNodeSetPosition', end.inputs['Geometry'], Geometry=moved, Offset=(0, 0, -0.4))
drop.use_simulation_cache = False""",
}
PLAY = """
scene.render.use_simplify = False
for thing in scene.objects:
    thing.use_simulation_cache = True
    if 'Smooth' in thing.modifiers: thing.modifiers['Smooth'].levels = 2
for frame in range(1, 10): scene.frame_set(frame)
"""
QUICK = {"cut_by_jump", "flash", "rigid_body"}


def cases(shots):
    return [pytest.param(n, marks=() if n in QUICK else pytest.mark.thorough) for n in shots]


@pytest.mark.parametrize("name", cases(SHOTS))
def test_no_frame_and_no_block_is_much_worse_than_stock(twins, name):
    report = twins.both(SIZE + SHOTS[name])
    # A glint under a pixel wide gets a few hits, so another seed is too rough a truth for it.
    frame, block = twins.added_errors("scene.cycles.samples = 768" * (name == "mirror_and_glass"))
    assert not report["fallbacks"]
    assert frame >= 38
    assert block >= 26


@pytest.mark.parametrize("name", cases(SIMULATIONS))
def test_a_simulation_moves_as_when_played(twins, name):
    twins.build(f"{SIZE}{SIMULATIONS[name]}\nhold_camera()\nscene.frame_start = 3")
    first, *_, last = twins.frames(twins.render_stock(PLAY))
    twins.render()
    frame, block = twins.added_errors(PLAY)
    assert np.abs(first - last).max() > 0.2
    assert twins.interpolated
    assert frame >= 38
    assert block >= 26


@pytest.mark.thorough
def test_with_denoising_off_grain_does_not_pulse(twins):
    noisy = "scene.cycles.use_denoising, light.data.shadow_soft_size, sky['Strength'].default_value"
    twins.build(
        f"{SIZE}{noisy} = False, 3, 3\nshader(floor)[0].nodes['Checker Texture'].mute = True"
    )
    report = twins.render("--method", "fixed", "--budget", 0.001)
    floor = twins.frames(twins.ours)[:, -8:, :, :3]
    grain = np.abs(np.diff(floor, 2, axis=2)).mean((1, 2, 3))
    assert {tile["action"] for tile in report["tiles"]} == {"rendered", "interpolated"}
    assert np.abs(np.diff(grain)).max() < 0.15 * grain.mean()
