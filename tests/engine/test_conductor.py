"""Large frames and GPUs. The device "cpu:0" takes a GPU's ways on any machine."""

import json
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from PIL import Image

from blender_addon.messages import Request
from engine import chunks, lookahead
from engine.blender import Crash, Worker
from engine.conductor import Conductor
from engine.progress import Progress
from engine.resuming import open_job
from engine.settings import Settings
from engine.shelf import Shelf
from engine.stages import filling, planning, scouting, tracing
from engine.timesheet import ACTIVITIES, Timesheet

# A plan that no timing can change, in two chunks: frames 1 to 3, and 3 to 5.
SETTINGS = Settings(budget=0.001, method="even")


@pytest.fixture(scope="module")
def render(blender, shots, tmp_path_factory):
    folder = tmp_path_factory.mktemp("conducted")
    request = Request(str(shots["slow"]), end=5, output=f"{folder}/out/#")
    with Worker(blender) as worker, pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "LONGEST_CHUNK", 3)
        shot = worker.open(request)

        def run(device="cpu"):
            with open_job(folder / "job", request, SETTINGS, shot) as job:
                progress = Progress("log", Timesheet(job.folder, {}))
                Conductor(job, worker, progress, device).run()
            assert not list(job.folder.glob("pixels/*"))
            return np.stack([Image.open(path) for path in shot.outputs]), job

        yield run


@pytest.fixture(scope="module")
def plain(render):
    return render()[0]


@contextmanager
def before_each(owner, name, action):
    with pytest.MonkeyPatch.context() as patch:
        real = getattr(owner, name)
        patch.setattr(owner, name, lambda *arguments: action(*arguments) or real(*arguments))
        yield


def test_frames_on_a_shelf_give_the_same_pictures(render, plain, monkeypatch):
    monkeypatch.setattr(chunks, "MOST_HELD", 0)
    shelves = []
    with before_each(Shelf, "__getitem__", lambda shelf, _: shelves.append(shelf)):
        assert (render()[0] == plain).all()
    assert shelves


@pytest.mark.parametrize("crashes", [False, True])
def test_the_next_chunk_is_probed_during_the_fill(render, plain, capsys, monkeypatch, crashes):
    monkeypatch.setattr(lookahead, "loads_quickly", lambda *_: True)
    ahead, begun = [], threading.Event()

    def note(job, worker, frame):
        if threading.current_thread() is not threading.main_thread():
            ahead.append(frame)
            begun.set()
            if crashes:
                raise Crash("it fell over")

    with (
        before_each(tracing, "probe", note),
        before_each(filling, "store", lambda *_: not begun.wait(60)),
    ):
        frames, job = render("cpu:0")
    assert ahead[0] == 4 and (frames == plain).all()
    assert ("Frame 4: it fell over" in capsys.readouterr().out) == crashes
    for lap in map(json.loads, (job.folder / "times.jsonl").read_text().splitlines()[2:]):
        assert lap["stage"] != "fill" or "tracing_s" not in lap
        assert sum(lap.get(f"{name}_s", 0) for name in ACTIVITIES) >= lap["wall_s"] - 1e-4


def test_a_chunk_that_gives_up_keeps_the_keyframe_that_a_farm_rendered(render, monkeypatch):
    def key_first(conductor):
        tracing.probe(conductor.job, conductor.worker, 3)
        planning.plan_keyframe(conductor.job, 3)
        tracing.tiles(conductor.job, conductor.worker, 3)

    monkeypatch.setattr(scouting, "is_long", lambda _: True)
    monkeypatch.setattr(scouting, "would_lose", lambda *_: True)
    with before_each(Conductor, "work", key_first):
        _, job = render()
    assert [job.has_record("stock", f) for f in job.frames] == [True, True, False, True, True]
    assert job.has_record("finish", 3)


def test_a_chunk_without_tiles_leaves_none_in_the_time_left(render):
    left = []
    with before_each(Conductor, "write", lambda own, _: left.append(own.progress.left["tiles"])):
        render()
    assert left == [2, 2, 2, 0, 0]


def test_a_full_gpu_hands_the_job_to_the_cpu(render, plain, capsys):
    def refuse(own, *_):
        if own.device != "cpu":
            raise torch.OutOfMemoryError

    with before_each(filling, "fills", refuse):
        assert (render("cpu:0")[0] == plain).all()
    assert "filling on the CPU" in capsys.readouterr().out
