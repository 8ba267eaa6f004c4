"""The plan stage: measure what a chunk's tiles cost, and choose them."""

import math
import time
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np
from numpy.typing import NDArray

from engine.blender import Worker
from engine.chunks import Chunk
from engine.job import Job
from engine.planner.choose import Goal, Scored, choose_adaptive, choose_fixed, score, take_bargains
from engine.planner.search import Costs, Floats, Levels, Problem, cell_errors, frame_seconds, pose
from engine.reel import Reel
from engine.settings import QUALITIES
from engine.stages.checking import expectations
from engine.stages.costing import first_trials, measure_costs, rehearse, stock_denoising
from engine.stages.tracing import traced_samples

# Forecasts are uncertain, so aim this far above the quality, in dB.
MARGIN_DB = 1.0
# A retake keeps the earlier plan unless that does this many times the harm.
RETAKE_SLACK = 1.25
BUDGET_SLACK = 0.05  # the share by which a budget may be passed without a word


@dataclass(frozen=True)
class Account:
    """Where a budget stands as a chunk's planning begins."""

    full_s: float  # the full render of the earlier chunks, estimated
    spent_s: float


def tile_errors_db(problem: Problem, plan: Levels) -> list[list[float | None]]:
    """Each tile's predicted added error, in dB below peak. A key tile has none."""
    area, (_, tiles) = problem.forecast.area, plan.shape
    homes = problem.forecast.lands[0, :, 0]
    covered = np.bincount(homes, area, tiles)
    return [
        [
            round(-10 * math.log10(error / size), 2) if error else None
            for error, size in zip(np.bincount(homes, errors * area, tiles), covered, strict=True)
        ]
        for errors in cell_errors(problem, plan)
    ]


def quality_goal(job: Job, frames: int) -> Goal:
    return Goal(harm=frames * 10 ** (-(QUALITIES[job.settings.quality] + MARGIN_DB) / 10))


def forced_tiles(job: Job, chunk: Chunk, probed: list[int]) -> NDArray[np.bool_]:  # [T, tiles]
    """`probed` has, for each frame, the one whose probe speaks for it."""
    forced = np.zeros((len(chunk.frames), len(job.grid.areas())), bool)
    for index, frame in enumerate(chunk.frames):
        forced[index] = frame in job.shot.full_frames
        forced[index, job.record("probe", probed[index]).get("forced", [])] = True
    forced[0] |= chunk.shares_first or job.settings.features_only
    forced[-1] |= chunk.shares_last or job.settings.features_only
    return forced


def pose_chunk(
    reel: Reel,
    costs: Costs,
    spread: bool,
    gain: float | None = None,  # on the forecast's errors
) -> Problem:
    job, chunk = reel.job, reel.chunk
    expected = reel.forecast.scaled(gain) if gain else reel.forecast
    samples = np.array(job.worths(spread)) / job.levels[0]
    if job.settings.features_only:
        samples[0] = 0
    forced = forced_tiles(job, chunk, chunk.frames)
    return pose(expected, costs, samples, job.grid.shape[1], forced)


def key_seconds(job: Job, chunk: Chunk, costs: Costs) -> Floats:  # [T]
    """What each frame takes in the full render, but for writing it."""
    riders_s = median(job.record("probe", frame)["riders_s"] for frame in chunk.frames)
    denoise_s = (costs.exact_denoise - riders_s) * stock_denoising(job, chunk.frames[0])
    return np.asarray(costs.tracing[..., -1].sum(1) + costs.call + denoise_s)


def with_bargains(job: Job, probed: list[int], problem: Problem, chosen: Scored) -> Scored:
    if job.settings.budget is not None or job.settings.quality == "draft":
        return chosen
    probes_s = sum(job.record("probe", frame)["seconds"] for frame in probed)
    return take_bargains(problem, chosen, probes_s)


def is_planned(job: Job, chunk: Chunk) -> bool:
    span = [chunk.frames[0], chunk.frames[-1]]
    return all(job.own_record("plan", frame).get("chunk") == span for frame in chunk.own_frames)


