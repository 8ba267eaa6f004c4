"""The fill stage: from a chunk's probes and tiles to the pixels that Blender finishes."""

import time
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor

from engine import light
from engine.alpha import without_fringes
from engine.chunks import Chunk
from engine.exr import Passes, encode_passes
from engine.files import atomic
from engine.fill.filler import as_keyframe, fill, midpoints, to_linear
from engine.fill.frame import Frame, Setting
from engine.job import Job
from engine.networks.interpolator import Interpolator
from engine.networks.weights import load_interpolator
from engine.stages.tracing import read_frame
from engine.threads import PIXELS_AT_ONCE, map_frames
from engine.thumbnails import thumbnail

MOST_RIDERS = 4  # in one run of the fill, since each takes as much memory as the colour


@cache
def interpolator(device: str) -> Interpolator:
    return load_interpolator().to(device)


def setting(job: Job) -> Setting:
    shot, samples = job.shot, job.layer.samples
    return Setting(samples, job.same_seed, shot.has_denoiser, job.settings.features_only)


def as_frame(job: Job, passes: Passes, device: str, riders: Sequence[str] = ()) -> Frame:
    tensors = {name: torch.from_numpy(pixels).to(device) for name, pixels in passes.items()}
    return Frame.from_passes(tensors, setting(job), job.shot.exposure, job.shot.step, riders)


def colour_checksum(passes: Passes) -> int:
    """By this the worker knows that Blender read the colour whole."""
    return zlib.crc32(passes["Combined"][::-1].tobytes())


def note_filled(
    job: Job, frame: int, passes: Passes, stamps: dict[str, str], seconds: float
) -> None:
    contents, checksum = encode_passes(passes, job.layer), colour_checksum(passes)
    if job.index == 0:
        with atomic(job.thumbnail(frame)) as partial_file:
            partial_file.write_bytes(thumbnail(passes["Combined"], job.shot.exposure))
    job.note("fill", frame, contents, seconds=seconds, checksum=checksum, stamps=stamps)


def filled_file(job: Job, frame: int) -> dict[str, Any]:
    """As the worker takes it."""
    record, path = job.record("fill", frame), str(job.pixels("fill", frame))
    place = {"frame": frame, "layer": job.layer.name, "path": path}
    return place | {name: record[name] for name in ("checksum", "stamps")}


def finished_passes(job: Job, filled: Passes, own: Passes) -> Passes:
    """What Blender gets of a frame: its fill, and its own passes."""
    colour = filled["Combined"]
    if job.layer.mattes:
        colour = np.where(own["Samples"] < job.layer.samples, without_fringes(colour, own), colour)
    # Frames are never left noisy, so that grain cannot pulse.
    found = (
        own
        | light.from_parts(filled | {"Combined": colour}, own, job.layer.riders)
        | {"Noisy Image": colour}
    )
    return {name: found[name] for name in job.layer.passes} | {"Combined": colour}


def fills_in_turn(job: Job, device: str) -> bool:
    # A midpoint needs the fills before it.
    return job.settings.method == "fixed" or device != "cpu"


def fill_frames(job: Job, frames: list[Frame], order: list[int], device: str) -> Iterator[Tensor]:
    work = partial(fill, interpolator(device), frames, setting=setting(job))
    if fills_in_turn(job, device):
        return map(work, order)
    return map_frames(work, order, frames[0].raw.numel() // 4)


def rider_groups(job: Job) -> list[tuple[str, ...]]:
    """Each run of the fill, by the riders that it has."""
    size = min(max(PIXELS_AT_ONCE // (job.shot.width * job.shot.height), 1), MOST_RIDERS)
    return list(batched(light.part_names(job.layer.riders), size, strict=False)) or [()]


def fills(
    job: Job, chunk: Chunk, device: str, riders: Sequence[str]
) -> Iterator[tuple[int, Passes]]:
    """The chunk's own frames, each with its filled colour and these riders."""
    frames = [as_frame(job, read_frame(job, f, True), device, riders) for f in chunk.frames]
    by_midpoints = job.settings.method == "fixed"
    order = [
        index
        for index in (midpoints(frames) if by_midpoints else range(len(frames)))
        if chunk.frames[index] in chunk.own_frames
    ]
    for index, filled in zip(order, fill_frames(job, frames, order, device), strict=True):
        if by_midpoints:
            frames[index] = as_keyframe(frames[index], filled)
        pictures = to_linear(filled, job.shot.exposure).split([4] + [3] * len(riders), -1)
        names = "Combined", *riders
        yield (
            chunk.frames[index],
            {
                name: picture.contiguous().cpu().numpy()
                for name, picture in zip(names, pictures, strict=True)
            },
        )


def fill_chunk(job: Job, chunk: Chunk, device: str) -> Iterator[int]:
    """Fill the chunk's own frames. Yield each one's number once it is done."""
    started, (*earlier, last) = time.perf_counter(), rider_groups(job)
    ridden: dict[int, Passes] = {frame: {} for frame in chunk.own_frames}
    for riders in earlier:
        for frame, filled in fills(job, chunk, device, riders):
            ridden[frame] |= {name: filled[name] for name in riders}
    for frame, filled in fills(job, chunk, device, last):
        if job.retake and frame not in job.retake:
            continue
        own = read_frame(job, frame, True)
        # Bit for bit, without the round trip through the encoding.
        key = own["Samples"] >= job.layer.samples
        np.copyto(filled["Combined"], own["Denoised"], where=key)
        passes = finished_passes(job, filled | ridden.pop(frame), own)
        stamps = job.record("probe", frame)["stamps"]
        note_filled(job, frame, passes, stamps, time.perf_counter() - started)
        yield frame
        started = time.perf_counter()
