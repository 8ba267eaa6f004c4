"""The fill stage: from a chunk's probes and tiles to the pixels that Blender finishes."""

import time
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import batched
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from engine import light
from engine.alpha import without_fringes
from engine.exr import Passes, encode_passes
from engine.files import atomic
from engine.fill.filler import as_keyframe, fill, midpoints, to_linear
from engine.fill.frame import Frame
from engine.job import Job
from engine.loading import read_frame, setting
from engine.networks.interpolator import Interpolator
from engine.networks.weights import load_interpolator
from engine.reel import Reel
from engine.threads import PIXELS_AT_ONCE
from engine.thumbnails import thumbnail

MOST_RIDERS = 4  # in one run of the fill, since each takes as much memory as the colour


@cache
def interpolator(device: str) -> Interpolator:
    return load_interpolator().to(device)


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


def fill_frames(reel: Reel, frames: Sequence[Frame], order: list[int]) -> Iterator[Tensor]:
    work = partial(fill, interpolator(reel.device), frames, setting=setting(reel.job))
    return reel.map(work, order)


def rider_groups(job: Job) -> list[tuple[str, ...]]:
    """Each run of the fill, by the riders that it has."""
    size = min(max(PIXELS_AT_ONCE // (job.shot.width * job.shot.height), 1), MOST_RIDERS)
    return list(batched(light.part_names(job.layer.riders), size, strict=False)) or [()]


def fills(reel: Reel, riders: Sequence[str]) -> Iterator[tuple[int, Passes]]:
    """The frames that are wanted of a chunk, each with its filled colour and these riders."""
    job, numbers, frames = reel.job, reel.chunk.frames, reel.frames(riders)
    own = [index for index in reel.indices if numbers[index] in reel.chunk.own_frames]
    wanted = [index for index in own if not job.retake or numbers[index] in job.retake]
    by_midpoints = job.settings.method == "fixed"
    order = [index for index in midpoints(frames) if index in own] if by_midpoints else wanted
    for index, filled in zip(order, fill_frames(reel, frames, order), strict=True):
        if by_midpoints:
            frames[index] = as_keyframe(frames[index], filled)
        if index in wanted:
            linear = to_linear(filled, job.shot.exposure).split([4] + [3] * len(riders), -1)
            pictures = (picture.contiguous().cpu().numpy() for picture in linear)
            yield numbers[index], dict(zip(("Combined", *riders), pictures, strict=True))


def store(job: Job, frame: int, filled: Passes, started: float) -> None:
    own = read_frame(job, frame, True)
    # Bit for bit, without the round trip through the encoding.
    np.copyto(filled["Combined"], own["Denoised"], where=own["Samples"] >= job.layer.samples)
    passes, stamps = finished_passes(job, filled, own), job.record("probe", frame)["stamps"]
    note_filled(job, frame, passes, stamps, time.perf_counter() - started)


def fill_chunk(reel: Reel) -> Iterator[int]:
    """Fill the chunk's own frames. Yield each one's number once it is done."""
    started, (*earlier, last) = time.perf_counter(), rider_groups(reel.job)
    ridden = [
        reel.hold(
            SimpleNamespace({name: torch.from_numpy(filled[name]) for name in riders})
            for _, filled in fills(reel, riders)
        )
        for riders in earlier
    ]
    for turn, (frame, filled) in enumerate(fills(reel, last)):
        for group in ridden:
            filled |= {name: pixels.numpy() for name, pixels in vars(group[turn]).items()}
        store(reel.job, frame, filled, started)
        yield frame
        started = time.perf_counter()
