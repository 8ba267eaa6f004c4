"""Time the kernels and the fill beside their peers, with neither Blender nor OpenEXR."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from engine.fill.filler import fill
from engine.fill.frame import Frame
from engine.networks.weights import load_interpolator
from shots.made_up import SETTING, made_up_frames, made_up_passes
from shots.peers import splat_by_index_add, synthesise_by_unfold
from triton_kernels.splat import reference as plain_splat
from triton_kernels.splat import splat
from triton_kernels.synthesis import reference as plain_synthesis
from triton_kernels.synthesis import synthesise

type Work = Callable[..., object]
type Row = list[str]

COLUMNS = ["Milliseconds", "Ours", "Reference", "Usual torch", "`torch.compile`", "Copy"]
PARTS = "splat", "synthesis", "fill"
PATIENCE = 0.5  # seconds to repeat one measurement for
BATCH = 0.01  # seconds of calls between two waits for a GPU


def clock(device: torch.device) -> float:
    """On a CPU, processor time, which other programs disturb least."""
    if device.type == "cpu":
        return time.process_time()
    torch.accelerator.synchronize()
    return time.perf_counter()


def milliseconds(work: Work, device: torch.device) -> float:
    def timed(calls: int) -> float:
        started = clock(device)
        for _ in range(calls):
            work()
        return clock(device) - started

    work()  # Compiles.
    first = timed(1) or BATCH  # Windows counts processor time in ticks.
    calls = int(BATCH / first) + 1
    times = [timed(calls) / calls for _ in range(int(PATIENCE / (first * calls)))]
    return 1000 * median(times or [first])


def gigabytes(work: Work, device: torch.device) -> float:
    """The most memory that the work takes, beyond what is held already."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return (torch.cuda.max_memory_allocated() - before) / 1e9
    process = psutil.Process()
    before = most = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not wait([running], 0.005).done:
            most = max(most, process.memory_info().rss)
        running.result()
    return (most - before) / 1e9


def race(name: str, ours: Work, peers: Sequence[Work], inputs: list[Tensor], out: Tensor) -> Row:
    """`out` is as large as the result. The peers are the reference and the usual way."""
    device = out.device

    def timed(work: Work) -> float:
        return milliseconds(partial(work, *inputs), device)

    cells = [*(f"{timed(work):.3f}" for work in (ours, *peers)), ""]
    if device.type == "cuda":
        torch.compiler.reset()
        cells[-1] = f"{timed(torch.compile(peers[0], dynamic=False)):.3f}"
    # A copy reads and writes, so half the bytes make the same traffic.
    half = torch.rand(sum(tensor.nbytes for tensor in (*inputs, out)) // 8, device=device)
    copy = milliseconds(partial(torch.empty_like(half).copy_, half), device)
    return [name, *cells, f"{copy:.3f}"]


def time_kernels(flow: Tensor, parts: Sequence[str]) -> Iterator[Row]:
    size = flow.shape[1:]
    label = f"{size[1]}x{size[0]}"

    def noise(*shape: int) -> Tensor:
        return torch.randn(1, *shape, *size, device=flow.device)

    peers = [plain_splat.splat, splat_by_index_add]
    for channels in (4, 32) * ("splat" in parts):
        inputs = [noise(channels), flow[None], noise()]
        yield race(f"Splatting, {label}, {channels} channels", splat, peers, inputs, inputs[0])
    for window in (1, 3) * ("synthesis" in parts):
        inputs = [noise(12, 4), noise(12) > -1, noise(2), noise(12, 2), noise(12), noise(12)]
        ways = synthesise, plain_synthesis.synthesise, synthesise_by_unfold
        ours, *plain = (partial(way, window=window) for way in ways)
        yield race(f"Synthesis, {label}, window {window}", ours, plain, inputs, noise(4))


def time_fill(height: int, device: torch.device) -> Row:
    """The middle of nine frames, of which the first and the last are keys."""
    frames = made_up_frames(height, device)
    work = partial(fill, load_interpolator().to(device), frames, 4, SETTING)
    memory, spent = gigabytes(work, device), milliseconds(work, device)
    label = f"{frames[0].key.shape[2]}x{height}"
    return [f"Fill, {label}, in {memory:.1f} GB", f"{spent:.0f}", "", "", "", ""]


def motion(height: int, rendered: Path | None, device: torch.device) -> Tensor:  # [2, H, W]
    if rendered is None:
        return Frame.from_passes(made_up_passes(height, 0, False, device), SETTING).motion[1]
    return enlarged(torch.from_numpy(np.load(rendered)).float().to(device), height)


def enlarged(flow: Tensor, height: int) -> Tensor:  # [2, h, w] -> [2, H, W]
    scale = height / flow.shape[1]
    return scale * interpolate(flow[None], scale_factor=scale, mode="bilinear")[0]


def run_tests() -> int:
    # The cut keeps out tests/conftest.py, which is for tests that start Blender.
    paths = "--confcutdir=tests/triton_kernels", "tests/triton_kernels", "tests/engine/test_fill.py"
    command = [sys.executable, "-m", "pytest", "-q", *paths]
    return subprocess.run(command, cwd=Path(__file__).parents[1]).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    add("--heights", type=int, nargs="+", default=[1080, 2160])
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--flow", type=Path, help="rendered motion for the kernels: an .npy of [2, H, W] pixels")
    add("--tests", action="store_true", help="first run the tests of kernels, networks and fill")
    flags = parser.parse_args()
    if flags.tests and (failure := run_tests()):
        sys.exit(failure)
    torch.manual_seed(0)
    if flags.device.type == "cpu":
        torch.set_num_threads(1)  # Waiting threads spin, which would count as processor time.

    def show(row: Row) -> None:
        print(f"| {' | '.join(row)} |", flush=True)

    show(COLUMNS)
    show(["---"] * len(COLUMNS))
    for height in flags.heights:
        for row in time_kernels(motion(height, flags.flow, flags.device), flags.only):
            show(row)
        if "fill" in flags.only:
            show(time_fill(height, flags.device))


if __name__ == "__main__":
    main()
