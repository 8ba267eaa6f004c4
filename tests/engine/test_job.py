from dataclasses import fields, replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_addon.messages import InbetweenError, Request, Shot
from engine.job import LONGEST_CHUNK, open_job, split
from engine.settings import QUALITIES, Settings

BLANK = Shot(**dict.fromkeys((field.name for field in fields(Shot)), ()))
SHOT = replace(BLANK, width=64, height=64, step=1, frames=[1], cameras=["A"], outputs=["1.png"])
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
