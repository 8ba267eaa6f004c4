"""The facts about Cycles that the engine leans on."""

import numpy as np
import pytest
import torch
from PIL import Image

from blender_addon.messages import Request
from engine.blender import Crash, Worker
from engine.fill.frame import Frame, Setting
from engine.fill.tracks import fetch, follow, pixel_grid
from engine.render import averaged, trace
from engine.tiles import window


@pytest.fixture(scope="module")
def worker(blender):
    with Worker(blender) as worker:
        yield worker


@pytest.mark.parametrize("rectangle", [(0, 0, 1, 1), (17, 3, 31, 22), (64, 32, 8, 8)])
def test_a_border_gives_just_those_pixels(worker, shots, rectangle):
    worker.open(Request(str(shots["slow"])))
    whole, part = trace(worker, 2, 4), trace(worker, 2, 4, rectangle=rectangle)
    for name, pixels in part.passes.items():
        np.testing.assert_array_equal(pixels, whole.passes[name][window(rectangle)])


def test_a_scene_saved_for_a_gpu_still_times_its_pixels(worker, shots, studio):
    worker.open(Request(str(shots["slow"]), scripts=[studio.script("scene.cycles.device = 'GPU'")]))
    effort = trace(worker, 2, 4).effort
    assert effort.sum() == pytest.approx(1)
    assert effort.max() > 2 * effort.min()


def test_new_sample_counts_and_seeds_take_effect(worker, shots):
    worker.open(Request(str(shots["slow"])))
    first, second, many = (
        trace(worker, 2, n, seed).passes for n, seed in [(2, 1), (2, 2), (64, 3)]
    )
    one, both = (
        np.abs(passes["Combined"] - many["Combined"]).mean()
        for passes in (first, averaged(first, second, 0.5))
    )
    assert 0 < both < 0.9 * one


@pytest.mark.parametrize("direction", [-1, 1])
def test_vectors_lead_to_the_same_surface(worker, shots, studio, direction):
    script = studio.script(
        "scene.camera.animation_data_clear()\n"
        "for frame in range(5):\n"
        "    scene.camera.rotation_quaternion @= type(scene.camera.rotation_quaternion)"
        "((1, 0.01, 0.015, 0)).normalized()\n"
        "    scene.camera.keyframe_insert('rotation_quaternion', frame=frame)"
    )
    worker.open(Request(str(shots["slow"]), scripts=[script]))
    frames = []
    for number in 1, 2, 3:
        passes = {k: torch.from_numpy(v) for k, v in trace(worker, number, 8).passes.items()}
        passes |= dict.fromkeys(["Denoised", "Denoised Probe"], passes["Combined"])
        frames.append(
            Frame.from_passes(passes | {"Samples": passes["Depth"]}, Setting(64, 0, 1, 0))
        )
    own = frames[1].surface[:3]
    (stop,) = follow([frame.motion for frame in frames], 1, direction, pixel_grid(own))
    other = frames[stop.index].surface[:3]
    assert (fetch(other, stop.points) - own).abs().mean() < (other - own).abs().mean() / 2


def test_an_animated_seed_yields_to_the_probes(worker, shots, studio):
    script = studio.script("scene.driver_add('cycles.seed').driver.expression = 'frame'")
    worker.open(Request(str(shots["slow"]), scripts=[script]))
    own = trace(worker, 2, None).passes["Combined"]
    first, second = (trace(worker, 2, 2, seed).passes["Combined"] for seed in (5, 6))
    assert (first != second).any()
    np.testing.assert_array_equal(trace(worker, 2, None).passes["Combined"], own)


@pytest.mark.parametrize(
    "rig, fixed",
    [
        ("aim.parent = scene.camera", True),  # a loop, which Blender renders all the same
        ("aim.empty_display_type = 'IMAGE'\naim.data = bpy.data.images.new('', 1, 1)", True),
        ("aim.keyframe_insert('location')", False),
    ],
)
def test_whether_a_rigged_camera_is_fixed(worker, shots, studio, rig, fixed):
    script = studio.script(
        "aim = bpy.data.objects.new('aim', None)\n"
        "scene.collection.objects.link(aim)\n"
        f"scene.camera.constraints.new('TRACK_TO').target = aim\n{rig}"
    )
    assert worker.open(Request(str(shots["fixed"]), scripts=[script])).fixed_camera == fixed


def test_a_refused_setting_leaves_the_scene_as_it_was(worker, shots, studio):
    noted = studio.folder / "noted"
    script = studio.script(
        "from pathlib import Path\n"
        "scene.render.use_stamp = True\n"
        "bpy.app.handlers.render_complete.append("
        f"lambda scene: Path({str(noted)!r}).write_text(str(scene.render.use_stamp)))"
    )
    worker.open(Request(str(shots["slow"]), scripts=[script]))
    with pytest.raises(Crash, match="use_pass_vector"):
        trace(worker, 2, 1, motion="neither")
    worker.call("complete")
    assert noted.read_text() == "True"


def test_each_tile_of_a_texture_is_a_dependency(worker, shots, studio):
    tiles = [studio.folder / f"wood.{number}.png" for number in (1001, 1002)]
    for tile in tiles:
        Image.new("RGB", (1, 1)).save(tile)
    script = studio.script(
        f"bpy.ops.image.open(filepath={str(tiles[0])!r}, directory={str(studio.folder)!r},"
        " files=[{'name': 'wood.1001.png'}], use_udim_detecting=True, relative_path=False)"
    )
    shot = worker.open(Request(str(shots["slow"]), scripts=[script]))
    assert shot.dependencies == list(map(str, tiles))
