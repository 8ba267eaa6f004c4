"""Whatever stops a job, the same command ends it, and no finished frame is made again."""

import json
import random
import shutil
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

# A plan that no timing can change: keyframes at the ends of each chunk.
STEADY = "--method", "fixed", "--budget", 0.001
TWO_CHUNKS = "scene.frame_end, render.resolution_percentage = 27, 50"
CRASH = """
import bpy, os
def crash(scene):
    if scene.frame_current == {} and ({} or not scene.cycles.use_denoising):
        print('Last words', flush=True)
        os.abort()
bpy.app.handlers.frame_change_post.append(crash)
"""
SHARED = "render.use_overwrite, render.use_placeholder = False, True\n"


@contextmanager
def running(twins, *flags, until):
    """The command's process, once it has reached a stage and a frame."""
    command = twins.command(*flags, "--progress", "json")
    with subprocess.Popen(command, cwd=twins.ours, stdout=subprocess.PIPE) as process:
        steps = map(json.loads, process.stdout)
        assert any((step.get("stage"), step.get("frame")) == until for step in steps)
        yield psutil.Process(process.pid)
        process.stdout.read()
    twins.status = process.returncode


def kill(engine):
    blenders = engine.children(recursive=True)
    engine.kill()
    _, left = psutil.wait_procs(blenders, timeout=5)
    assert blenders
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)


def dates(twins):
    return {path: path.stat().st_mtime_ns for path in twins.ours.glob("out/[!.]*")}


def unbroken(twins, *flags):
    twins.render(*flags, "-o", "../unbroken/out/####", "--job", "../other job")
    return twins.frames(twins.folder / "unbroken")


@pytest.mark.thorough
def test_kills_at_any_moment(twins):
    twins.build(TWO_CHUNKS)
    rng, kept = random.Random(1), {}
    for step in ("probe", 5), ("tiles", 1), ("finish", 3), ("plan", 15), ("finish", 20):
        with running(twins, *STEADY, until=step) as engine:
            time.sleep(rng.random() * 0.03)
            kill(engine)
        assert kept.items() <= dates(twins).items()
        # The newest may have had no time for its record.
        kept = dict(sorted(dates(twins).items())[:-1])
    twins.render(*STEADY)
    assert len(kept) > 14
    assert kept.items() <= dates(twins).items()
    assert (twins.frames(twins.ours) == unbroken(twins, *STEADY)).all()


def test_blender_ends_with_a_killed_engine(twins):
    twins.build("scene.cycles.samples = 2**24")
    with running(twins, "--budget", 1, until=("stock", 1)) as engine:
        time.sleep(0.5)
        kill(engine)


@pytest.mark.thorough
def test_damaged_job_files_cost_only_their_own_work(twins):
    twins.build(TWO_CHUNKS)
    with running(twins, *STEADY, until=("finish", 20)) as engine:
        kill(engine)
    job, kept = twins.folder / "job", dict(sorted(dates(twins).items())[:-1])
    sound = job / "records/probe.25.json"
    kept[sound] = sound.stat().st_mtime_ns
    damaged = "records/finish.3.json", "records/plan.22.json", "records/probe.21.json"
    for name in "pixels/fill.26.exr", "pixels/tiles.27.exr", "job.json", *damaged:
        (job / name).write_bytes((job / name).read_bytes()[:-9])
    twins.render(*STEADY)
    assert all(path.stat().st_mtime_ns == date for path, date in kept.items())
    assert (twins.frames(twins.ours) == unbroken(twins, *STEADY)).all()


@pytest.mark.thorough
def test_a_killed_blender_is_started_again(twins):
    twins.build("")
    with running(twins, *STEADY, until=("tiles", 4)) as engine:
        engine.children()[0].kill()
    assert twins.status == 0
    assert (twins.frames(twins.ours) == unbroken(twins, *STEADY)).all()


def crashing(twins, frame, always):
    (twins.folder / "crash.py").write_text(CRASH.format(frame, always))
    return "-P", "../crash.py"


