"""The command writes the files that Render Animation does."""

import os
import wave

import av
import numpy as np
import pytest

EXR = "output.file_format = 'OPEN_EXR'\n"
BORDER = """
render.use_border = True
render.border_min_x, render.border_max_x = 0.21, 0.83
render.border_min_y, render.border_max_y = 0.1, 0.77
"""
SECOND_LAYER = """
second = scene.view_layers.new('Zweite.Ebene')
second.material_override, second.samples = box.active_material, {samples}
multilayer()
"""
SIDE_FILE = "tree, passes, result = compositor()\nfile_output(tree, {!r}, passes['Image'])\n"
FILLED = {
    "jpeg": "output.file_format = 'JPEG'",
    "tiff": "output.file_format = 'TIFF'",
    "half_exr": EXR + "output.color_depth, output.exr_codec = '16', 'DWAA'",
    "full_exr": EXR + "output.color_depth, output.exr_codec = '32', 'PIZ'",
    "video": "video()",
    "border": BORDER,
    "cropped_border": BORDER + "render.use_crop_to_border = True",
    "percentage": "render.resolution_percentage = 131",
    "four_pixels_wide": "render.resolution_x = render.resolution_y = 4",
    "frame_9999": "scene.frame_end, scene.frame_start = 10001, 9998",
    "one_frame": "scene.frame_end = 1",
    "two_frames": "scene.frame_end = 2",
    "three_frames": "scene.frame_end = 3",
    "stamp": """
render.use_stamp, render.stamp_font_size = True, 8
for name in 'date', 'render_time', 'filename', 'memory':
    setattr(render, f'use_stamp_{name}', False)""",
    "file_output": SIDE_FILE.format("//side/{scene_name}"),
    "file_output_alone": SIDE_FILE.format("{blend_dir}/side") + "render.save_output = False",
    "two_layers": SECOND_LAYER.format(samples=64),
    "path_template": "render.filepath = '{blend_dir}/{camera_name}/a b_##.final'",
    "no_extension": "render.filepath, render.use_file_extension = '//out/##.png', False",
    "missing_texture": """
texture = node(shader(box)[0], 'ShaderNodeTexImage', shader(box)[1]['Base Color'])
texture.image = bpy.data.images.new('Wood', 1, 1)
texture.image.source, texture.image.filepath = 'FILE', '//absent.png'""",
}
STOCK = {
    "Freestyle": "render.use_freestyle = True",
    "stereo": "render.use_multiview = True",
    "sequencer": """
strips = scene.sequence_editor_create().strips
strips.new_effect('Card', 'COLOR', 1, 1, length=4).color = 1, 0.5, 0""",
    "Shadow Catcher": """
multilayer()
floor.is_shadow_catcher = layer.cycles.use_pass_shadow_catcher = True""",
    "fewer than 16": "scene.cycles.samples = 8\nvideo()",
    "does not read": """
tree, passes, result = compositor()
tree.nodes.remove(passes[0].node)
node(tree, 'CompositorNodeRGB', result)""",
}
QUICK = {"border", "file_output", "two_layers", "fewer than 16"}


def cases(shots):
    return [pytest.param(n, marks=() if n in QUICK else pytest.mark.thorough) for n in shots]


@pytest.mark.parametrize("name", cases(FILLED))
def test_filled_frames_make_the_same_files(twins, name):
    report = twins.both(FILLED[name], "--quality", "draft")
    assert twins.interpolated == {tile["view_layer"] for tile in report["tiles"]}
    twins.assert_same_outputs(least_db=30)


@pytest.mark.parametrize("cause", cases(STOCK))
def test_what_cannot_be_interpolated_is_stock_and_says_so(twins, cause):
    report = twins.both(f"{STOCK[cause]}\nscene.frame_end = 2")
    assert cause in report["stock_reason"]
    assert cause in twins.said
    assert [(each["reason"], each["frames"]) for each in report["fallbacks"]] == [
        (report["stock_reason"], [1, 2])
    ]
    twins.assert_same_outputs(exact=True)


@pytest.mark.thorough
def test_a_keyframe_in_a_border_equals_stock(twins):
    report = twins.both(BORDER, "--method", "fixed", "--tile", 16, "--budget", 0.001)
    ours, stock = twins.frames(twins.ours), twins.frames(twins.stock)
    assert np.abs(ours[0] - stock[0]).max() < 1.5 / 255
    covered = np.zeros(stock.shape[1:3], bool)
    for t in report["tiles"]:
        covered[t["y"] : t["y"] + t["height"], t["x"] : t["x"] + t["width"]] = True
    assert (covered == (stock[0, ..., :3].sum(-1) > 0.05)).all()


