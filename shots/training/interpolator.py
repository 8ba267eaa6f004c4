"""Train the interpolator."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from engine.fill.sources import Sources, gather
from engine.fill.tracks import follow, normalised, pixel_grid
from engine.networks.colour import displayed
from engine.networks.interpolator import Interpolator
from shots.training.examples import Mode, make_example
from shots.training.loop import device_of, stream, train
from shots.training.variation import Clip

# The members of Sources and the truth, each for two frames in a row; then where the first frame's
# pixels are in the second, and whether they are seen there.
type Parts = Sequence[Tensor]

# Gathering sources costs more than learning from them, so each example is drawn several times.
DRAWS = 8
POOL = 30  # batches
# Errors below 57 dB are not worth the network's attention.
NEGLIGIBLE_ERROR = 2e-6
FLICKER = 0.25  # its weight beside the squared error


def stacked(examples: Iterable[Parts]) -> Parts:
    return [torch.stack(parts) for parts in zip(*examples, strict=True)]


def prepare(clip: Clip, rng: Random, mode: Mode = "mixed") -> Parts:
    example = make_example(clip, rng, mode)
    sources = stacked(gather(example.frames, index, example.setting) for index in example.pair)
    motions = [frame.motion for frame in example.frames]
    stop = next(follow(motions, example.pair[0], 1, pixel_grid(example.truths)))
    seen = (stop.miss < 0.5) & ~stop.outside
    return *sources, example.truths, normalised(stop.points, example.truths), seen


def random_examples(
    clips: Sequence[Clip], seeds: range, device: torch.device, mode: Mode
) -> Iterator[Parts]:
    def make(seed: int) -> Parts:
        rng = Random(f"examples {seed}")
        return prepare(rng.choice(clips), rng, mode)

    for example in stream(make, seeds, device):
        yield [part.to(device, non_blocking=True) for part in example]


def power(gap: Tensor) -> Tensor:  # [..., 4, H, W] -> [..., H, W]
    """Summed over alpha too, but divided as PSNR divides an opaque picture's."""
    return gap.square().sum(-3) / 3


def errors(network: Interpolator, batch: Parts) -> tuple[Tensor, Tensor]:  # each [B]
    """The squared error of the frames, and of their change along the motion."""
    *sources, truths, places, seen = batch
    filled = network(Sources(*(part.flatten(0, 1) for part in sources))).view_as(truths)
    gaps = displayed(filled) - displayed(truths)
    change = grid_sample(gaps[:, 1], places, align_corners=False) - gaps[:, 0]
    return power(gaps).mean((1, 2, 3)), power(change * seen).mean((1, 2))


def decibels(error: Tensor) -> Tensor:
    """The mean in dB, so that a hard example does not drown the rest."""
    return 10 * (error + NEGLIGIBLE_ERROR).log10().mean()


def loss_db(network: Interpolator, batch: Parts) -> Tensor:
    error, flicker = errors(network, batch)
    return decibels(error + FLICKER * flicker)


def validator(
    clips: Sequence[Clip], device: torch.device, mode: Mode = "mixed"
) -> Callable[[Interpolator], tuple[float, float]]:
    """Gives a network's error and flicker in dB, always on the same examples."""

    def make(seed: int) -> Parts:
        # A seed each, so that every mode meets the same pictures.
        return stacked(prepare(clips[seed], Random(f"{seed} {n}"), mode) for n in range(6))

    fixed = [[part.to(device) for part in b] for b in stream(make, range(len(clips)), device)]

    @torch.no_grad()
    def validate(network: Interpolator) -> tuple[float, float]:
        found = zip(*(errors(network.to(device), batch) for batch in fixed), strict=True)
        error, flicker = (decibels(torch.cat(parts)).item() for parts in found)
        return error, flicker

    return validate


def fit(
    network: Interpolator,
    clips: Sequence[Clip],
    validate: Callable[[], float],
    steps: int,
    batch: int,
    checkpoint: Path,
    mode: Mode = "mixed",
) -> None:
    device, compiled = device_of(network), torch.compile(loss_db, dynamic=False)
    pool: deque[Parts] = deque(maxlen=POOL * batch)
    # Most CPUs only imitate bfloat16, slowly.
    halved = device.type != "cpu" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    supply: Iterator[Parts] = iter(())
    owed = 0.0  # examples

    def loss_of_batch(rng: Random) -> Tensor:
        nonlocal supply, owed
        if not pool:
            # Seeded by the first step, so that a resumed run meets new examples.
            supply = random_examples(clips, range(rng.getrandbits(40), 2**41), device, mode)
            owed = 4 * batch
        owed += batch / DRAWS
        while owed >= 1:
            pool.append(next(supply))
            owed -= 1
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            return compiled(network, stacked(rng.sample(pool, batch)))

    train(network, loss_of_batch, validate, steps, 3e-3, checkpoint)