@pytest.mark.thorough
def test_a_frame_that_crashes_goes_the_stock_way(twins):
    twins.build("scene.frame_end = 6")
    twins.render_stock()
    (fallback,) = twins.render(*crashing(twins, 1, False), "--quality", "draft")["fallbacks"]
    assert 1 in fallback["frames"]
    assert "crashed" in fallback["reason"]
    assert twins.interpolated
    twins.assert_same_outputs(least_db=30)


@pytest.mark.thorough
def test_a_crash_beside_a_stock_layer_and_then_a_retake(twins):
    twins.build("layer.samples = 4\nscene.view_layers.new('Second')\nmultilayer()")
    twins.render_stock()
    for flags in (), ("--retake", 3):
        fallbacks = twins.render(*crashing(twins, 2, False), *flags)["fallbacks"]
        assert 2 in fallbacks[1]["frames"]
        twins.assert_same_outputs()


@pytest.mark.thorough
def test_a_frame_that_always_crashes_is_reported_with_its_log(twins):
    twins.build("scene.frame_end, scene.frame_current = 8, 5")
    done, log = twins.run(*crashing(twins, 1, True)), twins.folder / "job/blender.log"
    assert done.returncode == 1
    assert "frame 1:" in (line := done.stderr.splitlines()[-1])
    assert str(log) in line
    assert "Last words" in log.read_text()
    assert {f"{frame:04}" for frame in range(3, 9)} <= {path.stem for path in dates(twins)}


@pytest.mark.thorough
@pytest.mark.parametrize("place", ["job", "ours/out"])
def test_a_full_disk(twins, place):
    twins.build(TWO_CHUNKS)
    disk = twins.folder / place
    disk.mkdir()
    size = "700k" if place == "job" else "16k"
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "small", disk]).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        done = twins.run(*STEADY)
        assert done.returncode == 1
        assert "No space left" in (line := done.stderr.splitlines()[-1])
        assert str(disk) in line
        kept = dates(twins)
        subprocess.run(["mount", "-o", "remount,size=50m", disk], check=True)
        assert not twins.render(*STEADY)["fallbacks"]
        assert kept.items() <= dates(twins).items()
        assert (twins.frames(twins.ours) == unbroken(twins, *STEADY)).all()
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("scratch", ["kept", "gone"])
@pytest.mark.thorough
def test_a_retake_shows_the_change_and_leaves_no_pop(twins, scratch):
    shot = "scene.frame_end = 8\nrender.use_overwrite = False\n"
    twins.build(shot)
    twins.render()
    before, kept = twins.frames(twins.ours), dates(twins)
    twins.build(shot + "animate(add('cube', (0, -2, 1), 0.3), 'hide_render', {1: 1, 5: 0, 6: 1})")
    if scratch == "gone":
        shutil.rmtree(twins.folder / "job")
    report = twins.render("--retake", "4..6")
    ours, stock = twins.frames(twins.ours), twins.frames(twins.render_stock())
    assert [path.stem for path, _ in sorted(kept.items() - dates(twins).items())] == [
        f"{frame:04}" for frame in (4, 5, 6)
    ]
    assert len({tile["frame"] for tile in report["tiles"]}) == (8 if scratch == "kept" else 3)
    assert np.square(ours - stock)[4].mean() < np.square(before - stock)[4].mean() / 10
    steps, usual = (np.square(np.diff(f - stock, axis=0)).mean((1, 2, 3)) for f in (ours, before))
    assert max(steps[[2, 5]]) < 2 * max(usual[[0, 1, 2, 5, 6]])


@pytest.mark.thorough
def test_placeholders_share_out_the_frames_and_none_is_left_empty(twins):
    twins.build(SHARED + TWO_CHUNKS)
    out = twins.ours / "out"
    with running(twins, *STEADY, until=("probe", 2)) as engine:
        kill(engine)
    assert {path.stat().st_size for path in out.iterdir()} == {0}
    assert len(dates(twins)) == 14
    (twins.folder / "job/records/claim.7.json").write_text("")
    with running(twins, *STEADY, until=("probe", 5)):
        (out / "0020.png").touch()  # as another machine would
    assert twins.status == 0
    assert len(dates(twins)) == 27
    assert [path.name for path in out.iterdir() if not path.stat().st_size] == ["0020.png"]
