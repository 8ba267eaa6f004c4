"""Have the worker path-trace and denoise, and take the pixels from it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from blender_addon.passes import CRYPTOMATTE, FIRST_SAMPLE
from engine.adaptive import Trial, fewest, threshold
from engine.blender import Worker
from engine.exr import Passes, read_passes
from engine.tiles import Rectangle
from engine.timesheet import book, doing

GUIDES = ("Denoising Albedo", "Denoising Normal")


@dataclass(frozen=True)
class Render:
    passes: Passes
    seconds: float  # the whole call
    tracing_s: float  # of those, the time that grows with pixels and samples
    effort: NDArray[np.float32]  # [H, W], each pixel's share of tracing_s
    stamps: dict[str, str]  # what Cycles put in the file's header
    boxes: list[list[float]]  # of the collection's objects: left, top, right, bottom
    on_gpu: bool

    def even_samples(self, taken: NDArray[np.float32]) -> float:
        """The count on every pixel that would take as long as these counts, [H, W, 1]."""
        # Noisy pixels tend to be the dear ones. A GPU's effort is flat, and leaves the mean.
        return float(max(taken.mean(), 1 / (self.effort / taken[..., 0]).sum()))


def make_room() -> None:
    """Cycles may share the GPU, and cannot use what torch keeps for later."""
    torch.cuda.empty_cache()


def trace(
    worker: Worker,
    frame: int,
    samples: int | None,  # None for the file's own sampling and seed
    seed: int | None = 0,  # None for the first samples of the full render
    rectangle: Rectangle | None = None,
    shrink: int = 1,
    motion: bool = True,  # It slows deforming meshes by 30%, and a change reloads the scene.
    adaptive: tuple[float, int] | None = None,  # a noise threshold, and the fewest samples
    layer: int = 0,  # among the shot's
    stock: bool = False,  # with the scene's own passes and denoising
    collection: str | None = None,  # to look for
) -> Render:
    make_room()
    started, path = time.perf_counter(), worker.exchange / "trace.exr"
    boxes = worker.call(
        "trace",
        frame=frame,
        path=str(path),
        rectangle=rectangle,
        samples=samples,
        seed=seed,
        shrink=shrink,
        motion=motion,
        adaptive=adaptive,
        layer=layer,
        stock=stock,
        collection=collection,
    )
    call_s = time.perf_counter() - started
    passes, header = read_passes(path)
    clock = next(str(value) for key, value in header.items() if key.endswith(".render_time"))
    tracing_s = sum(float(part) * 60**place for place, part in enumerate(clock.split(":")[::-1]))
    tracing_s += 0.005  # The clock is cut off at hundredths.
    book("tracing", min(tracing_s, call_s))
    book("loading", max(call_s - tracing_s, 0))
    # A GPU has no such pass, and the offset then spreads the time evenly.
    take, on_gpu = passes.get if stock else passes.pop, "Render Time" not in passes
    effort = take("Render Time", np.zeros_like(passes["Combined"]))[..., 0] + np.float32(1e-9)
    stamps = {k: str(v) for k, v in header.items() if k.startswith(("cycles.", "cryptomatte/"))}
    seconds = time.perf_counter() - started
    return Render(passes, seconds, tracing_s, effort / effort.sum(), stamps, boxes, on_gpu)


def spread(
    worker: Worker,
    frame: int,
    wanted: int,  # samples a pixel, on average
    most: int,
    earlier: Sequence[Trial],
    **where: Any,  # as for `trace`
) -> tuple[Render, NDArray[np.float32], Trial]:
    """Trace with adaptive sampling. Give each pixel's samples too, as [H, W, 1]."""
    noise, least = threshold(wanted, earlier), fewest(wanted)
    render = trace(worker, frame, most, motion=False, adaptive=(noise, least), **where)
    # Cycles divides by the most that any pixel took, and does not say what that was.
    shares = render.passes["Debug Sample Count"]
    taken = shares * np.float32(min(least / float(shares.min()), most))
    return render, taken, Trial(wanted, noise, render.even_samples(taken), taken.size)


def averaged(first: Passes, second: Passes, share: float | NDArray[np.float32]) -> Passes:
    """Two independent renders of the same pixels as one; `second` has `share` of the samples."""
    return {
        name: pixels
        if name in FIRST_SAMPLE or name.startswith(CRYPTOMATTE)  # whose mean would mean nothing
        else pixels + (second[name] - pixels) * share
        for name, pixels in first.items()
    }


@doing("denoising")
def denoise(
    worker: Worker, passes: Passes, exact: bool, name: str = "Combined"
) -> NDArray[np.float32]:
    """Denoise a pass but for its alpha. Unless `exact`, skip the guides' prefilter: 4/5 of it."""
    path = worker.exchange / "denoise.npy"
    planes = np.stack([passes[name][..., :3], *(passes[guide] for guide in GUIDES)])
    # Cycles holds rows from the bottom, and the denoiser is not symmetric.
    np.save(path, np.ascontiguousarray(planes[:, ::-1]))
    worker.call("denoise", path=str(path), prefilter=None if exact else "FAST")
    return np.concatenate([np.load(path)[::-1], passes[name][..., 3:]], axis=-1)
