import json
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_addon.messages import InbetweenError
from engine.chunks import split
from engine.farm.tasks import Task, graph, shared_frames
from engine.farm.templates import flamenco
from engine.locks import join_job
from engine.resuming import open_job
from engine.settings import Settings
from tests.conftest import COMMAND
from tests.engine.test_job import REQUEST, SHOT

AWKWARD = "a 'b' \"$(c)\" {{Param.Name}} {blender} `é`🎬"


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def export(studio, scheduler, blend, to, *flags):
    places = "-o", "out/####", "--report", "report.json", "--to", to
    return run(COMMAND, "farm", scheduler, blend, *places, *flags, cwd=studio.folder)


def compiled(script):
    return json.loads(run("node", Path(__file__).with_name("flamenco.mjs"), script))


def commands(script):
    found = (task["commands"][0] for task in compiled(script)["tasks"])
    return [[each["exe"], *each["args"]] for each in found]


def visits(job, stage):
    """The frame of each step of a stage, in any task."""
    lines = (
        line for path in job.glob("times.*.jsonl") for line in path.read_text().split("\n")[1:]
    )
    return sorted(lap["frame"] for lap in map(json.loads, lines) if lap.get("stage") == stage)


@given(st.integers(1, 100), st.integers(0, 100), st.integers(3, 25))
def test_a_chunk_waits_for_the_keyframes_that_it_shares_and_no_others(count, cut, longest):
    frames = list(range(count))
    shot = replace(SHOT, frames=frames, cameras=["A" if f < cut else "B" for f in frames])
    chunks = split(shot, frames, longest)
    tasks, shared = graph(chunks), shared_frames(chunks)
    order = list(tasks)
    assert all(order.index(need) < order.index(task) for task in tasks for need in tasks[task])
    assert len(tasks[Task("finish")]) == len(chunks)
    for number, chunk in enumerate(chunks):
        keys = {shared[need.number] for need in tasks[Task("chunk", number)] if need.kind == "key"}
        assert keys == {f for other in chunks if other != chunk for f in other.frames} & {
            *chunk.frames
        }


def test_names_stay_text_in_a_flamenco_job_type(tmp_path):
    tasks, folder = graph(split(SHOT, SHOT.frames)), tmp_path / AWKWARD
    (tmp_path / "type.js").write_text(flamenco(tasks, f"{AWKWARD}\n*/", folder, COMMAND))
    job = compiled(tmp_path / "type.js")
    assert job["type"]["label"] == f"Inbetween: {AWKWARD}\n*/"
    assert [task["needs"] for task in job["tasks"]] == [[], ["scout-0"], ["chunk-0"]]
    place = commands(tmp_path / "type.js")[0][2]
    assert "{" not in place
    assert Path.from_uri(place) == folder


def test_a_job_cannot_be_opened_anew_under_its_tasks(tmp_path):
    with open_job(tmp_path, REQUEST, Settings(), SHOT, farm={"longest_chunk": 3}):
        pass
    with join_job(tmp_path, "chunk-0"), join_job(tmp_path, "chunk-1"), ThreadPoolExecutor() as pool:
        opening = pool.submit(open_job(tmp_path, REQUEST, Settings(), SHOT).__enter__)
        with pytest.raises(InbetweenError, match="using"):
            opening.result()


@pytest.mark.thorough
def test_openjd_runs_the_template_as_written(studio, shots):
    blend, template = studio.folder / f"{AWKWARD}.blend", studio.folder / f"{AWKWARD}.yaml"
    shutil.copy(shots["slow"], blend)
    export(studio, "openjd", blend, template, "--chunk", "3")
    for verb in "check", "run":
        run(COMMAND.with_name("openjd"), verb, template)
    job, report = Path(f"{template}.job"), json.loads((studio.folder / "report.json").read_text())
    assert report["frames_written"] == len(studio.frames()) == 6
    assert {tile["action"] for tile in report["tiles"] if tile["frame"] == 3} == {"rendered"}
    assert visits(job, "probe") == visits(job, "finish") == [1, 2, 3, 4, 5, 6]
    assert visits(job, "tiles").count(3) == 1
    assert not list((job / "pixels").iterdir())


