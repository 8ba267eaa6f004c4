"""The command, end to end, against stock Blender."""

import json
import os
from collections import Counter

import numpy as np
import OpenEXR
import pytest

from blender_addon.messages import Request
from engine.blender import Worker
from engine.resuming import open_job
from engine.settings import Settings
from engine.stages import tracing

TILE_FIELDS = {"frame", "view_layer", "x", "y", "width", "height", "action", "samples"}
TILE_FIELDS |= {"probe_s", "beauty_s", "fill_s", "timing", "predicted_error_db"}
EXR = "scene.render.image_settings.file_format = 'OPEN_EXR'"
COMPOSITOR = """
tree = scene.compositing_node_group = bpy.data.node_groups.new('Grade', 'CompositorNodeTree')
tree.interface.new_socket('Image', in_out='OUTPUT', socket_type='NodeSocketColor')
layers, invert, output = map(
    tree.nodes.new, ('CompositorNodeRLayers', 'CompositorNodeInvert', 'NodeGroupOutput')
)
tree.links.new(layers.outputs['Image'], invert.inputs['Color'])
tree.links.new(invert.outputs[0], output.inputs[0])
scene.view_settings.view_transform, scene.view_settings.exposure = 'Filmic', 0.5
scene.render.image_settings.color_mode = 'RGB'
"""


def actions(report):
    return Counter(tile["action"] for tile in report["tiles"])


def whole_keys(report):
    frames = {tile["frame"] for tile in report["tiles"]}
    return sorted(frames - {t["frame"] for t in report["tiles"] if t["action"] != "rendered"})


@pytest.mark.parametrize("camera", ["fixed", "slow"])
def test_frames_are_close_to_the_full_render(studio, shots, camera):
    before = shots[camera].read_bytes()
    report = studio.render(shots[camera], "--tile", 32)
    assert actions(report)["rendered"] < len(report["tiles"])
    assert studio.psnr(studio.frames(), studio.stock(shots[camera])) > 38
    assert shots[camera].read_bytes() == before
    assert not list((studio.folder / "job/pixels").iterdir())

    assert report["format_version"] == 1
    assert all(set(tile) == TILE_FIELDS for tile in report["tiles"])
    covered = np.zeros((6, 40, 72))
    for t in report["tiles"]:
        covered[t["frame"] - 1, t["y"] : t["y"] + t["height"], t["x"] : t["x"] + t["width"]] += 1
        assert (t["action"] == "rendered") == (t["samples"] == 64)
        assert (t["action"] == "rendered") == (t["predicted_error_db"] is None)
        assert t["action"] != "interpolated" or t["beauty_s"] == 0 < t["fill_s"]
    assert (covered == 1).all()


def test_a_budget_of_one_is_the_full_render(studio, shots):
    report = studio.render(shots["slow"], "--budget", 1, "-e", 2)
    assert set(actions(report)) == {"rendered"}
    assert (studio.frames() == studio.stock(shots["slow"], last=2)).all()


def test_keyframes_equal_stock_through_the_compositor_and_view(studio, shots):
    script = studio.script(COMPOSITOR)
    report = studio.render(shots["slow"], "-P", script, "--method", "fixed", "--quality", "draft")
    keys = whole_keys(report)
    assert {1, 6} <= set(keys)
    assert actions(report)["reduced"] == 0 < actions(report)["interpolated"]
    ours, stock = studio.frames(), studio.stock(shots["slow"], script=script)
    assert ours.shape == stock.shape == (6, 40, 72, 3)
    assert all((ours[key - 1] == stock[key - 1]).all() for key in keys)
    assert studio.psnr(ours, stock) > 33


def test_features_only_fills_from_key_tiles(studio, shots):
    report = studio.render(shots["slow"], "--features-only", "--quality", "draft")
    # With no samples, the forecast of a frame's own error is infinite.
    plans = (json.loads(path.read_text()) for path in studio.folder.glob("job/records/plan.*"))
    assert {plan["expected"] for plan in plans} == {None}
    assert {1, 6} <= set(whole_keys(report))
    assert actions(report)["reduced"] == 0 < actions(report)["interpolated"]
    assert studio.psnr(studio.frames(), studio.stock(shots["slow"])) > 33


def test_a_budget_out_of_reach_says_so_and_goes_the_cheapest_way(studio, shots):
    report = studio.render(shots["fixed"], "--budget", 0.001, "-f", "2..3,5")
    assert "cannot be made within --budget 0.001" in studio.said
    assert set(actions(report)) == {"interpolated"}
    assert {path.stem for path in studio.folder.glob("out/*")} == {"0002", "0003", "0005"}


def test_chunks_share_a_whole_keyframe(studio, shots):
    script = studio.script("scene.render.resolution_percentage = 40")
    report = studio.render(shots["slow"], "-P", script, "-s", -2, "-e", 24, "--quality", "draft")
    assert 11 in whole_keys(report)
    assert len(studio.frames()) == 27


@pytest.mark.thorough
def test_triton_fills_a_job_as_numba_does(studio, shots):
    pytest.importorskip("triton")
    script = studio.script(f"{EXR}\nscene.render.resolution_percentage = 40")
    flags = "-P", script, "-e", 3, "--method", "fixed", "--budget", 0.001, "--device", "cpu"
    middles = []
    for interpret in "01":
        # Python lists each module that it imports, which shows the twin that ran.
        env = os.environ | {"TRITON_INTERPRET": interpret, "PYTHONVERBOSE": "1"}
        done = studio.run(shots["slow"], *flags, env=env)
        assert done.returncode == 0
        for kernel in "splat", "synthesis":
            assert (f"import 'triton_kernels.{kernel}.gpu'" in done.stderr) == (interpret == "1")
        with OpenEXR.File(str(studio.folder / "out/0002.exr")) as file:
            middles.append(file.channels()["RGBA"].pixels.astype(np.float32))
    assert middles[0].std() > 0.01
    np.testing.assert_allclose(*middles, rtol=2e-3, atol=1e-5)


def test_missing_textures_and_what_a_script_prints_are_shown(studio, shots):
    script = studio.script(
        "print('Set up.')\n"
        "image = bpy.data.images.new('Wood', 1, 1)\n"
        "image.source, image.filepath, image.use_fake_user = 'FILE', '//absent.png', True"
    )
    studio.render(shots["fixed"], "-P", script, "-e", 1)
    missing = shots["fixed"].with_name("absent.png")
    assert studio.said.splitlines()[:-1] == ["Set up.", f"Missing file: {missing}"]


def test_tiles_added_later_join_those_that_a_frame_has(blender, shots, tmp_path):
    request = Request(str(shots["slow"]))
    with (
        Worker(blender) as worker,
        open_job(tmp_path, request, Settings(tile=40), worker.open(request)) as job,
    ):
        _, reduced, more, key = job.levels
        tracing.probe(job, worker, 1)
        rounds = []
        for samples in [reduced, reduced], [more, reduced], [key, key]:
            job.note("plan", 1, samples=samples)
            assert tracing.lacks_tiles(job, 1)
            tracing.tiles(job, worker, 1)
            rounds.append(tracing.read_frame(job, 1, with_tiles=True)["Combined"])
        assert not tracing.lacks_tiles(job, 1)
    first, second = (np.abs(each - rounds[2])[:, :40].mean() for each in rounds[:2])
    assert second < 0.8 * first
    assert (rounds[0][:, 40:] == rounds[1][:, 40:]).all()
