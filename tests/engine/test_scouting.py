"""When a shot is left to stock Cycles because interpolating would be slower."""

import json
import subprocess
from dataclasses import replace

import pytest

from blender_addon.messages import Request
from engine.blender import Worker
from engine.render import trace
from engine.resuming import open_job
from engine.settings import Settings
from engine.stages import costing, scouting, tracing

# Each visit to a frame takes as long as a heavy scene's would.
HEAVY = """
import time
bpy.app.handlers.frame_change_post.append(lambda _: time.sleep(0.3))
scene.render.resolution_percentage = 20
"""


def test_a_shot_that_is_slow_to_load_is_visited_once_a_frame(studio, shots):
    flags = "-P", studio.script(HEAVY), "-e", 500, "--progress", "json"
    steps = []
    with subprocess.Popen(
        studio.command(shots["slow"], *flags), cwd=studio.folder, stdout=subprocess.PIPE
    ) as process:
        for step in map(json.loads, process.stdout):
            steps.append(step.get("stage") or step["message"])
            if step.get("frame") == 4:
                process.terminate()
    assert "probe" not in steps
    assert steps.count("stock") >= 4
    assert f"Rendering frames 3 to 500 in full: {scouting.LOAD_BOUND}." in steps


@pytest.mark.parametrize(
    "call_s, denoise_s, quality, loses",
    [
        (0.1, 0.1, "draft", False),
        (0.1, 0.1, "final", True),
        (30, 0.1, "draft", True),
        (0.1, 5, "draft", True),
    ],
)
def test_what_would_lose(blender, shots, tmp_path, call_s, denoise_s, quality, loses):
    """Real probes, with their times set: 10 s of sampling for each frame of the full render."""
    request = Request(str(shots["fixed"]))
    with Worker(blender) as worker:
        shot = worker.open(request)
        shot = replace(shot, layers=[replace(shot.layers[0], denoises=False)])
        with open_job(tmp_path, request, Settings(), shot) as job:
            job.note("scout", 1, load_s=call_s, samples=64)
            tile_s = job.grid.areas() * 10 * job.levels[0] / 64
            for frame in 1, 2, 3, 4:
                tracing.probe(job, worker, frame)
                times = {"call_s": call_s, "denoise_s": denoise_s, "tile_s": tile_s.tolist()}
                job.note("probe", frame, seconds=call_s + denoise_s + 1, riders_s=0, **times)
            job = replace(job, settings=Settings(quality))
            assert scouting.would_lose(job, [1, 2, 3, 4], "cpu") == loses


def test_a_full_render_that_denoises_on_the_gpu_is_priced_so(blender, shots, studio, monkeypatch):
    monkeypatch.setattr(tracing, "trace", lambda *a, **k: replace(trace(*a, **k), on_gpu=True))
    shares = []
    with Worker(blender) as worker:
        for on_gpu in False, True:
            script = studio.script(f"scene.cycles.denoising_use_gpu = {on_gpu}")
            request = Request(str(shots["fixed"]), scripts=[script])
            with open_job(studio.folder / "job", request, Settings(), worker.open(request)) as job:
                tracing.probe(job, worker, 1)
                shares.append(costing.stock_denoising(job, 1))
    assert shares == [1, 1 / costing.GPU_PACE]
