"""Test the forecast on the tiles as they arrive: each shows what the fill would have got wrong."""

import numpy as np

from engine.networks.colour import displayed
from engine.networks.interval import CELL, key_error
from engine.planner.hazards import cell_means, error_gain
from engine.planner.search import Levels, Problem, cell_errors
from engine.reel import Reel
from engine.stages.filling import fill_frames
from engine.tiles import Grid

CHECKED_FRAMES = 3  # of a chunk
LEAST_WORTH = 4  # probes' worth, for a tile to be a test of the fill
TOLERANCE = 1.6  # The plan aims 1 dB above the quality, and the promise allows 1 dB below.


def expectations(problem: Problem, plan: Levels, shares_first: bool) -> dict[int, list[float]]:
    """For a few frames: how far each cell should be from the fill that is made without its tiles.

    Zero where the cell's tile is no test.
    """
    worth = problem.samples[plan[:, problem.forecast.lands[0, :, 0]]]  # [T, cells]
    tested = (worth >= min(LEAST_WORTH, problem.samples[-1])) * problem.forecast.area
    # Key tiles are the better tests.
    merit = (tested * worth * problem.floors).sum(1)
    merit[0] *= not shares_first
    found = {}
    for part in np.array_split(np.arange(len(plan)), min(CHECKED_FRAMES, len(plan))):
        if merit[index := int(part[merit[part].argmax()])]:
            without = plan.copy()
            without[index] = 0
            noise, falloff, _ = problem.forecast.own[index].T
            errors = cell_errors(problem, without)[index] + problem.floors[index]
            found[index] = (
                tested[index] * (errors + key_error(noise, falloff, worth[index]))
            ).tolist()
    return found


def excess(reel: Reel) -> float | None:
    """How many times as large as forecast the added error is, if that misses the quality."""
    job, chunk = reel.job, reel.chunk
    plans = {frame: job.record("plan", frame) for frame in chunk.own_frames}
    checks = {f: np.array(plan["expected"]) for f, plan in plans.items() if plan["expected"]}
    if not checks:
        return None
    frames = reel.frames()
    area, measured, keyed = Grid(job.grid.width, job.grid.height, CELL).areas(), 0.0, 0.0
    for frame, expected in checks.items():
        index, without = chunk.frames.index(frame), frames.copy()
        without[index] = reel.frame(index, with_tiles=False).to(reel.device)
        (filled,) = fill_frames(reel, without, [index])
        gap = displayed(filled.to(reel.device)) - displayed(frames[index].colour)
        errors = cell_means(gap[: 4 if job.layer.catcher else 3].square()) * error_gain(
            without[index], job.shot.graded, job.layer.catcher
        )
        measured += (errors.flatten().cpu().numpy() * area)[expected > 0].sum()
        keys = cell_means(frames[index].key.float())
        keyed += expected @ keys.flatten().cpu().numpy()
    total = sum(expected.sum() for expected in checks.values())
    # On a key tile, an excess is mostly added error, which is the smaller part of what is measured.
    gain = (measured / total) ** (1 + keyed / total)
    return float(gain) if gain > TOLERANCE * plans[chunk.frames[-1]]["headroom"] else None
