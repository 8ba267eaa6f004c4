"""Foresee a job's time and scratch disk, from a few probes and their plans."""

import time
import traceback
from dataclasses import dataclass, replace
from statistics import fmean, median

from engine.blender import Worker
from engine.chunks import Chunk, longest_chunk, shelf_bytes, split
from engine.job import Job
from engine.planner.choose import choose_adaptive
from engine.planner.search import pose
from engine.planner.stretch import stand_ins, stretched
from engine.reel import Reel
from engine.settings import QUALITIES
from engine.stages import costing, planning, scouting, tracing
from triton_kernels.backends import out_of_memory

PROBE_SHARE = 0.01  # of the stock time; pilots, rehearsals and plans take about twice as much
WINDOW, MOST_WINDOWS = 5, 12  # frames in a row that are probed, and such rows


@dataclass(frozen=True)
class Estimate:
    """For one view layer."""

    seconds: dict[str, float]  # for a frame: "stock", and each quality
    scratch: float  # bytes
    reason: str | None = None  # why it would get the full render


def sample_chunks(job: Job, count: int) -> list[Chunk]:
    """Up to this many, from along the shot."""
    chunks = split(job.shot, job.frames)
    count = min(max(count, 1), MOST_WINDOWS, len(chunks))
    return [chunks[(2 * place + 1) * len(chunks) // (2 * count)] for place in range(count)]


def estimate_chunk(job: Job, chunk: Chunk, worker: Worker, device: str) -> Estimate:
    """From the window of frames in its middle."""
    count, own = len(chunk.frames), len(chunk.own_frames)
    window = Chunk(chunk.frames[max(count - WINDOW, 0) // 2 :][:WINDOW], False, False)
    for frame in window.frames:
        tracing.probe(job, worker, frame)
    probe_s = median(job.record("probe", frame)["seconds"] for frame in window.frames)
    reel = Reel(job, window, device)
    fill_s, finish_s = costing.rehearse(reel, worker)
    started = time.perf_counter()
    costs, _ = costing.measure_costs(job, window, worker)
    spread = bool(costing.first_trials(job, worker, window.frames[0]))
    piloted = time.perf_counter()
    part = planning.pose_chunk(reel, costs, spread)
    plan_s = (piloted - started) / own + (time.perf_counter() - piloted) / len(window.frames)
    seconds = {"stock": fmean(planning.key_seconds(job, window, costs)) + finish_s}

    like = stand_ins(len(window.frames), count)
    probed, costs = [window.frames[i] for i in like], costs._replace(tracing=costs.tracing[like])
    costs.tracing[: chunk.shares_first] = 0  # The chunk before pays for it.
    forced = planning.forced_tiles(job, chunk, probed)
    problem = pose(stretched(part.forecast, count), costs, part.samples, part.columns, forced)
    tiles_s = 0.0
    for quality in QUALITIES:
        # With this job's probes: where a quality has richer ones, its reduced tiles need less.
        other = replace(job, settings=replace(job.settings, quality=quality))
        plan = choose_adaptive(problem, planning.quality_goal(other, count))
        tiles_s = max(planning.with_bargains(other, probed, problem, plan).seconds / own, tiles_s)
        seconds[quality] = probe_s + plan_s + tiles_s + fill_s + finish_s
    # Each frame of a chunk has a probe, tiles and a fill.
    probe_bytes = job.pixels("probe", window.frames[0]).stat().st_size
    held = min(longest_chunk(job.shot), len(job.frames))
    job.drop_pixels(window.frames, ("probe",))
    return Estimate(
        seconds, 2.3 * probe_bytes * held + fill_bytes(job, held) + shelf_bytes(job.shot, held)
    )


def fill_bytes(job: Job, held: int) -> int:
    """A video keeps every frame's, unless Render Animation itself makes it."""
    frames = len(job.frames) if job.shot.is_video and not job.shot.stock_reason else held
    return frames * 16 * job.shot.width * job.shot.height * (1 + len(job.layer.passes))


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
        return Estimate(dict.fromkeys(["stock", *QUALITIES], stock_s), fill_bytes(job, 0), reason)
    probe_s = visit_s + sampling_s * job.levels[0] / scout["samples"]
    chunks = sample_chunks(job, round(PROBE_SHARE * stock_s * len(job.frames) / probe_s / WINDOW))
    try:
        found = [estimate_chunk(job, chunk, worker, device) for chunk in chunks]
    except RuntimeError as error:
        if device == "cpu" or not out_of_memory(error):
            raise
        traceback.clear_frames(error.__traceback__)  # which hold the tensors
        found = [estimate_chunk(job, chunk, worker, "cpu") for chunk in chunks]
    seconds = {name: fmean(each.seconds[name] for each in found) for name in found[0].seconds}
    return Estimate(seconds, max(each.scratch for each in found))
