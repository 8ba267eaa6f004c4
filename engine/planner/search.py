"""Score a plan, and improve it by local moves. A plan here is [T, tiles] of levels."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from engine.networks.interval import fill_error, key_error
from engine.planner.forecast import Forecast

type Levels = NDArray[np.int64]
type Floats = NDArray[np.float64]

# An error of this size counts double, so that a small bad patch cannot hide in a good mean.
GLARING = 10**-2.9
GLINT_MISMATCH = 10  # A glint's error is at most this many times its mismatch with a key tile.

_fill_error = numba.njit(fill_error, fastmath=True)


class Costs(NamedTuple):
    """Seconds."""

    tracing: Floats  # [T, tiles, levels]
    call: float  # for each rectangle: syncing the scene, and moving the pixels
    denoise: float  # for a frame with reduced tiles
    exact_denoise: float  # for a frame with key tiles


class Problem(NamedTuple):
    forecast: Forecast
    costs: Costs
    samples: Floats  # [levels], in probes' worth
    floors: Floats  # [T, cells], the full render's error
    columns: int
    forced: NDArray[np.bool_]  # [T, tiles], those that must be key tiles
    # The cells, as frame * cells + cell, whose tracks cross tile n = frame * tiles + tile,
    # are watchers[starts[n] : starts[n + 1]].
    watchers: NDArray[np.int64]
    starts: NDArray[np.int64]


def pose(
    forecast: Forecast, costs: Costs, samples: Floats, columns: int, forced: NDArray[np.bool_]
) -> Problem:
    count, tiles, _ = costs.tracing.shape
    crossed = (forecast.lands + np.arange(count) * tiles).ravel()
    watchers = np.argsort(crossed, kind="stable") // count
    starts = np.concatenate([[0], np.bincount(crossed, minlength=count * tiles).cumsum()])
    noise, falloff, _ = np.moveaxis(forecast.own, -1, 0)
    floors = key_error(noise, falloff, samples[-1])
    return Problem(forecast, costs, samples, floors, columns, forced, watchers, starts)


@numba.njit(cache=True, fastmath=True, inline="always")
def _added_error(
    forecast: Forecast, samples: Floats, floor: float, plan: Levels, frame: int, cell: int
) -> float:
    key, count, lands = len(samples) - 1, len(plan), forecast.lands
    level = plan[frame, lands[frame, cell, frame]]
    if level == key:
        return 0.0
    before = after = 1e6
    previous = following = 0.0
    for other in range(frame - 1, -1, -1):
        found = plan[other, lands[frame, cell, other]]
        previous = samples[found] if other == frame - 1 else previous
        if found == key:
            before = forecast.mismatch[frame, cell, other]
            break
    for other in range(frame + 1, count):
        found = plan[other, lands[frame, cell, other]]
        following = samples[found] if other == frame + 1 else following
        if found == key:
            after = forecast.mismatch[frame, cell, other]
            break
    if samples[0] == 0:  # features only
        previous = following = 0.0
    own = forecast.own
    noise, falloff, pooling = own[frame, cell, 0], own[frame, cell, 1], own[frame, cell, 2]
    mine, most = samples[level], samples[key]
    error = _fill_error(
        noise, falloff, pooling, floor, mine, previous, following, most, before, after
    )
    # Where nothing moves, a key tile of another frame has the same rim.
    glint = min(forecast.glints[frame, cell], GLINT_MISMATCH * min(before, after))
    # Smoothly error - floor, or zero: a fill may match a key tile, but do not count on it.
    return float(error**3 / (error * error + error * floor + floor * floor) + glint)


@numba.njit(cache=True)
def cell_errors(problem: Problem, plan: Levels) -> Floats:  # [T, cells]
    errors = np.empty(problem.forecast.lands.shape[:2])
    for frame, cell in np.ndindex(errors.shape):
        floor = problem.floors[frame, cell]
        errors[frame, cell] = _added_error(
            problem.forecast, problem.samples, floor, plan, frame, cell
        )
    return errors


@numba.njit(cache=True)
def frame_seconds(costs: Costs, columns: int, plan: Levels, frame: int) -> float:
    seconds, highest = 0.0, 0
    for tile, level in enumerate(plan[frame]):
        if level:
            highest = max(highest, level)
            seconds += costs.tracing[frame, tile, level]
            # A rectangle starts where neither the tile to the left nor the one above continues.
            left = tile % columns > 0 and plan[frame, tile - 1] == level
            if not (left or (tile >= columns and plan[frame, tile - columns] == level)):
                seconds += costs.call
    if highest == costs.tracing.shape[2] - 1:
        return seconds + costs.exact_denoise
    return seconds + (costs.denoise if highest else 0.0)


@numba.njit(cache=True)
def _harm(error: float) -> float:
    return error * (1 + error / GLARING)


def totals(problem: Problem, plan: Levels) -> tuple[float, float]:
    """The plan's harm, summed over frames, and its seconds."""
    harm = (_harm.py_func(cell_errors(problem, plan)) * problem.forecast.area).sum()
    frames = range(len(plan))
    return harm, sum(frame_seconds(problem.costs, problem.columns, plan, f) for f in frames)


