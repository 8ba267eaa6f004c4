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
from engine.planner.choose import choose_adaptive
from engine.planner.search import Costs, Problem, totals
from engine.reel import Reel
from engine.resuming import open_job
from engine.settings import Settings
from engine.stages import costing, planning, tracing
from shots.bench.catalogue import BUILT_IN
from shots.bench.renders import Renders, code_version
from shots.bench.speed.jobs import Opener, Rows

GPU_PACE = 20  # times a CPU's, for samples and the denoiser
PIXELS = 1920 * 1080
# Seconds a frame.
SAMPLING = [4.0**power / 2 for power in range(6)]  # in the full render
VISITS = 0.3, 3.0
OWN_WORK = 1, 3, 10  # planning, filling and moving pixels


def frame_times(
    job: Job, problem: Problem, probe_share: float, visit_s: float
) -> list[list[float]]:
    """For each of SAMPLING: stock's seconds a frame, and ours but for OWN_WORK, with two plans."""
    costs, count = problem.costs, len(problem.forced)
    goal, scale = planning.quality_goal(job, count), PIXELS / GPU_PACE / job.grid.width
    quick_s, exact_s = (s * scale / job.grid.height for s in (costs.denoise, costs.exact_denoise))
    unaware, found = choose_adaptive(problem, goal).plan, []
    for sampling_s in SAMPLING:
        tiles = costs.tracing * sampling_s * count / costs.tracing[..., -1].sum()
        replayed = problem._replace(costs=Costs(tiles, visit_s, quick_s, exact_s))
        plans_s = choose_adaptive(replayed, goal).seconds, totals(replayed, unaware)[1]
        probe_s = visit_s + sampling_s * probe_share + quick_s
        found.append([visit_s + sampling_s + exact_s, *(probe_s + s / count for s in plans_s)])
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
    return {"times": [frame_times(job, problem, share, visit_s) for visit_s in VISITS]}


def break_even(stock_s: np.ndarray, ours_s: np.ndarray) -> float:
    """Stock's time at which it equals ours. Beyond the times that were tried, the nearest."""
    lead = np.maximum.accumulate(stock_s - ours_s)
    return float(np.interp(0, lead, stock_s))


def gpu_costs(shot: Opener) -> Rows:
    records = (
        renders.kept(f"ours-{code_version()}/replay", partial(replay, renders))
        for renders in map(shot, BUILT_IN)
    )
    times = np.array([record["times"] for record in records])  # [shots, visits, sampling, 3]
    rows = [["A visit", "Our own work", "No gain below", "On the worst shot"]]
    rows[0] += ["Speed-up at 60 s", "With the CPU's plan"]
    for (visit, visit_s), own_s in product(enumerate(VISITS), OWN_WORK):
        stock, aware, unaware = np.moveaxis(times[:, visit], -1, 0)
        evens = list(map(break_even, stock, aware + own_s, strict=True))
        gains = (
            geometric_mean(
                60 / np.interp(60, *both) for both in zip(stock, ours + own_s, strict=True)
            )
            for ours in (aware, unaware)
        )
        seconds = f"{visit_s:g}", f"{own_s:g}", f"{geometric_mean(evens):.1f}", f"{max(evens):.1f}"
        rows.append([*(f"{s} s" for s in seconds), *(f"{gain:.1f}x" for gain in gains)])
    return rows