@pytest.mark.thorough
def test_tasks_in_any_order_twice_and_killed_match_one_machine(studio, shots):
    # The cheapest plan with the same keyframes, since any other depends on the machine's pace.
    flags = "-e", "12", "--budget", "0.001"
    stock = studio.stock(shots["slow"], last=12)
    studio.render(shots["slow"], *flags, "--full-frames", "4,8", "-o", "alone/####")
    export(studio, "flamenco", shots["slow"], "type.js", *flags, "--chunk", "4")
    tasks, job = commands(studio.folder / "type.js"), studio.folder / "type.js.job"
    with subprocess.Popen(tasks[-2]) as doomed:
        while not (job / "records/probe.10.json").exists():
            assert doomed.poll() is None
            time.sleep(0.01)
        doomed.kill()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda task: run(*task), random.Random(1).sample(tasks * 2, 2 * len(tasks))))
    assert visits(job, "finish") == list(range(1, 13))
    assert len(visits(job, "probe")) <= 12
    assert studio.psnr(studio.frames(), stock) > studio.psnr(studio.frames("alone"), stock) - 0.3


def test_a_simulation_that_would_write_its_cache_is_refused(studio, shots):
    fluid = "bpy.ops.mesh.primitive_cube_add()\nbpy.context.object.modifiers.new('', 'FLUID')"
    script = studio.script(f"{fluid}.fluid_type = 'DOMAIN'")
    with pytest.raises(AssertionError, match="Bake the simulations"):
        export(studio, "openjd", shots["fixed"], "job.yaml", "-P", script)
    assert not list(studio.folder.glob("job*"))


@pytest.mark.thorough
def test_a_cancelled_task_takes_its_placeholders_away(studio, shots):
    script = studio.script("scene.render.use_overwrite, scene.render.use_placeholder = False, True")
    export(studio, "flamenco", shots["slow"], "type.js", "-P", script)
    with subprocess.Popen(commands(studio.folder / "type.js")[1]) as task:
        while not (studio.folder / "type.js.job/records/probe.1.json").exists():
            assert task.poll() is None
            time.sleep(0.01)
        assert len(list(studio.folder.glob("out/*"))) == 6
        task.terminate()
    assert not list(studio.folder.glob("out/*"))


@pytest.mark.thorough
def test_a_video_is_encoded_once_at_the_end(studio, shots):
    video = "scene.render.image_settings.media_type = 'VIDEO'\nscene.render.ffmpeg.format = 'MKV'"
    export(studio, "flamenco", shots["slow"], "type.js", "--chunk", "3", "-P", studio.script(video))
    *makers, finish = commands(studio.folder / "type.js")
    for task in makers:
        run(*task)
    assert not list(studio.folder.glob("out/*"))
    damaged = studio.folder / "type.js.job/pixels/fill.2.exr"
    damaged.write_bytes(damaged.read_bytes()[:-9])
    run(*finish)
    (path,) = studio.folder.glob("out/*")
    with av.open(path) as file:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
    assert studio.psnr(frames / 255, studio.stock(shots["slow"])[..., :3]) > 28
    assert visits(studio.folder / "type.js.job", "finish") == [1]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"blender": "5.', '"blender": "6.', "is not the job's build of 6."),
        ('"build": ["', '"build": ["9', "another version or weights"),
        ('"fingerprint": "', '"fingerprint": "9', "has changed"),
    ],
)
def test_a_worker_that_differs_is_refused(studio, shots, old, new, cause):
    export(studio, "flamenco", shots["fixed"], "type.js")
    header = studio.folder / "type.js.job/job.json"
    header.write_text(header.read_text().replace(old, new))
    done = subprocess.run(commands(studio.folder / "type.js")[1], capture_output=True, text=True)
    assert done.returncode == 1
    assert cause in done.stderr
    assert not (studio.folder / "out").exists()
