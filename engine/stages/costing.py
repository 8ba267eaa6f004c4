"""Measure what the rest of a chunk's work would cost, for the plan stage."""

import math
import time
from functools import partial
from statistics import median

import numpy as np
import torch
from torch.nn.functional import interpolate

from engine.adaptive import LEAST_MEAN, Trial
from engine.blender import Worker
from engine.chunks import Chunk
from engine.exr import encode_passes
from engine.job import Job
from engine.loading import load_frame, read_frame
from engine.planner.search import Costs, Floats
from engine.reel import Reel
from engine.render import spread, trace
from engine.stages.filling import fill_frames, rider_groups
from engine.stages.tracing import denoised, on_gpu
from engine.tiles import Grid

PILOT_PIXELS = 2500  # enough to time, and to tell one tile's cost from another's
# The guides' prefilter makes denoising this many times slower.
EXACT_DENOISE = 4.5
GPU_PACE = 20  # about how many times as fast as a CPU it is
# It gains about 0.3 dB on reduced tiles, which pays where a keyframe takes this many times as long.
DEAR = 60
# Where this share of the pixels is noisy, adaptive sampling only adds its bias: 0.5 dB on `subway`.
EVERYWHERE = 0.75


def pilot_shrink(grid: Grid, gpu: bool = False) -> int:
    # A few pixels would leave most of a GPU idle, and so seem dear.
    shrink = min(
        max(round(math.sqrt(grid.width * grid.height / PILOT_PIXELS)), 4), 4 if gpu else 12
    )
    return max(min(shrink, grid.width // 4, grid.height // 4), 1)


def stock_denoising(job: Job, probed: int) -> float:
    """The full render's, as a share of our exact denoising, which is always on the CPU."""
    quicker = job.record("probe", probed).get("gpu_denoiser")
    return job.layer.denoises / (GPU_PACE if quicker else 1)


def first_trials(job: Job, worker: Worker, frame: int) -> list[Trial]:
    """A small adaptive render that sets the first threshold; none if samples should be even."""
    if not any(count - job.levels[0] >= LEAST_MEAN for count in job.levels[1:-1]):
        return []
    render = partial(
        spread,
        worker,
        frame,
        LEAST_MEAN,
        job.layer.samples,
        shrink=pilot_shrink(job.grid, on_gpu(job, frame)),
        layer=job.index,
    )
    _, taken, first = render([])
    if np.mean(taken > 1.1 * taken.min()) > EVERYWHERE or taken.min() == taken.max():
        return []
    return [render([first])[2]]


def pilot(
    job: Job,
    worker: Worker,
    frame: int,
    samples: int | None,
    probe_s: float,  # the tracing of the frame's probe
) -> Floats:  # [tiles]
    """What each tile would take, judged from a render of the frame at a small size."""
    grid, shrink = job.grid, pilot_shrink(job.grid, on_gpu(job, frame))
    render = trace(worker, frame, samples, shrink=shrink, motion=False, layer=job.index)
    effort = interpolate(torch.from_numpy(render.effort)[None, None], (grid.height, grid.width))
    taken = render.passes["Debug Sample Count"] * np.float32(samples or job.layer.samples)
    # A pilot is so short that one slow moment of the machine can double it. Its samples cannot
    # truly cost more than the probes', which were timed for longer.
    most_s = probe_s / job.levels[0] * render.even_samples(taken)
    seconds = grid.sums(effort[0, 0].numpy()) * render.tracing_s
    return seconds * min(float(most_s / seconds.sum()), 1)


def steadied(seconds: Floats) -> Floats:  # [T, tiles]
    """Scale each frame to its neighbours' median: other programs slow one now and then."""
    totals = seconds.sum(1, keepdims=True)
    usual = [np.median(totals[max(index - 3, 0) : index + 4]) for index in range(len(totals))]
    return np.array(usual)[:, None] * seconds / totals


def measure_costs(job: Job, chunk: Chunk, worker: Worker) -> tuple[Costs, bool]:
    """Probes show how cost varies from frame to frame, and pilots how it grows with samples.

    Also say whether reduced tiles are worth the exact denoising.
    """
    probes = [job.record("probe", frame) for frame in chunk.frames]
    probe_s = steadied(np.array([probe["tile_s"] for probe in probes]))
    chosen = sorted({len(probes) * quarter // 4 for quarter in (1, 3)})
    # Adaptive sampling stops some tiles long before others, so each has its own ratio.
    key_s = np.sum([pilot(job, worker, chunk.frames[i], None, probe_s[i].sum()) for i in chosen], 0)
    more = np.array(job.levels[:-1]) - job.levels[0]
    if more.any():
        samples = min(int(more[-1]), 64)
        frame, frame_s = chunk.frames[chosen[-1]], probe_s[chosen[-1]].sum()
        more = more / samples * pilot(job, worker, frame, samples, frame_s).sum() / frame_s
    factors = np.column_stack([np.tile(more, (len(key_s), 1)), key_s / probe_s[chosen].sum(0)])
    # Medians, because the first probe also loads the scene.
    denoise = median(probe["denoise_s"] for probe in probes)
    if job.settings.features_only:  # whose probes are not denoised
        started = time.perf_counter()
        denoised(job, worker, read_frame(job, chunk.frames[0], with_tiles=False), exact=False)
        denoise += time.perf_counter() - started
    dear = key_s.sum() / len(chosen) > DEAR * denoise * (EXACT_DENOISE - 1)
    riders = median(probe["riders_s"] for probe in probes)
    costs = Costs(
        tracing=probe_s[..., None] * factors,
        call=float(median(probe["call_s"] for probe in probes)),
        denoise=denoise * (EXACT_DENOISE if dear else 1) + riders,
        exact_denoise=denoise * EXACT_DENOISE + riders,
    )
    return costs, bool(dear)


def fill_seconds(reel: Reel) -> float:
    """What a frame's fill takes, judged from a stand-in."""
    job, groups = reel.job, rider_groups(reel.job)
    together = [4] * reel.frames_at_once
    frame = load_frame(job, reel.chunk.frames[0], reel.device, riders=groups[0])
    corner = frame.mapped(lambda tensor: tensor[..., :32, :32].contiguous())
    list(fill_frames(reel, [corner] * 9, [4]))  # loads code
    started = time.perf_counter()
    for colour in fill_frames(reel, [frame] * 9, together):
        colour.cpu()
    return (time.perf_counter() - started) / len(together) * len(groups)


def rehearse(reel: Reel, worker: Worker) -> tuple[float, float]:
    """The seconds that filling a frame takes, and this layer's share of finishing one."""
    job, frame, path = reel.job, reel.chunk.frames[0], worker.exchange / "rehearsal.exr"
    fill_s, started = fill_seconds(reel), time.perf_counter()
    colour = read_frame(job, frame, with_tiles=False)["Denoised"]
    path.write_bytes(encode_passes({"Combined": colour}, job.layer))
    fill_s += time.perf_counter() - started
    file = {"frame": frame, "layer": job.layer.name, "path": str(path), "stamps": {}}
    for _ in range(2):  # The first time loads code.
        started = time.perf_counter()
        worker.call("rehearse", file=file | {"checksum": 0})
    return fill_s, (time.perf_counter() - started) / len(job.layers)
