"""Train the interpolator."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from engine.fill.sources import Sources, gather
from engine.networks.colour import displayed
from engine.networks.interpolator import Interpolator
from shots.training.examples import Clip, make_example
from shots.training.loop import train

type Pair = tuple[Sources, Tensor]

BATCH = 8
# Gathering sources costs as much as learning from them, so each example is drawn several times.
POOL = 600
# Errors below 57 dB are not worth the network's attention.
NEGLIGIBLE_ERROR = 2e-6


def prepare(clip: Clip, rng: Random) -> Pair:
    example = make_example(clip, rng)
    return gather(example.frames, example.index, example.setting), example.target


def squared_error(filled: Tensor, target: Tensor) -> Tensor:  # [B, 4, H, W] -> [B, H, W]
    """Summed over alpha too, but divided as PSNR divides an opaque picture's."""
    return (displayed(filled) - displayed(target)).square().sum(1) / 3


def loss_db(network: Callable[[Sources], Tensor], pairs: Iterable[Pair]) -> Tensor:
    """In dB for each example, so that a hard one does not drown the rest."""
    sources, targets = zip(*pairs, strict=True)
    filled = network(Sources(*map(torch.stack, zip(*sources, strict=True))))
    errors = squared_error(filled, torch.stack(targets)).mean((1, 2))
    return 10 * (errors + NEGLIGIBLE_ERROR).log10().mean()


def validator(clips: Sequence[Clip]) -> Callable[[Interpolator], float]:
    rng = Random(0)
    batches = [[prepare(clip, rng) for _ in range(4)] for clip in clips]

    @torch.no_grad()
    def validate(network: Interpolator) -> float:
        return sum(loss_db(network, batch).item() for batch in batches) / len(batches)

    return validate


def fit(
    network: Interpolator,
    clips: Sequence[Clip],
    validate: Callable[[], float],
    steps: int,
    checkpoint: Path,
) -> None:
    pool: deque[Pair] = deque(maxlen=POOL)
    compiled = torch.compile(network, dynamic=False)

    def loss_of_batch(rng: Random) -> Tensor:
        for _ in range(1 if pool else POOL // 4):
            pool.append(prepare(rng.choice(clips), rng))
        with torch.autocast("cpu", torch.bfloat16):
            return loss_db(compiled, rng.sample(pool, BATCH))

    train(network, loss_of_batch, validate, steps, 3e-3, checkpoint)
