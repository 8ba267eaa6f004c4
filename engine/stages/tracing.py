"""The stages that path-trace: a frame's probe, and its key and reduced tiles."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine import adaptive, light
from engine.blender import Worker
from engine.exr import Passes, encode_passes
from engine.job import Job
from engine.loading import read_frame
from engine.render import GUIDES, Render, averaged, denoise, spread, trace
from engine.tiles import Rectangle, window

KEPT_PASSES = {"Combined", "Depth", "Vector", *GUIDES}
MOTION_PASSES = ("Vector", "Denoising Backward Motion", "Denoising Specular Motion")
REMEMBERED_FRAMES = 8  # whose noise sets the next one's threshold
BLUR_MARGIN = 4  # pixels around an object that must be rendered in full


def seed(job: Job, offset: int) -> int:
    """A seed apart from the file's own, so that renders of one pixel can be averaged."""
    return (job.shot.seed + 2**24 + offset) % 2**31


def denoised(job: Job, worker: Worker, passes: Passes, exact: bool) -> np.ndarray:
    if not job.shot.has_denoiser:
        return passes["Combined"]
    clean = denoise(worker, passes, exact)
    if job.layer.catcher:
        shadows = passes | {"Combined": passes["Combined"][..., 3:].repeat(3, -1)}
        clean[..., 3] = denoise(worker, shadows, exact=False).mean(-1).clip(0, 1)
    return clean


def denoised_riders(job: Job, worker: Worker, passes: Passes, prefix: str) -> Passes:
    return {
        f"{prefix} {name}": denoise(worker, passes, False, name)
        if job.shot.has_denoiser and passes[name].any()
        else passes[name]
        for name in light.part_names(job.layer.riders)
    }


def probe(job: Job, worker: Worker, frame: int) -> None:
    started, layer = time.perf_counter(), job.layer
    own_seed = None if job.uses_files_seed else seed(job, 0 if job.same_seed else frame)
    collection = job.shot.full_collection
    render = trace(worker, frame, job.levels[0], own_seed, layer=job.index, collection=collection)
    wanted = {*KEPT_PASSES, *layer.passes, *layer.riders}
    passes = {name: pixels for name, pixels in render.passes.items() if name in wanted}
    passes = light.as_parts(passes, layer.riders)
    passes |= denoised_riders(job, worker, passes, "Denoised Probe")
    riders_s = time.perf_counter() - started - render.seconds
    unused = job.settings.features_only
    passes["Denoised Probe"] = (
        passes["Combined"] if unused else denoised(job, worker, passes, False)
    )
    contents, seconds = encode_passes(passes), time.perf_counter() - started
    job.note(
        "probe",
        frame,
        contents,
        seconds=seconds,
        call_s=max(render.seconds - render.tracing_s, 0),
        denoise_s=seconds - render.seconds - riders_s,
        riders_s=riders_s,
        gpu=render.on_gpu,
        gpu_denoiser=render.on_gpu and worker.call("denoises_on_gpu"),
        forced=np.flatnonzero(job.grid.touched(render.boxes, BLUR_MARGIN)).tolist(),
        tile_s=(job.grid.sums(render.effort) * render.tracing_s).tolist(),
        stamps=render.stamps | {f"cycles.{layer.name}.samples": str(layer.samples)},
    )


def on_gpu(job: Job, probed: int) -> bool:
    """Whether Cycles renders on one."""
    return bool(job.record("probe", probed).get("gpu"))


def earlier_trials(job: Job, frame: int, plan: dict[str, Any]) -> list[adaptive.Trial]:
    frames = range(frame - REMEMBERED_FRAMES * job.shot.step, frame, job.shot.step)
    records = [plan, *(job.record("tiles", other) for other in frames)]
    return [adaptive.Trial(*trial) for record in records for trial in record.get("trials", [])]


