"""Time the kernels and the fill beside their peers: `python -m shots.speed`."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate
from torch.utils.benchmark import Timer

from engine.fill.filler import fill
from engine.fill.frame import Frame, Setting
from engine.fill.tracks import length, pixel_grid
from engine.networks.weights import load_interpolator
from triton_kernels.splat import reference as plain_splat
from triton_kernels.splat import splat
from triton_kernels.synthesis import reference as plain_synthesis
from triton_kernels.synthesis import synthesise


def milliseconds(work: Callable[[], object]) -> float:
    work()  # Compiles.
    timer = Timer("work()", globals={"work": work}, num_threads=torch.get_num_threads())
    return 1000 * float(timer.blocked_autorange(min_run_time=0.3).median)


def made_up_flow() -> Tensor:  # [2, 1080, 1920]
    """A zoom and a pan, with discs that cross it."""
    grid = pixel_grid(torch.empty(1080, 1920))
    flow = grid * 0.004 - 2.3
    for _ in range(30):
        inside = length(grid - torch.rand(2, 1, 1) * 1500) < 200 * torch.rand(1)
        flow = torch.where(inside, 10 * torch.randn(2, 1, 1), flow)
    return flow


def race(
    name: str,
    ours: Callable[..., object],
    plain: Callable[..., object],
    inputs: list[Tensor],
    output: Tensor,  # as large as the result
) -> None:
    # A copy reads and writes, so half the bytes make the same traffic.
    half = torch.rand(sum(tensor.nbytes for tensor in (*inputs, output)) // 8)
    torch.compiler.reset()
    times = [
        milliseconds(partial(work, *inputs))
        for work in (ours, plain, torch.compile(plain, dynamic=False))
    ]
    times.append(milliseconds(partial(torch.empty_like(half).copy_, half)))
    print(f"| {name} | {' | '.join(f'{time:.2f}' for time in times)} |", flush=True)


def time_kernels(flow: Tensor) -> None:
    size = flow.shape[1:]
    label = f"{size[1]}x{size[0]}"

    def noise(*shape: int) -> Tensor:
        return torch.randn(1, *shape, *size)

    for channels in 4, 32:
        inputs = [noise(channels), flow[None], noise()]
        race(
            f"Splatting, {label}, {channels} channels", splat, plain_splat.splat, inputs, inputs[0]
        )
    inputs = [noise(12, 4), noise(12) > -1, noise(2), noise(12, 2), noise(12), noise(12)]
    for window in 1, 3:
        twins = (partial(twin, window=window) for twin in (synthesise, plain_synthesis.synthesise))
        race(f"Synthesis, {label}, window {window}", next(twins), next(twins), inputs, noise(4))


def time_fill(flow: Tensor) -> None:
    """The middle of nine frames, of which the first and the last are keys."""
    size = flow.shape[1:]
    probe = Frame(
        colour=torch.rand(4, *size),
        raw=torch.rand(4, *size),
        probe=torch.rand(4, *size),
        surface=torch.rand(7, *size),
        motion=torch.stack([-flow, flow]),
        samples=torch.full((1, *size), 8.0),
        key=torch.zeros(1, *size, dtype=torch.bool),
    )
    key = replace(probe, samples=32 * probe.samples, key=~probe.key)
    setting = Setting(256, same_seed=False, denoised=True, features_only=False)
    network = load_interpolator().to(flow.device)
    time = milliseconds(partial(fill, network, [key, *[probe] * 7, key], 4, setting))
    print(f"| Fill, {size[1]}x{size[0]} | {time:.0f} | | | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--heights", type=int, nargs="+", default=[1080, 2160])
    parser.add_argument("--flow", type=Path, help="rendered motion: an .npy of [2, H, W] pixels")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    flow = torch.from_numpy(np.load(arguments.flow)).float() if arguments.flow else made_up_flow()
    torch.set_default_device(arguments.device)
    print("| Milliseconds | Ours | Plain torch | `torch.compile` | Copying the same bytes |")
    print("| --- " * 5 + "|")
    for height in arguments.heights:
        scale = height / flow.shape[1]
        scaled = scale * interpolate(flow[None], scale_factor=scale)[0].to(arguments.device)
        time_kernels(scaled)
        time_fill(scaled)


if __name__ == "__main__":
    main()
