"""Foresee a job's time and scratch disk, from a few probes and their plans."""

import time
from dataclasses import dataclass, replace
from statistics import fmean, median

from engine.blender import Worker
from engine.chunks import Chunk, longest_chunk, split
from engine.job import Job
from engine.planner.choose import choose_adaptive
from engine.settings import QUALITIES
from engine.stages import costing, planning, scouting, tracing

PROBE_SHARE = 0.015  # of the stock time; starting, pilots and plans take about as much again
FEWEST_PROBES, MOST_WINDOWS = 6, 8


@dataclass(frozen=True)
class Estimate:
    """For one view layer."""

    seconds: dict[str, float]  # for a frame: "stock", and each quality
    scratch: float  # bytes
    reason: str | None = None  # why it would get the full render


def windows(job: Job, probes: int) -> list[Chunk]:
    """Whole chunks from along the shot, or the middle of one, with about this many frames."""
    chunks = split(job.shot, job.frames)
    count = min(max(probes // longest_chunk(job.shot), 1), MOST_WINDOWS, len(chunks))
    found = []
    for place in range(count):
        chunk = chunks[(2 * place + 1) * len(chunks) // (2 * count)]
        spare = max(len(chunk.frames) - probes, 0)
        frames = chunk.frames[spare // 2 :][:probes]
        found.append(Chunk(frames, False, chunk.shares_last and not spare))
    return found


def estimate_window(job: Job, chunk: Chunk, worker: Worker, device: str) -> Estimate:
    for frame in chunk.frames:
        tracing.probe(job, worker, frame)
    probes, count = [job.record("probe", frame) for frame in chunk.frames], len(chunk.frames)
    probe_s = median(probe["seconds"] for probe in probes)
    fill_s, finish_s = costing.rehearse(job, chunk, worker, device)
    started = time.perf_counter()
    costs, _ = costing.measure_costs(job, chunk, worker)
    spread = bool(costing.first_trials(job, worker, chunk.frames[0]))
    # These happen once for a chunk, however much of it the window is.
    pilots_s = (time.perf_counter() - started) / min(longest_chunk(job.shot), len(job.frames))
    started = time.perf_counter()
    problem = planning.pose_chunk(job, chunk, costs, spread, device)
    shared_s = probe_s + pilots_s + (time.perf_counter() - started) / count + fill_s + finish_s
    seconds = {"stock": fmean(planning.key_seconds(job, chunk, costs)) + finish_s}
    for quality in QUALITIES:
        # With this job's probes: where a quality has richer ones, its reduced tiles need less.
        other = replace(job, settings=replace(job.settings, quality=quality))
        plan = choose_adaptive(problem, planning.quality_goal(other, count))
        plan = planning.with_bargains(other, chunk, problem, plan)
        seconds[quality] = shared_s + plan.seconds / count
    # Each frame of a chunk has a probe, tiles and a fill, and a video keeps every fill.
    probe_bytes = job.pixels("probe", chunk.frames[0]).stat().st_size
    fill_bytes = 16 * job.shot.width * job.shot.height * (1 + len(job.layer.passes))
    held = min(longest_chunk(job.shot), len(job.frames))
    fills = len(job.frames) if job.shot.is_video else held
    job.drop_pixels(chunk.frames, ("probe",))
    return Estimate(seconds, 2.3 * probe_bytes * held + fill_bytes * fills)


def estimate_layer(job: Job, worker: Worker, device: str) -> Estimate:
    # The second shows a visit to a scene that is loaded already.
    for frame in job.frames[0], job.frames[len(job.frames) // 2]:
        scouting.scout(replace(job, frames=[frame]), worker)
    scout = job.record("scout", frame)
    visit_s, sampling_s = scout["load_s"], scout["sampling_s"]
    reason, stock_s = job.always_stock, visit_s + sampling_s
    if visit_s > scouting.DEAREST_VISIT * sampling_s:
        reason = reason or scouting.LOAD_BOUND
    if reason:
        return Estimate(dict.fromkeys(["stock", *QUALITIES], stock_s), 0, reason)
    probe_s = visit_s + sampling_s * job.levels[0] / scout["samples"]
    probes = max(round(PROBE_SHARE * stock_s * len(job.frames) / probe_s), FEWEST_PROBES)
    found = [estimate_window(job, chunk, worker, device) for chunk in windows(job, probes)]
    seconds = {name: fmean(each.seconds[name] for each in found) for name in found[0].seconds}
    return Estimate(seconds, max(each.scratch for each in found))
