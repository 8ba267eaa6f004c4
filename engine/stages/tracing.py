"""The stages that path-trace: a frame's probe, and its key and reduced tiles."""

import time
from typing import Any

import numpy as np

from engine import adaptive
from engine.blender import Worker
from engine.exr import Passes, read_passes, write_passes
from engine.job import Job
from engine.render import GUIDES, averaged, denoise, spread, trace
from engine.tiles import window

KEPT_PASSES = {"Combined", "Depth", "Vector", *GUIDES}
REMEMBERED_FRAMES = 8  # whose noise sets the next one's threshold


def seed(job: Job, offset: int) -> int:
    """A seed apart from the file's own, so that renders of one pixel can be averaged."""
    return (job.shot.seed + 2**24 + offset) % 2**31


def denoised(job: Job, worker: Worker, passes: Passes, exact: bool) -> np.ndarray:
    return denoise(worker, passes, exact) if job.shot.has_denoiser else passes["Combined"]


def probe(job: Job, worker: Worker, frame: int) -> None:
    started = time.perf_counter()
    # One seed makes a fixed camera's probes equal wherever nothing changed.
    render = trace(worker, frame, job.levels[0], seed(job, 0 if job.shot.fixed_camera else frame))
    wanted = KEPT_PASSES | set(job.shot.passes)
    passes = {name: pixels for name, pixels in render.passes.items() if name in wanted}
    unused = job.settings.features_only
    passes["Denoised Probe"] = (
        passes["Combined"] if unused else denoised(job, worker, passes, False)
    )
    write_passes(job.pixels("probe", frame), passes)
    seconds = time.perf_counter() - started
    job.note(
        "probe",
        frame,
        seconds=seconds,
        call_s=max(render.seconds - render.tracing_s, 0),
        denoise_s=seconds - render.seconds,
        tile_s=(job.grid.sums(render.effort) * render.tracing_s).tolist(),
    )


def earlier_trials(job: Job, frame: int, plan: dict[str, Any]) -> list[adaptive.Trial]:
    frames = range(frame - REMEMBERED_FRAMES * job.shot.step, frame, job.shot.step)
    records = [plan, *(job.record("tiles", other) for other in frames)]
    return [adaptive.Trial(*trial) for record in records for trial in record.get("trials", [])]


def tiles(job: Job, worker: Worker, frame: int) -> None:
    """Render the frame's planned tiles, paste them into its probe, and denoise the whole."""
    started, grid = time.perf_counter(), job.grid
    plan = job.record("plan", frame)
    planned = np.array(plan["samples"])
    probe_samples, key_samples = job.levels[0], job.levels[-1]
    passes, _ = read_passes(job.pixels("probe", frame))
    traced = [name for name in passes if name not in ("Denoised Probe", "Vector")]
    samples = np.full((grid.height, grid.width, 1), probe_samples, np.float32)
    seconds = np.zeros((grid.height, grid.width), np.float32)
    merged = np.zeros_like(seconds)
    spreads = bool(plan["trials"])
    earlier, trials = earlier_trials(job, frame, plan) if spreads else [], []
    worths = dict(zip(job.levels, job.worths(spreads), strict=True))
    for rectangle, count in grid.merged(np.where(planned > probe_samples, planned, 0)):
        place = window(rectangle)
        if count == key_samples:
            render = trace(worker, frame, None, rectangle=rectangle, motion=False)
            pasted = render.passes
        else:
            more, own_seed = count - probe_samples, seed(job, 2**24 + frame)
            if more < adaptive.LEAST_MEAN or not spreads:
                render = trace(worker, frame, more, own_seed, rectangle, motion=False)
                taken = np.full_like(samples[place], more)
            else:
                where = {"seed": own_seed, "rectangle": rectangle}
                render, taken, trial = spread(worker, frame, more, key_samples, earlier, **where)
                trials.append(trial)
            before = {name: passes[name][place] for name in traced}
            pasted = averaged(before, render.passes, taken / (taken + probe_samples))
        for name in traced:
            passes[name][place] = pasted[name]
        samples[place], seconds[place] = worths[count], render.effort * render.tracing_s
        merged[place] = max(rectangle[2:]) > grid.tile
    clean = denoised(job, worker, passes, exact=plan["exact_denoise"] or key_samples in planned)
    write_passes(job.pixels("tiles", frame), passes | {"Denoised": clean, "Samples": samples})
    job.note(
        "tiles",
        frame,
        seconds=time.perf_counter() - started,
        tile_s=grid.sums(seconds).tolist(),
        trials=trials,
        merged=(grid.sums(merged) > 0).tolist(),
    )


def has_tiles(job: Job, frame: int) -> bool:
    return bool(max(job.record("plan", frame)["samples"]) > job.levels[0])


def read_frame(job: Job, frame: int, with_tiles: bool) -> Passes:
    if with_tiles and has_tiles(job, frame):
        return read_passes(job.pixels("tiles", frame))[0]
    passes, _ = read_passes(job.pixels("probe", frame))
    samples = np.full_like(passes["Depth"], job.levels[0])
    return passes | {"Denoised": passes["Denoised Probe"], "Samples": samples}