def plan_keyframe(job: Job, frame: int) -> None:
    """For a frame that two chunks share, before either has its plan."""
    keys, plan = [job.layer.samples] * len(job.grid.areas()), job.own_record("plan", frame)
    if not plan or (plan["samples"] != keys and not job.written(frame)):
        job.note("plan", frame, samples=keys)


def like_earlier(job: Job, chunk: Chunk, problem: Problem, chosen: Scored) -> Scored:
    """The plan for a retake. With the earlier one, what did not change comes out as it was."""
    earlier = [job.record("plan", frame).get("samples", []) for frame in chunk.frames]
    if not all(earlier):
        return chosen
    keys = problem.forced * (len(job.levels) - 1)
    kept = score(problem, np.maximum(np.searchsorted(job.levels, earlier), keys))
    if kept.harm <= RETAKE_SLACK * chosen.harm:
        return kept
    return score(problem, np.maximum(kept.plan, chosen.plan))


def plan(reel: Reel, worker: Worker, account: Account, gain: float | None = None) -> None:
    """With a gain, add to a plan whose errors turned out that many times as large."""
    job, chunk = reel.job, reel.chunk
    started, settings, levels = time.perf_counter(), job.settings, job.levels
    # Before the pilots, because finishing makes Cycles drop the scene.
    fill_s, finish_s = rehearse(reel, worker) if settings.budget else (0, 0)
    (costs, exact_denoise), count = measure_costs(job, chunk, worker), len(chunk.frames)
    earlier = job.record("plan", chunk.frames[-1]) if gain else {}
    trials = earlier["trials"] if gain else first_trials(job, worker, chunk.frames[0])
    key_s = key_seconds(job, chunk, costs)
    had = np.searchsorted(levels, [traced_samples(job, frame) for frame in chunk.frames])
    paid = np.take_along_axis(costs.tracing, had[..., None], 2)
    # A key tile starts afresh, and a reduced one adds to what there is.
    costs.tracing[..., :-1] = (costs.tracing[..., :-1] - paid).clip(0)
    costs.tracing[had == len(levels) - 1] = 0
    problem = pose_chunk(reel, costs, bool(trials), gain)
    goal = quality_goal(job, count)
    if settings.budget is not None:
        own = len(chunk.own_frames)
        full_s = account.full_s + own * (fmean(key_s[chunk.shares_first :]) + finish_s)
        spent_s = account.spent_s + time.perf_counter() - started + own * (fill_s + finish_s)
        goal = Goal(seconds=settings.budget * full_s - spent_s)
    searching = time.perf_counter()
    if settings.method != "adaptive":
        chosen = choose_fixed(problem, goal, to_ends=settings.method == "fixed")
    else:
        chosen = choose_adaptive(problem, goal, time.perf_counter)
        chosen = chosen if gain else with_bargains(job, chunk.frames, problem, chosen)

    # A budget that the search itself used up is overspent too.
    late = chosen.seconds + time.perf_counter() - searching - goal.seconds
    over_budget = settings.budget is not None and late > BUDGET_SLACK * settings.budget * full_s
    if job.retake and not gain:
        chosen = like_earlier(job, chunk, problem, chosen)
    chosen = score(problem, np.maximum(chosen.plan, had))
    errors = tile_errors_db(problem, chosen.plan)
    checks = {}
    if settings.method == "adaptive" and not (gain or settings.budget or settings.features_only):
        checks = expectations(problem, chosen.plan, chunk.shares_first)
    seconds = (time.perf_counter() - started) / len(chunk.own_frames)
    for index in range(chunk.shares_first, count):
        frame = chunk.frames[index]
        if not job.has_pixels("tiles", frame):
            job.forget("tiles", frame)  # an earlier take's
        job.note(
            "plan",
            frame,
            seconds=seconds + earlier.get("seconds", 0),
            chunk=[chunk.frames[0], chunk.frames[-1]],
            samples=[levels[level] for level in chosen.plan[index]],
            predicted_error_db=errors[index],
            planned_s=frame_seconds(costs, problem.columns, chosen.plan, index),
            key_s=key_s[index],
            trials=trials,
            exact_denoise=exact_denoise,
            expected=checks.get(index),
            headroom=min(goal.harm / (chosen.harm + 1e-12), 1e6),
            over_budget=bool(over_budget),
        )
