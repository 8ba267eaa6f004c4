"""Train the interpolator."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from engine.fill.sources import Sources, gather
from engine.networks.colour import displayed
from engine.networks.interpolator import Interpolator
from shots.training.examples import make_example
from shots.training.loop import device_of, stream, train
from shots.training.variation import Clip

# The members of Sources, then the target.
type Pair = Sequence[Tensor]

# Gathering sources costs as much as learning from them, so each example is drawn several times.
DRAWS = 8
POOL = 75  # batches
# Errors below 57 dB are not worth the network's attention.
NEGLIGIBLE_ERROR = 2e-6


def prepare(clip: Clip, rng: Random) -> Pair:
    example = make_example(clip, rng)
    return *gather(example.frames, example.index, example.setting), example.target


def stacked(pairs: Iterable[Pair]) -> Pair:
    return [torch.stack(parts) for parts in zip(*pairs, strict=True)]


def batches(
    clips: Sequence[Clip], size: int, seeds: range, device: torch.device
) -> Iterator[list[Tensor]]:
    def make(seed: int) -> Pair:
        rng = Random(f"examples {seed}")
        return stacked(prepare(rng.choice(clips), rng) for _ in range(size))

    for batch in stream(make, seeds, device):
        yield [part.to(device, non_blocking=True) for part in batch]


def squared_error(filled: Tensor, target: Tensor) -> Tensor:  # [B, 4, H, W] -> [B, H, W]
    """Summed over alpha too, but divided as PSNR divides an opaque picture's."""
    return (displayed(filled) - displayed(target)).square().sum(1) / 3


def loss_db(network: Interpolator, batch: Pair) -> Tensor:
    """In dB for each example, so that a hard one does not drown the rest."""
    errors = squared_error(network(Sources(*batch[:-1])), batch[-1]).mean((1, 2))
    return 10 * (errors + NEGLIGIBLE_ERROR).log10().mean()


def validator(clips: Sequence[Clip], device: torch.device) -> Callable[[Interpolator], float]:
    fixed = list(batches(clips, 16, range(len(clips) // 2 + 1), device))

    @torch.no_grad()
    def validate(network: Interpolator) -> float:
        return sum(loss_db(network.to(device), batch).item() for batch in fixed) / len(fixed)

    return validate


def fit(
    network: Interpolator,
    clips: Sequence[Clip],
    validate: Callable[[], float],
    steps: int,
    batch: int,
    checkpoint: Path,
) -> None:
    device, compiled = device_of(network), torch.compile(loss_db, dynamic=False)
    pool: deque[Pair] = deque(maxlen=POOL * batch)
    # Most CPUs only imitate bfloat16, slowly.
    halved = device.type != "cpu" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    supply: Iterator[Pair] = iter(())

    def loss_of_batch(rng: Random) -> Tensor:
        nonlocal supply
        if not pool:
            # Seeded by the first step, so that a resumed run meets new examples.
            first = rng.getrandbits(40)
            supply = batches(clips, max(batch // DRAWS, 1), range(first, 2**41), device)
        for _ in range(1 if pool else POOL):
            pool.extend(zip(*next(supply), strict=True))
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            return compiled(network, stacked(rng.sample(pool, batch)))

    train(network, loss_of_batch, validate, steps, 3e-3, checkpoint)
