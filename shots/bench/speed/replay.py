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
from engine.planner.search import Costs, Problem, totals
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
SAMPLING = 2, 8, 32, 128  # in the full render
VISITS = 0.3, 3.0
DENOISINGS = 0.5, 5.0  # of ours, without the prefilter; the rest of our work goes with the CPU too


def frame_times(
    job: Job, problem: Problem, probe_share: float, visit_s: float, quick_s: float
) -> list[list[float]]:
    """For each of SAMPLING, seconds a frame: stock's, ours, and two plans' that just suffice.

    Of those, the first is made for these costs, and the second for the CPU's.
    """
    costs, count, exact_s = problem.costs, len(problem.forced), quick_s * EXACT_DENOISE
    goal = planning.quality_goal(job, count)
    unaware, found = choose_adaptive(problem, goal).plan, []
    for sampling_s in SAMPLING:
        tiles = costs.tracing * sampling_s * count / costs.tracing[..., -1].sum()
        replayed = problem._replace(costs=Costs(tiles, visit_s, quick_s, exact_s))
        probe_s, aware = (
            visit_s + sampling_s * probe_share + quick_s,
            choose_adaptive(replayed, goal),
        )
        chosen = take_bargains(replayed, aware, probe_s * count)
        plans_s = chosen.seconds, aware.seconds, totals(replayed, unaware)[1]
        stock_s = visit_s + sampling_s + exact_s / GPU_PACE
        found.append([stock_s, *(probe_s + s / count + FILL_COST * quick_s for s in plans_s)])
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
    times = np.array([record["times"] for record in records])  # [shots, cases, sampling, 4]
    rows = [["A visit", "A denoising", "No gain below", "On the worst shot"]]
    rows[0] += ["Speed-up at 60 s", "Gain over the CPU's plan"]
    for case, costs in enumerate(product(VISITS, DENOISINGS)):
        evens = [break_even(*shot.T[:2]) for shot in times[:, case]]
        ours, aware, unaware = (
            geometric_mean(np.interp(60, shot[:, 0], shot[:, way]) for shot in times[:, case])
            for way in (1, 2, 3)
        )
        seconds = *costs, geometric_mean(evens), max(evens)
        gains = f"{60 / ours:.1f}x", f"{unaware / aware:.2f}x"
        rows.append([*(f"{round(s, 1):g} s" for s in seconds), *gains])
    return rows