@pytest.mark.thorough
def test_one_layer_can_be_stock_beside_one_that_is_filled(twins):
    report = twins.both(SECOND_LAYER.format(samples=4), "--quality", "draft")
    assert twins.interpolated == {"ViewLayer"}
    assert [each["view_layer"] for each in report["fallbacks"]] == ["Zweite.Ebene"]
    twins.assert_same_outputs(least_db=30)


@pytest.mark.thorough
def test_a_second_scene_in_the_compositor(twins):
    report = twins.both(
        "other = scene.copy()\n"
        "other.name, other.render.film_transparent, other.cycles.samples = 'Over', True, 4\n"
        "other.camera = new_camera((6, -3, 3), (1.4, 0, 1.1))\n"
        "other.collection.objects.link(other.camera)\n"
        "tree, passes, result = compositor()\n"
        "over = node(tree, 'CompositorNodeRLayers')\n"
        "over.scene = other\n"
        "node(tree, 'CompositorNodeAlphaOver', result, Background=passes[0],"
        " Foreground=over.outputs[0])",
        *("--quality", "draft"),
    )
    assert twins.interpolated
    assert [each["scene"] for each in report["fallbacks"]] == ["Over"]
    twins.assert_same_outputs()


@pytest.mark.thorough
def test_negative_frames(twins):
    twins.build("")
    twins.render_stock(frame_start=-2, frame_end=1)
    twins.render("-s", -2, "-e", 1)
    twins.assert_same_outputs()


@pytest.mark.thorough
def test_a_video_has_its_sound(twins):
    tone = twins.folder / "tone.wav"
    with wave.open(str(tone), "wb") as file:
        file.setparams((1, 2, 48000, 0, "NONE", ""))
        file.writeframes((np.sin(np.arange(48000) / 20) * 9000).astype("<i2").tobytes())
    twins.both(
        "video()\nrender.ffmpeg.audio_codec = 'FLAC'\n"
        f"scene.sequence_editor_create().strips.new_sound('Tone', {str(tone)!r}, 1, 2)",
        *("--quality", "draft"),
    )
    assert twins.interpolated
    twins.assert_same_outputs(least_db=30)
    sounds = []
    for folder in twins.ours, twins.stock:
        with av.open(folder / twins.files(folder)[0]) as file:
            sounds.append(np.hstack([part.to_ndarray() for part in file.decode(audio=0)]))
    assert sounds[1].any()
    np.testing.assert_array_equal(*sounds)


@pytest.mark.thorough
def test_the_ocio_variable_is_followed(twins):
    config = twins.folder / "config.ocio"
    config.write_text(
        """ocio_profile_version: 2
roles: {default: linear, scene_linear: linear, data: raw, default_byte: tinted,
  default_float: linear, default_sequencer: tinted, color_picking: tinted}
displays: {Monitor: [!<View> {name: Tinted, colorspace: tinted}]}
colorspaces:
  - !<ColorSpace> {name: linear}
  - !<ColorSpace> {name: raw, isdata: true}
  - !<ColorSpace> {name: tinted, to_scene_reference: !<ExponentTransform> {value: [4, 2, 1, 1]}}
"""
    )
    twins.env = os.environ | {"OCIO": str(config)}
    twins.both("", "--quality", "draft")
    twins.assert_same_outputs(least_db=30)
    red, _, blue, _ = twins.frames(twins.ours)[0, 0, 0]
    assert red > blue


@pytest.mark.thorough
@pytest.mark.parametrize("present", [True, False])
def test_a_linked_library(twins, present):
    library = twins.folder / "props.blend"
    twins.build(
        "monkey = add('monkey', (0, -2, 1))\n"
        "monkey.modifiers.new('Sparks', 'PARTICLE_SYSTEM').particle_system.settings.count = 0\n"
        f"bpy.data.libraries.write({str(library)!r}, {{monkey}})"
    )
    twins.build(
        f"with bpy.data.libraries.load({str(library)!r}, link=True) as (_, linked):\n"
        "    linked.objects = ['Suzanne']\n"
        "scene.collection.objects.link(linked.objects[0])\n"
        "bpy.data.libraries[0].filepath = '//../props.blend'"
    )
    if not present:
        library.unlink()
    twins.render_stock()
    twins.render()
    twins.assert_same_outputs()
    assert ("props.blend" in twins.said) != present


def test_paths_with_spaces_quotes_and_other_letters(twins):
    twins.folder /= 'Tom\'s "фильм" {v2} 映画 #1'
    twins.__init__(twins.folder, twins.blender)
    twins.both("scene.frame_end = 2")
    twins.assert_same_outputs()
