import json
from dataclasses import asdict, fields, replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_addon.messages import InbetweenError, Layer, Request, Shot
from engine.chunks import LONGEST_CHUNK, Chunk, split
from engine.claims import claim
from engine.report.build import written_frames
from engine.resuming import open_job
from engine.settings import QUALITIES, Settings

BLANK = Shot(**dict.fromkeys((field.name for field in fields(Shot)), ()))
SHOT = replace(BLANK, width=64, height=64, step=1, frames=[1], cameras=["A"], outputs=["1.png"])
SHOT = replace(SHOT, overwrite=True, layers=[Layer("Main", 64, True, [])])
REQUEST = Request(__file__)


@given(st.integers(1, 200), st.sets(st.integers(0, 200), max_size=3), st.integers(0, 200))
def test_chunks_own_each_frame_once_and_span_no_cut_or_gap(count, gaps, cut):
    frames = [frame for frame in range(count) if frame not in gaps]
    cameras = ["A" if frame < cut else "B" for frame in frames]
    chunks = split(replace(SHOT, frames=frames, cameras=cameras), frames)
    assert [frame for chunk in chunks for frame in chunk.own_frames] == frames
    for chunk in chunks:
        first, last = chunk.frames[0], chunk.frames[-1]
        assert len(chunk.frames) == last - first + 1 <= LONGEST_CHUNK
        assert (first < cut) == (last < cut)
    for before, after in pairwise(chunks):
        assert before.shares_last == after.shares_first == (before.frames[-1] == after.frames[0])


@given(st.integers(16, 2**20), st.sampled_from(list(QUALITIES)), st.none() | st.floats(1e-6, 1))
def test_levels_rise_to_the_key_samples(samples, quality, budget):
    levels = Settings(quality, budget).levels(samples)
    assert levels == sorted(set(levels))
    assert levels[0] <= samples / 4
    assert levels[-1] == samples


@pytest.mark.parametrize("name", ["pixels/mine.exr", "job.json"])
def test_a_folder_of_other_files_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(InbetweenError, match="other files"):
        open_job(tmp_path, REQUEST, Settings(), SHOT).__enter__()
    assert set(tmp_path.rglob("*")) == before


def test_two_runs_cannot_share_a_job(tmp_path):
    with (
        open_job(tmp_path, REQUEST, Settings(), SHOT),
        pytest.raises(InbetweenError, match="using"),
    ):
        open_job(tmp_path, REQUEST, Settings(), SHOT).__enter__()


@pytest.mark.parametrize("changed", [False, True])
def test_a_changed_texture_reuses_nothing(tmp_path, changed):
    texture = tmp_path / "wood.png"
    texture.write_text("oak")
    arguments = tmp_path / "job", REQUEST, Settings(), replace(SHOT, dependencies=[str(texture)])
    with pytest.raises(KeyboardInterrupt), open_job(*arguments) as job:
        job.note("probe", 1, seconds=1)
        raise KeyboardInterrupt
    if changed:
        texture.write_text("beech")
    with open_job(*arguments) as job:
        assert job.has_record("probe", 1) != changed


@given(st.integers(1, 9), st.booleans(), st.booleans(), st.sets(st.integers(0, 8)))
def test_a_chunks_parts_own_its_usable_frames(count, first, last, usable):
    chunk = Chunk(list(range(count)), first, last)
    parts = list(chunk.parts(usable.__contains__))
    assert [f for part in parts for f in part.own_frames] == sorted(usable & {*chunk.own_frames})
    assert all(part.frames == list(range(part.frames[0], part.frames[-1] + 1)) for part in parts)