@numba.njit(cache=True)
def _propose(
    plan: Levels, trial: Levels, patterns: Levels, levels: int, move: int
) -> tuple[int, int, int, int]:
    """Write a move into `trial`. Return the ranges of frames and of tiles that it may touch."""
    count, tiles = plan.shape
    if move < tiles * len(patterns):  # one tile takes a pattern through the whole chunk
        tile, pattern = divmod(move, len(patterns))
        for frame in range(count):
            trial[frame, tile] = patterns[pattern, frame]
        return 0, count, tile, tile + 1
    # The rest change one tile of a frame, or all its tiles, which shares the cost of a visit.
    place, choice = divmod(move - tiles * len(patterns), levels + 1)
    frame, tile = divmod(place, tiles + 1)
    first, last = (0, tiles) if tile == 0 else (tile - 1, tile)
    later = min(frame + 1, count - 1)
    for tile in range(first, last):
        if choice < levels:
            trial[frame, tile] = choice
        else:
            trial[frame, tile], trial[later, tile] = plan[later, tile], plan[frame, tile]
    return frame, later + 1, first, last


@numba.njit(cache=True)
def improve(
    problem: Problem,
    start: Levels,
    patterns: Levels,  # [P, T]
    price: float,  # the harm that a second is worth
    spare_harm: float,  # how far the totals may rise above the start's
    spare_seconds: float,
) -> Levels:
    forecast, samples, costs = problem.forecast, problem.samples, problem.costs
    plan, trial = start.copy(), start.copy()
    (count, tiles), cells = plan.shape, len(forecast.area)
    errors = cell_errors(problem, plan).ravel()
    seen = np.zeros(count * cells, np.bool_)
    touched, new_errors = np.empty(count * cells, np.int64), np.empty(count * cells)
    # One sweep: more would gain under 3% and take three times as long.
    for move in range(tiles * len(patterns) + count * (tiles + 1) * (len(samples) + 1)):
        first, end, first_tile, end_tile = _propose(plan, trial, patterns, len(samples), move)
        harm, seconds, size = 0.0, 0.0, 0
        for frame in range(first, end):
            changed = False
            for tile in range(first_tile, end_tile):
                if problem.forced[frame, tile]:
                    trial[frame, tile] = plan[frame, tile]
                if trial[frame, tile] == plan[frame, tile]:
                    continue
                changed, n = True, frame * tiles + tile
                # Only a key tile is felt beyond the next frame.
                keyed = max(trial[frame, tile], plan[frame, tile]) == len(samples) - 1
                reach = count if keyed else 1
                low, high = (frame - reach) * cells, (frame + reach + 1) * cells
                for slot in range(problem.starts[n], problem.starts[n + 1]):
                    watcher = problem.watchers[slot]
                    if low <= watcher < high and not seen[watcher]:
                        seen[watcher], touched[size] = True, watcher
                        size += 1
            if changed:
                seconds += frame_seconds(costs, problem.columns, trial, frame)
                seconds -= frame_seconds(costs, problem.columns, plan, frame)
        for i in range(size):
            frame, cell = divmod(touched[i], cells)
            floor = problem.floors[frame, cell]
            new_errors[i] = _added_error(forecast, samples, floor, trial, frame, cell)
            harm += forecast.area[cell] * (_harm(new_errors[i]) - _harm(errors[touched[i]]))
            seen[touched[i]] = False
        better = harm + price * seconds < -1e-6 * price
        keep = better and harm <= spare_harm and seconds <= spare_seconds
        if keep:
            spare_harm, spare_seconds = spare_harm - harm, spare_seconds - seconds
            for i in range(size):
                errors[touched[i]] = new_errors[i]
        source, copy = (trial, plan) if keep else (plan, trial)
        for frame in range(first, end):
            for tile in range(first_tile, end_tile):
                copy[frame, tile] = source[frame, tile]
    return plan
