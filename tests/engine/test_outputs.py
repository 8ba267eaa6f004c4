"""The files that the command writes are those that stock Blender would."""

import os

import OpenEXR
import pytest

VIDEO = "scene.render.image_settings.media_type = 'VIDEO'\nscene.render.ffmpeg.format = 'MPEG4'"
OVERRIDE = """
settings = scene.render.image_settings
settings.color_management = 'OVERRIDE'
settings.view_settings.view_transform, settings.view_settings.exposure = 'Standard', 2
"""
WORKING_SPACE = "bpy.ops.wm.set_working_color_space(working_space='ACEScg')"
# The effect that reads a pass is not the active one.
TWO_EFFECTS = """
bpy.context.view_layer.use_pass_normal = True
for source, socket in ('CompositorNodeRLayers', 'Normal'), ('NodeGroupInput', 'Image'):
    tree = bpy.data.node_groups.new(socket, 'CompositorNodeTree')
    for side in 'INPUT', 'OUTPUT':
        tree.interface.new_socket('Image', in_out=side, socket_type='NodeSocketColor')
    nodes = tree.nodes.new(source), tree.nodes.new('NodeGroupOutput')
    tree.links.new(nodes[0].outputs[socket], nodes[1].inputs[0])
    scene.compositor_effects.new(socket).node_group = tree
scene.render.compositor_device = 'CPU'
"""


@pytest.mark.parametrize("change", [OVERRIDE, WORKING_SPACE, TWO_EFFECTS], ids=range(3))
def test_a_keyframe_equals_stock(studio, shots, change):
    if change == TWO_EFFECTS and os.environ.get("INBETWEEN_BLENDER") == "5.2":
        pytest.skip("Blender 5.2 has no stack of compositor effects")
    script = studio.script(change)
    studio.render(shots["slow"], "-P", script, "-e", 1, "--method", "fixed")
    stock = studio.stock(shots["slow"], last=1, script=script)
    assert stock[..., :3].std() > 0.01
    assert (studio.frames() == stock).all()


def test_an_exr_keeps_its_own_colour_space(studio, shots):
    script = studio.script(
        f"{OVERRIDE}settings.file_format = 'OPEN_EXR'\n"
        "settings.linear_colorspace_settings.name = 'ACEScg'"
    )
    pictures = []
    for flags in ("--method", "fixed"), ("--budget", 1):
        studio.render(shots["slow"], "-P", script, "-e", 1, *flags)
        with OpenEXR.File(str(studio.folder / "out/0001.exr")) as file:
            pictures.append(file.channels()["RGBA"].pixels)
    assert (pictures[0] == pictures[1]).all()


def test_a_video_has_the_name_and_the_frames_of_its_range(studio, shots):
    studio.render(shots["slow"], "-P", studio.script(VIDEO), "-o", "out/film", "-s", 2, "-e", 5)
    (video,) = (studio.folder / "out").iterdir()
    assert video.name == "film0002-0005.mp4"
    # The sample table's count of frames follows its name, a version and a size.
    table = video.read_bytes().partition(b"stsz")[2]
    assert int.from_bytes(table[8:12]) == 4


@pytest.mark.parametrize("stereo, name", [(False, "0002.png"), (True, "0002_L.png")])
def test_overwrite_off_keeps_what_exists(studio, shots, stereo, name):
    mine = studio.folder / "out" / name
    mine.parent.mkdir()
    mine.write_text("mine")
    script = studio.script(
        f"scene.render.use_overwrite, scene.render.use_multiview = False, {stereo}"
    )
    report = studio.render(shots["slow"], "-P", script, "-e", 3)
    assert {tile["frame"] for tile in report["tiles"]} == {1, 3}
    assert mine.read_text() == "mine"


def test_frames_may_go_inside_a_new_job_and_be_named_twice(studio, shots):
    studio.render(shots["slow"], "-o", "job/frames/##", "-f", 2, "-f", "1..2")
    assert {path.name for path in studio.folder.glob("job/frames/*")} == {"01.png", "02.png"}