def test_beginning_anew_deletes_only_the_jobs_own_files(tmp_path):
    with open_job(tmp_path, REQUEST, Settings(), SHOT) as job:
        job.note("probe", 1, b"pixels")
    mine = [tmp_path / "pixels/0001.exr", tmp_path / "records/notes.txt", tmp_path / "take.png"]
    for path in mine:
        path.write_text("mine")
    with open_job(tmp_path, REQUEST, Settings(), SHOT) as job:
        assert not job.has_record("probe", 1)
        assert not job.pixels("probe", 1).exists()
    assert all(path.exists() for path in mine)


def test_a_frame_stays_written_when_its_record_is_cut_short(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_job(tmp_path, REQUEST, Settings(), SHOT) as job:
        job.note("probe", 1, seconds=1)
        job.note("finish", 1, seconds=1)
        raise KeyboardInterrupt
    (tmp_path / "records/finish.1.json").write_text("")
    with open_job(tmp_path, REQUEST, Settings(), SHOT) as job:
        assert job.written(1)


@pytest.mark.parametrize("change", [{"retake": [1]}, {"repair": 1}])
def test_a_retake_leaves_an_unfinished_job_to_be_resumed(tmp_path, change):
    shot = replace(SHOT, frames=[1, 2], cameras=["A"] * 2, outputs=["1.png", "2.png"])
    with pytest.raises(KeyboardInterrupt), open_job(tmp_path, REQUEST, Settings(), shot) as job:
        job.note("finish", 1)
        raise KeyboardInterrupt
    with pytest.raises(InbetweenError, match="unfinished"):
        open_job(tmp_path, replace(REQUEST, **change), Settings(), shot).__enter__()
    with open_job(tmp_path, REQUEST, Settings(), shot) as job:
        assert job.written(1)


def test_a_repair_spares_frames_that_the_job_did_not_fill(tmp_path):
    shot = replace(SHOT, frames=[1, 2, 3, 4], cameras=["A"] * 4, outputs=list("abcd"))
    with open_job(tmp_path, REQUEST, Settings(), shot) as job:
        for stage, frame in ("stock", 2), ("finish", 3), ("finish", 4):
            job.note(stage, frame)
    with open_job(tmp_path, replace(REQUEST, repair=3), Settings(), shot) as job:
        assert job.retake == {3, 4}


def test_a_repair_needs_a_job(tmp_path):
    with pytest.raises(InbetweenError, match="finds no job"):
        open_job(tmp_path, replace(REQUEST, repair=1), Settings(), SHOT).__enter__()


def test_a_run_with_nothing_to_do_keeps_the_report(tmp_path):
    output = tmp_path / "1.png"
    shot = replace(SHOT, overwrite=False, outputs=[str(output)])
    with open_job(tmp_path / "job", REQUEST, Settings(), shot) as job:
        assert claim(job, 1, output)
        output.write_text("pixels")
        job.note("finish", 1)
    with open_job(tmp_path / "job", REQUEST, Settings(), shot) as job:
        assert written_frames(job) == [1]


def test_a_retake_opens_a_job_of_format_1(tmp_path):
    shot = json.loads("""{
        "blender": "5.3.0", "scene": "Scene", "view_layers": ["Main"], "width": 64, "height": 64,
        "samples": 64, "seed": 0, "exposure": 1, "frames": [1, 2], "step": 1, "cameras": ["A", "A"],
        "outputs": ["1.png", "2.png"], "is_video": false, "overwrite": true, "fixed_camera": true,
        "denoises": true, "has_denoiser": true, "passes": [], "dependencies": [],
        "stock_reason": null
    }""")
    header = {"inbetween_job": 1, "fingerprint": "old", "finished": True, "frames": [1, 2]}
    header |= {"request": {}, "settings": asdict(Settings()), "shot": shot}
    (tmp_path / "job.json").write_text(json.dumps(header))
    (tmp_path / "records").mkdir()
    (tmp_path / "records/finish.2.json").write_text('{"seconds": 3}')
    with open_job(tmp_path, replace(REQUEST, retake=[1]), Settings(), SHOT) as job:
        assert job.full_seconds(2) == 3