class Patchwork:
    """A frame's passes, as rectangles are traced and pasted into them."""

    def __init__(self, job: Job, worker: Worker, frame: int, plan: dict[str, Any]) -> None:
        self.job, self.worker, self.frame = job, worker, frame
        self.passes = read_frame(job, frame, with_tiles=True)
        kept = {*KEPT_PASSES, *job.layer.passes, *light.part_names(job.layer.riders)}
        self.traced = [name for name in self.passes if name in kept and name not in MOTION_PASSES]
        self.spreads = bool(plan.get("trials"))
        self.earlier = earlier_trials(job, frame, plan) if self.spreads else []
        self.trials: list[adaptive.Trial] = []
        self.seconds = np.zeros((job.grid.height, job.grid.width), np.float32)
        self.merged = np.zeros_like(self.seconds, bool)

    def more_samples(self, rectangle: Rectangle, before: int, more: int) -> tuple[Render, Any]:
        """Also give how many each pixel took."""
        job, frame = self.job, self.frame
        own_seed = seed(job, 2**24 * (1 + job.levels.index(before)) + frame)
        where: dict[str, Any] = {"rectangle": rectangle, "layer": job.index, "seed": own_seed}
        if more < adaptive.LEAST_MEAN or not self.spreads:
            return trace(self.worker, frame, more, motion=False, **where), np.float32(more)
        render, taken, trial = spread(
            self.worker, frame, more, job.levels[-1], self.earlier, **where
        )
        self.trials.append(trial)
        return render, taken

    def add(self, rectangle: Rectangle, before: int, count: int) -> None:
        """Bring a rectangle from one count of samples to another."""
        job, place = self.job, window(rectangle)
        if count == job.levels[-1]:
            render = trace(
                self.worker, self.frame, None, 0, rectangle, motion=False, layer=job.index
            )
            pasted = light.as_parts(render.passes, job.layer.riders)
        else:
            render, taken = self.more_samples(rectangle, before, count - before)
            so_far = {name: self.passes[name][place] for name in self.traced}
            parts = light.as_parts(render.passes, job.layer.riders)
            pasted = averaged(so_far, parts, taken / (taken + before))
        for name in self.traced:
            self.passes[name][place] = pasted[name]
        self.passes["Samples"][place] = job.worths(self.spreads)[job.levels.index(count)]
        self.seconds[place] = render.effort * render.tracing_s
        self.merged[place] = max(rectangle[2:]) > job.grid.tile


def tiles(job: Job, worker: Worker, frame: int) -> None:
    """Render what the frame lacks of its planned tiles, paste them in, and denoise the whole."""
    started, grid = time.perf_counter(), job.grid
    plan, had = job.record("plan", frame), traced_samples(job, frame)
    planned, work = np.array(plan["samples"]), Patchwork(job, worker, frame, plan)
    done = job.record("tiles", frame) if job.has_pixels("tiles", frame) else {}
    cover = grid.single if job.settings.time_each_tile else grid.merged
    for before in np.unique(had):
        for rectangle, count in cover(planned * (had == before) * (planned > had)):
            work.add(rectangle, int(before), count)
    passes, exact = work.passes, plan.get("exact_denoise") or job.levels[-1] in planned
    passes["Denoised"] = denoised(job, worker, passes, exact)
    passes |= denoised_riders(job, worker, passes, "Denoised")
    job.note(
        "tiles",
        frame,
        encode_passes(passes),
        seconds=time.perf_counter() - started + done.get("seconds", 0),
        samples=np.maximum(planned, had).tolist(),
        tile_s=(grid.sums(work.seconds) + done.get("tile_s", 0)).tolist(),
        trials=work.trials,
        merged=(grid.sums(work.merged.astype(np.float32)) + done.get("merged", 0) > 0).tolist(),
    )


def traced_samples(job: Job, frame: int) -> NDArray[np.int64]:  # [tiles]
    if job.has_pixels("tiles", frame):
        return np.array(job.record("tiles", frame)["samples"])
    return np.full(len(job.grid.areas()), job.levels[0])


def lacks_tiles(job: Job, frame: int) -> bool:
    return bool((job.record("plan", frame)["samples"] > traced_samples(job, frame)).any())
