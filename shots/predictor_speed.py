"""Time predictor training and `refine`: `python -m shots.predictor_speed`. It needs no Blender."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import torch

from engine.motion import refine
from shots.peers import train_at_once
from triton_kernels.predictors import classic, flattened, reference, train
from triton_kernels.predictors.sampling import PARAMETERS, pattern, random_warps
from triton_kernels.predictors.terms import Terms

REPEATS = 3


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def seconds(work: Callable[[], object], device: str = "cpu") -> float:
    """The best of a few runs, after one that compiles. CPU time, but wall time for a GPU."""
    clock, times = time.process_time if device == "cpu" else time.perf_counter, []
    for _ in range(1 + REPEATS):
        started = clock()
        work()
        if device != "cpu":
            torch.accelerator.synchronize()
        times.append(clock() - started)
    return min(times[1:])


@dataclass(frozen=True)
class Training:
    warp: str = "translation"
    pattern: str = "lattice"
    radius: int = 8
    warps: int = 5000

    def costs(self, device: str = "cpu", peers: bool = True) -> dict[str, float]:
        """Seconds for each patch, but "build", which is spent once."""
        offsets, warps = pattern(self.pattern, self.radius), random_warps(self.warp, self.warps)
        started = time.process_time()
        terms = Terms.build(offsets, warps)
        costs = {"build": time.process_time() - started}
        # Each gets a batch that suits it: the peers' large arrays must fit a cache, or the GPU.
        many, few = (256, 16) if device == "cpu" else (4096, 4096)
        side, offsets, warps = 2 * terms.radius + 1, offsets.to(device), warps.to(device)
        patches = torch.rand(many, side, side, generator=torch.Generator().manual_seed(0))
        patches, noise = patches.to(device), torch.full([many], 1e-3, device=device)
        costs["ours"] = seconds(partial(train, patches, noise, terms), device) / many
        if peers:
            patches, noise = patches[:few], noise[:few]
            names = "entries", "first", "second", "coefficients"
            moved = replace(terms, **{name: getattr(terms, name).to(device) for name in names})
            inputs = *flattened(patches, noise), moved
            costs["plain"] = seconds(partial(reference.train, *inputs), device) / few
            if device != "cpu":
                compiled = torch.compile(train_at_once, dynamic=False)
                costs["compiled"] = seconds(partial(compiled, *inputs), device) / few
            resampled = partial(classic.train, patches, noise, offsets, warps)
            costs["classic"] = seconds(resampled, device) / few
        return costs


def patches_a_second(device: str) -> float:
    """For `refine` on a grid over a 1920x1080 picture."""
    picture = torch.rand(1080, 1920, generator=torch.Generator().manual_seed(0)).to(device)
    points = torch.cartesian_prod(torch.arange(0, 1920, 8), torch.arange(0, 1080, 8)).to(device)
    return len(points) / seconds(partial(refine, picture, picture, points, points + 0.5), device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    device = parser.parse_args().device
    print("| Microseconds a patch | Ours | Plain torch | Classic | `torch.compile` |")
    print("| --- " * 5 + "|")
    with one_thread():
        for warp in PARAMETERS:
            costs = Training(warp).costs(device)
            names = "ours", "plain", "classic", "compiled"
            cells = (f"{1e6 * costs[name]:.2f}" if name in costs else "" for name in names)
            print(f"| Training, {warp} | {' | '.join(cells)} |", flush=True)
        print(f"| `refine` | {1e6 / patches_a_second(device):.2f} | | | |")


if __name__ == "__main__":
    main()
