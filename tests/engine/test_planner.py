import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.planner.choose import Goal, choose_adaptive, choose_fixed, take_bargains
from engine.planner.forecast import Forecast
from engine.planner.search import Costs, cell_errors, pose, totals

FRAMES, TILES, KEY = 12, 4, 2
SAMPLES = np.array([1.0, 5.0, 32.0])


def problem(change, drift=0, forced=(), call=0.0):
    """A row of tiles, each one cell. `change` is each one's mismatch for a frame of distance."""
    distance = np.arange(FRAMES) - np.arange(FRAMES)[:, None]  # [from, to]
    forecast = Forecast(
        own=np.tile(np.float32([1e-4, 0.6, 0]), (FRAMES, TILES, 1)),
        mismatch=np.float32(np.abs(distance)[:, None] * np.array(change)[:, None]),
        lands=np.int32((np.arange(TILES)[:, None] + drift * distance[:, None]) % TILES),
        area=np.full(TILES, 1 / TILES),
        glints=np.zeros((FRAMES, TILES), np.float32),
    )
    tracing = np.tile(np.array([0, 4, 32]) / 32 / TILES, (FRAMES, TILES, 1))
    costs = Costs(tracing, call, 0.0, 0.0)
    return pose(
        forecast, costs, SAMPLES, TILES, np.isin(range(FRAMES), forced)[:, None].repeat(TILES, 1)
    )


def test_still_tiles_get_a_key_and_changing_tiles_get_samples_everywhere():
    plan = choose_adaptive(problem([0, 0, 1, 1]), Goal(seconds=1.5)).plan
    assert set((plan[:, :2] == KEY).sum(0)) <= {1, 2}
    assert (plan[:, :2] != 1).all()
    assert (plan[:, 2:] == 1).all()


def test_a_key_tile_serves_where_the_motion_leads():
    moving = problem([0] * TILES, drift=1)
    plan = np.zeros((FRAMES, TILES), int)
    plan[0, 0] = KEY
    assert cell_errors(moving, plan).argmin(1).tolist() == [f % TILES for f in range(FRAMES)]


def test_a_dear_visit_gathers_tiles_on_few_frames():
    cheap, dear = (
        choose_adaptive(problem([0, 0, 1, 1], call=call), Goal(seconds=3)).plan
        for call in (0.0, 0.5)
    )
    assert dear.any(1).sum() <= 3 < cheap.any(1).sum()


@settings(max_examples=10)
@given(st.lists(st.floats(0, 1e-4), min_size=TILES, max_size=TILES), st.floats(2.1, 9))
def test_a_budget_is_kept_and_spent_and_beats_the_fixed_interval(change, seconds):
    posed, goal = problem(change, forced=[0, FRAMES - 1]), Goal(seconds=seconds)
    adaptive, fixed = choose_adaptive(posed, goal), choose_fixed(posed, goal)
    assert 0.85 * seconds < totals(posed, adaptive.plan)[1] <= seconds
    assert (adaptive.plan[[0, -1]] == KEY).all()
    assert adaptive.harm <= fixed.harm * (1 + 1e-9)


def test_the_search_pays_for_its_own_time():
    readings = iter([10.0])
    chosen = choose_adaptive(problem([1e-5] * TILES), Goal(seconds=5), lambda: next(readings, 12))
    assert 2.5 < chosen.seconds <= 3


@pytest.mark.parametrize("choose", [choose_adaptive, choose_fixed])
def test_a_higher_quality_is_met_and_costs_more(choose):
    posed, harms = problem([1e-6, 1e-5, 1e-4, 1e-3]), [FRAMES * e for e in (5e-5, 1e-5, 1e-9)]
    chosen = [choose(posed, Goal(harm=harm)) for harm in harms]
    assert all(totals(posed, c.plan)[0] <= harm for c, harm in zip(chosen, harms, strict=True))
    assert chosen[0].seconds < chosen[1].seconds < chosen[2].seconds
    assert (chosen[2].plan == KEY).all()


@pytest.mark.parametrize("change, keys", [(0, TILES), (1, 0)])
def test_key_tiles_beyond_the_quality_are_taken_only_where_they_pay(change, keys):
    posed = problem([change] * TILES)
    enough = choose_adaptive(posed, Goal(harm=1))
    assert not enough.plan.any()
    assert (take_bargains(posed, enough, spent_s=0.5).plan == KEY).sum() == keys


def test_bargains_do_not_make_a_chunk_slower_than_the_full_render():
    posed, probes_s = problem([0] * TILES), 0.95 * FRAMES
    chosen = take_bargains(posed, choose_adaptive(posed, Goal(harm=1)), probes_s)
    assert probes_s + chosen.seconds <= FRAMES


def test_fixed_keyframes_are_whole_and_evenly_spaced():
    plan = choose_fixed(problem([1e-5] * TILES), Goal(seconds=4.5)).plan
    assert np.flatnonzero(plan.any(1)).tolist() == [0, 4, 7, 11]
    assert (plan[[0, 4, 7, 11]] == KEY).all()


def test_only_key_tiles_mend_a_glint_and_one_is_enough_if_it_stands_still():
    posed = problem([0, 1e-3, 0, 0])
    posed.forecast.glints[:, :2] = 1e-2
    keys = choose_adaptive(posed, Goal(harm=FRAMES * 1e-4)).plan == KEY
    assert 1 <= keys[:, 0].sum() <= 2
    assert keys[:, 1].all()
