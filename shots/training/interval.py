"""Train the interval network on the errors that the interpolator really makes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from engine.fill.sources import Sources, gather
from engine.networks.interpolator import Interpolator
from engine.networks.interval import (
    CELL,
    IntervalNetwork,
    adjacent,
    digest,
    fill_error,
    pair_features,
    tracks,
)
from shots.training.examples import make_example
from shots.training.interpolator import Pair, squared_error, stacked
from shots.training.loop import device_of, stream, train
from shots.training.variation import Clip

NEGLIGIBLE_ERROR = 5e-7
JITTER = 0.1


class Cases(NamedTuple):
    """Fills that were made and measured. Each member has a batch axis in front."""

    features: Tensor  # [OWN_FEATURES, h, w]
    neighbours: Tensor  # [PAIR_FEATURES, h, w]
    pairs: Tensor  # [2, PAIR_FEATURES, h, w], with the key before and the key after
    has_key: Tensor  # [2, 1, 1], bool
    samples: Tensor  # [4, 1, 1], as `fill_error` takes them
    error: Tensor  # [cells down, cells across]


def prepare(clip: Clip, rng: Random) -> Pair:
    """A case without its error, then the sources and the target that will give the error."""
    example = make_example(clip, rng, whole_tiles=True)
    frames, index, setting = example.frames, example.index, example.setting
    digests = [digest(probe, setting) for probe in example.probes]
    stops = tracks(digests, index)
    pairs = pair_features(digests, index, stops)
    # Stops run outwards, so the first key on each side is the nearest.
    keyed = [row for row, stop in enumerate(stops) if frames[stop.index].key.all()]
    sides = [[row for row in keyed if (stops[row].index - index) * way > 0] for way in (-1, 1)]
    samples = [
        frames[i].samples.max().item() if 0 <= i < len(frames) and not setting.features_only else 0
        for i in (index, index - 1, index + 1)
    ]
    counts = torch.tensor([*samples, setting.key_samples]) / example.probes[0].samples.max()
    return (
        digests[index].features,
        adjacent(pairs, index, stops),
        pairs[[side[0] if side else 0 for side in sides]],
        torch.tensor([bool(side) for side in sides]).view(2, 1, 1),
        counts.view(4, 1, 1),
        *gather(frames, index, setting),
        example.target,
    )


@torch.no_grad()
def measure(interpolator: Interpolator, clips: Sequence[Clip], each: int) -> Cases:
    def make(index: int) -> Pair:
        rng = Random(f"cases {index}")
        return stacked(prepare(clips[index], rng) for _ in range(each))

    device, known, cases = device_of(interpolator), len(Cases._fields) - 1, []
    for batch in stream(make, range(len(clips)), device):
        *parts, target = (part.to(device) for part in batch)
        errors = squared_error(interpolator(Sources(*parts[known:])), target)
        cases.append([*parts[:known], avg_pool2d(errors, CELL)])
    return Cases(*map(torch.cat, zip(*cases, strict=True)))


def predict(network: IntervalNetwork, cases: Cases) -> Tensor:
    """The error against a target, whose own noise is a key tile's."""
    before, after = (
        torch.where(cases.has_key[:, side], network.mismatch(cases.features, pairs), 1e6)
        for side, pairs in enumerate(cases.pairs.unbind(1))
    )
    own, previous, following, key = cases.samples.unbind(1)
    noise, falloff, pooling = network.own_error(cases.features, cases.neighbours)
    error, floor = fill_error(noise, falloff, pooling, own, previous, following, key, before, after)
    return error + floor


def deviance(network: IntervalNetwork, cases: Cases) -> Tensor:
    """Least where the prediction is the mean error. A squared log would aim below the mean."""
    miss = ((cases.error + NEGLIGIBLE_ERROR) / (predict(network, cases) + NEGLIGIBLE_ERROR)).log()
    # Beyond twenty times the prediction, one cell would throw the whole step.
    held = miss.clamp(max=3)
    return (held.exp() * (1 + miss - held) - miss - 1).mean()


def jittered(features: Tensor) -> Tensor:  # [..., h, w]
    """Without this, the network knows each clip by its features' exact levels."""
    return features + JITTER * torch.randn_like(features[..., :1, :1])


def fit(
    network: IntervalNetwork,
    cases: Cases,
    validate: Callable[[], float],
    steps: int,
    batch: int,
    checkpoint: Path,
) -> None:
    def loss_of_batch(rng: Random) -> Tensor:
        rows = torch.tensor(rng.choices(range(len(cases.error)), k=batch))
        flips = [axis for axis in (-1, -2) if rng.random() < 0.5]
        drawn = Cases(*(part[rows].flip(flips) for part in cases))
        return deviance(network, Cases._make([*map(jittered, drawn[:3]), *drawn[3:]]))

    train(network, loss_of_batch, validate, steps, 3e-3, checkpoint)
