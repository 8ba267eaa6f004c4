"""The plan stage: measure what a chunk's tiles cost, and choose them."""

import math
import time
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np
import torch
from torch.nn.functional import interpolate

from engine.blender import Worker
from engine.exr import write_passes
from engine.fill.filler import fill
from engine.job import Chunk, Job
from engine.networks.weights import load_interval
from engine.planner.choose import Goal, choose_adaptive, choose_fixed
from engine.planner.forecast import forecast
from engine.planner.search import Costs, Levels, Problem, cell_errors, frame_seconds, pose
from engine.render import trace
from engine.settings import QUALITIES
from engine.stages.filling import as_frame, interpolator, setting
from engine.stages.tracing import read_frame

PILOT_PIXELS = 2500  # enough to time, and to tell one tile's cost from another's
# The guides' prefilter makes denoising this many times slower.
EXACT_DENOISE = 4.5
# Forecasts are uncertain, so aim this far above the quality, in dB.
MARGIN_DB = 1.0


@dataclass(frozen=True)
class Account:
    """Where a budget stands as a chunk's planning begins."""

    full_s: float  # the full render of the earlier chunks, estimated
    spent_s: float


def key_cost_ratios(job: Job, chunk: Chunk, worker: Worker) -> np.ndarray:  # [tiles]
    """A key tile's time over its probe's. Adaptive sampling makes this differ from tile to tile."""
    grid = job.grid
    # A larger frame can spare a larger pilot; each costs at most a sixteenth of a frame.
    shrink = min(max(round(math.sqrt(grid.width * grid.height / PILOT_PIXELS)), 4), 12)
    shrink = max(min(shrink, grid.width // 4, grid.height // 4), 1)
    frames = sorted({chunk.frames[len(chunk.frames) * quarter // 4] for quarter in (1, 3)})
    key_s, probe_s = np.zeros((2, len(grid.areas())))
    for frame in frames:
        pilot = trace(worker, frame, None, shrink=shrink)
        size = grid.height, grid.width
        effort = interpolate(torch.from_numpy(pilot.effort)[None, None], size)[0, 0].numpy()
        key_s += grid.sums(effort) * pilot.tracing_s
        probe_s += job.record("probe", frame)["tile_s"]
    # The offset keeps a ratio of two times near zero from meaning anything.
    offset = grid.areas() * 0.002
    ratio: np.ndarray = (key_s + offset * job.levels[-1] / job.levels[0]) / (probe_s + offset)
    return ratio


def measure_costs(job: Job, chunk: Chunk, worker: Worker) -> Costs:
    probes = [job.record("probe", frame) for frame in chunk.frames]
    more = np.array(job.levels) / job.levels[0] - 1
    factors = np.tile(more, (len(job.grid.areas()), 1))
    factors[:, -1] = key_cost_ratios(job, chunk, worker)
    # Medians, because the first probe also loads the scene.
    denoise = median(probe["denoise_s"] for probe in probes)
    return Costs(
        tracing=np.array([probe["tile_s"] for probe in probes])[..., None] * factors,
        call=median(probe["call_s"] for probe in probes),
        denoise=denoise,
        exact_denoise=denoise * EXACT_DENOISE,
    )


def rehearse(job: Job, chunk: Chunk, worker: Worker, device: str) -> tuple[float, float]:
    """The seconds that filling a frame takes, and finishing one."""
    frame, path = chunk.frames[0], worker.exchange / "rehearsal.exr"
    fills, finishes = [], []
    for _ in range(2):  # The first of each loads code.
        started = time.perf_counter()
        passes = read_frame(job, frame, with_tiles=False)
        probe = as_frame(job, passes, device)
        fill(interpolator(device), [probe] * 9, 4, setting(job)).cpu()
        carried = {name: passes.get(name, passes["Denoised"]) for name in job.shot.passes}
        write_passes(path, carried | {"Combined": passes["Denoised"]}, *job.shot.view_layers)
        fills.append(time.perf_counter() - started)
        started = time.perf_counter()
        worker.call("finish", frames=[frame], step=1, paths=[str(path)], rehearsal=True)
        finishes.append(time.perf_counter() - started)
    return fills[-1], finishes[-1]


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


def plan(job: Job, chunk: Chunk, worker: Worker, device: str, account: Account) -> None:
    started, settings, levels = time.perf_counter(), job.settings, job.levels
    costs, count = measure_costs(job, chunk, worker), len(chunk.frames)
    probes = (as_frame(job, read_frame(job, frame, False), device) for frame in chunk.frames)
    expected = forecast(load_interval().to(device), probes, setting(job), job.grid)
    samples = np.array(levels) / levels[0]
    forced = np.zeros(count, bool)
    forced[0] |= chunk.shares_first or settings.features_only
    forced[-1] |= chunk.shares_last or settings.features_only
    if settings.features_only:
        samples[0] = 0
    if chunk.shares_first:
        costs.tracing[0] = 0
    problem = pose(expected, costs, samples, job.grid.shape[1], forced)

    denoise_s = costs.exact_denoise if job.shot.denoises else 0
    key_s = costs.tracing[..., -1].sum(1) + costs.call + denoise_s
    goal = Goal(harm=count * 10 ** (-(QUALITIES[settings.quality] + MARGIN_DB) / 10))
    if settings.budget is not None:
        fill_s, finish_s = rehearse(job, chunk, worker, device)
        own = len(chunk.own_frames)
        full_s = account.full_s + own * (fmean(key_s[chunk.shares_first :]) + finish_s)
        spent_s = account.spent_s + time.perf_counter() - started + own * (fill_s + finish_s)
        goal = Goal(seconds=settings.budget * full_s - spent_s)
    chosen = (choose_fixed if settings.method == "fixed" else choose_adaptive)(problem, goal)

    errors = tile_errors_db(problem, chosen.plan)
    seconds = (time.perf_counter() - started) / len(chunk.own_frames)
    # The last frame's record marks the chunk as planned.
    for index in range(chunk.shares_first, count):
        job.note(
            "plan",
            chunk.frames[index],
            seconds=seconds,
            samples=[levels[level] for level in chosen.plan[index]],
            predicted_error_db=errors[index],
            planned_s=frame_seconds(costs, problem.columns, chosen.plan, index),
            key_s=key_s[index],
            over_budget=not goal.met(chosen),
        )
