"""The fill stage: from a chunk's probes and tiles to the pixels that Blender finishes."""

import time
import zlib
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from engine.exr import Passes, write_passes
from engine.fill.filler import as_keyframe, fill, midpoints, to_linear
from engine.fill.frame import Frame, Setting
from engine.job import Chunk, Job
from engine.networks.interpolator import Interpolator
from engine.networks.weights import load_interpolator
from engine.stages.tracing import read_frame
from engine.threads import map_frames


@cache
def interpolator(device: str) -> Interpolator:
    return load_interpolator().to(device)


def setting(job: Job) -> Setting:
    shot = job.shot
    return Setting(shot.samples, shot.fixed_camera, shot.has_denoiser, job.settings.features_only)


def as_frame(job: Job, passes: Passes, device: str) -> Frame:
    tensors = {name: torch.from_numpy(pixels).to(device) for name, pixels in passes.items()}
    return Frame.from_passes(tensors, setting(job), job.shot.exposure, job.shot.step)


def write_filled(job: Job, path: Path, colour: np.ndarray, passes: Passes) -> int:
    """Return a checksum, by which the worker knows that Blender read the colour whole."""
    # Only the noisy image is not among the frame's own passes, and the fill is its best stand-in.
    carried = {name: passes.get(name, colour) for name in job.shot.passes}
    write_passes(path, carried | {"Combined": colour}, *job.shot.view_layers)
    return zlib.crc32(colour[::-1].tobytes())


def fills_in_turn(job: Job, device: str) -> bool:
    # A midpoint needs the fills before it.
    return job.settings.method == "fixed" or device != "cpu"


def fill_frames(job: Job, frames: list[Frame], order: list[int], device: str) -> Iterator[Tensor]:
    work = partial(fill, interpolator(device), frames, setting=setting(job))
    if fills_in_turn(job, device):
        return map(work, order)
    return map_frames(work, order, job.shot.width * job.shot.height)


def fill_chunk(job: Job, chunk: Chunk, device: str) -> Iterator[int]:
    """Fill the chunk's own frames. Yield each one's number just before its work."""
    started = time.perf_counter()
    frames = [as_frame(job, read_frame(job, frame, True), device) for frame in chunk.frames]
    by_midpoints = job.settings.method == "fixed"
    order = [
        index
        for index in (midpoints(frames) if by_midpoints else range(len(frames)))
        if chunk.frames[index] in chunk.own_frames
    ]
    fills = fill_frames(job, frames, order, device)
    for index in order:
        frame, key = chunk.frames[index], frames[index].key[0].cpu().numpy()
        yield frame
        filled = next(fills)
        if by_midpoints:
            frames[index] = as_keyframe(frames[index], filled)
        passes = read_frame(job, frame, True)
        colour = to_linear(filled, job.shot.exposure).cpu().numpy()
        # Bit for bit, without the round trip through the encoding.
        colour[key] = passes["Denoised"][key]
        checksum = write_filled(job, job.pixels("fill", frame), colour, passes)
        job.note("fill", frame, seconds=time.perf_counter() - started, checksum=checksum)
        started = time.perf_counter()
