"""Estimate what is gained with a GPU's costs, by planning the benchmark's shots again at those."""

from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from blender_addon.messages import Request
from engine.blender import Worker, find_blender
from engine.chunks import split
from engine.job import Job
from engine.planner.choose import choose_adaptive, take_bargains
from engine.planner.search import Costs, Levels, Problem, totals
from engine.reel import Reel
from engine.resuming import open_job
from engine.settings import Settings
from engine.stages import costing, planning, tracing
from engine.stages.costing import EXACT_DENOISE, GPU_PACE
from engine.stages.scouting import FILL_COST
from shots.bench.catalogue import BUILT_IN
from shots.bench.renders import Renders
from shots.bench.speed.jobs import Opener, Rows

# Seconds a frame.
SAMPLING = 2, 8, 32, 128, 512  # in the full render
VISITS = 0.3, 3.0
DENOISINGS = 0.5, 5.0  # of ours, without the prefilter; the rest of our work goes with the CPU too


def frame_times(
    job: Job, problem: Problem, probe_share: float, visit_s: float, quick_s: float
) -> list[list[float]]:
    """For each of SAMPLING: seconds a frame for stock, our new plan and the CPU's plan."""
    costs, count, exact_s = problem.costs, len(problem.forced), quick_s * EXACT_DENOISE

    def plan(posed: Problem, probe_s: float) -> Levels:
        chosen = choose_adaptive(posed, planning.quality_goal(job, count))
        return take_bargains(posed, chosen, probe_s * count).plan

    unaware, found = plan(problem, job.record("probe", job.frames[1])["seconds"]), []
    for sampling_s in SAMPLING:
        tiles = costs.tracing * sampling_s * count / costs.tracing[..., -1].sum()
        replayed = problem._replace(costs=Costs(tiles, visit_s, quick_s, exact_s))
        probe_s = visit_s + sampling_s * probe_share + quick_s
        ours = (totals(replayed, each)[1] / count for each in (plan(replayed, probe_s), unaware))
        stock_s = visit_s + sampling_s + exact_s / GPU_PACE
        found.append([stock_s, *(probe_s + tiles_s + FILL_COST * quick_s for tiles_s in ours)])
    return found


def replay(renders: Renders, folder: Path) -> dict[str, Any]:
    """The shot's first chunk, with real probes and pilots."""
    request = Request(str(renders.entry.blend))
    with (
        Worker(find_blender(None)) as worker,
        open_job(folder / "job", request, Settings(), worker.open(request)) as job,
    ):
        chunk = split(job.shot, job.frames)[0]
        for frame in chunk.frames:
            tracing.probe(job, worker, frame)
        costs, _ = costing.measure_costs(job, chunk, worker)
        spread = bool(costing.first_trials(job, worker, chunk.frames[0]))
        problem = planning.pose_chunk(Reel(job, chunk, "cpu"), costs, spread)
        job.drop_pixels(chunk.frames, ("probe",))
    probes_s = sum(sum(job.record("probe", frame)["tile_s"]) for frame in chunk.frames)
    share = probes_s / costs.tracing[..., -1].sum()
    return {
        "times": [frame_times(job, problem, share, *case) for case in product(VISITS, DENOISINGS)]
    }


def break_even(stock_s: np.ndarray, ours_s: np.ndarray) -> float:
    """Stock's time at which it equals ours. Beyond the times that were tried, the nearest."""
    lead = np.maximum.accumulate(stock_s - ours_s)
    return float(np.interp(0, lead, stock_s))


def gpu_costs(shot: Opener) -> Rows:
    records = (
        renders.current("replay", partial(replay, renders)) for renders in map(shot, BUILT_IN)
    )
    times = np.array([record["times"] for record in records])  # [shots, cases, sampling, 3]
    rows = [["A visit", "A denoising", "No gain below", "On the worst shot"]]
    rows[0] += ["Speed-up at 60 s", "With the CPU's plan"]
    for case, (visit_s, quick_s) in enumerate(product(VISITS, DENOISINGS)):
        stock, aware, unaware = np.moveaxis(times[:, case], -1, 0)
        evens = list(map(break_even, stock, aware, strict=True))
        gains = (
            geometric_mean(60 / np.interp(60, *both) for both in zip(stock, ours, strict=True))
            for ours in (aware, unaware)
        )
        seconds = (
            f"{visit_s:g}",
            f"{quick_s:g}",
            f"{geometric_mean(evens):.1f}",
            f"{max(evens):.1f}",
        )
        rows.append([*(f"{s} s" for s in seconds), *(f"{gain:.1f}x" for gain in gains)])
    return rows
