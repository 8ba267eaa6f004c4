"""Train the interval network on the errors that the interpolator really makes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from engine.fill.sources import Sources, gather
from engine.networks.colour import displayed
from engine.networks.interpolator import Interpolator
from engine.networks.interval import (
    CELL,
    STRIDE,
    IntervalNetwork,
    adjacent,
    digest,
    fill_error,
    key_error,
    pair_features,
    tracks,
)
from shots.training.examples import make_example
from shots.training.interpolator import Parts, power, stacked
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
    errors: Tensor  # [2, cells down, cells across]: the fill's, and the full render's


def prepare(clip: Clip, rng: Random) -> list[Parts]:
    """Two cases without their errors, each followed by its sources, full render and truth."""
    example = make_example(clip, rng, planned=True)
    frames, setting = example.frames, example.setting
    digests = [digest(probe, setting) for probe in example.probes]

    def case(index: int) -> Parts:
        stops = tracks(digests, index)
        pairs = pair_features(digests, index, stops)
        # Stops run outwards, so the first key on each side is the nearest.
        keyed = [row for row, stop in enumerate(stops) if frames[stop.index].key.all()]
        sides = [[row for row in keyed if (stops[row].index - index) * way > 0] for way in (-1, 1)]
        usable = range(len(frames) * (not setting.features_only))
        near = index, index - 1, index + 1
        samples = [frames[i].samples.max().item() if i in usable else 0 for i in near]
        counts = torch.tensor([*samples, setting.key_samples]) / example.probes[0].samples.max()
        return (
            digests[index].features,
            adjacent(pairs, index, stops),
            pairs[[side[0] if side else 0 for side in sides]],
            torch.tensor([bool(side) for side in sides]).view(2, 1, 1),
            counts.view(4, 1, 1),
            *gather(frames, index, setting),
        )

    ends = zip(example.pair, example.fulls, example.truths, strict=True)
    return [(*case(index), full, truth) for index, full, truth in ends]


@torch.no_grad()
def measure(interpolator: Interpolator, clips: Sequence[Clip], plans: int) -> Cases:
    def make(number: int) -> Parts:
        return stacked(prepare(clips[number % len(clips)], Random(f"cases {number}")))

    device, known, cases = device_of(interpolator), len(Cases._fields) - 1, []
    for batch in stream(make, range(plans * len(clips)), device):
        *parts, full, truth = (part.to(device) for part in batch)
        pictures = torch.stack([interpolator(Sources(*parts[known:])), full], 1)
        errors = power(displayed(pictures) - displayed(truth[:, None]))
        cases.append([*parts[:known], avg_pool2d(errors, CELL)])
    return Cases(*map(torch.cat, zip(*cases, strict=True)))


def predict(network: IntervalNetwork, cases: Cases) -> Tensor:  # as Cases.errors
    before, after = (
        torch.where(cases.has_key[:, side], network.mismatch(cases.features, pairs), 1e6)
        for side, pairs in enumerate(cases.pairs.unbind(1))
    )
    own, previous, following, key = cases.samples.unbind(1)
    noise, falloff, pooling, shared = network.own_error(cases.features, cases.neighbours)
    floor = key_error(noise, falloff, key)
    fill = fill_error(noise, falloff, pooling, floor, own, previous, following, key, before, after)
    return torch.stack([fill, floor], 1) + shared[:, None]


def deviance(network: IntervalNetwork, cases: Cases) -> Tensor:
    """Least where the prediction is the mean error. A squared log would aim below the mean."""
    miss = ((cases.errors + NEGLIGIBLE_ERROR) / (predict(network, cases) + NEGLIGIBLE_ERROR)).log()
    # Beyond twenty times the prediction, one cell would throw the whole step.
    held = miss.clamp(max=3)
    return (held.exp() * (1 + miss - held) - miss - 1).mean()


@torch.no_grad()
def rank_correlations(network: IntervalNetwork, cases: Cases, clips: int) -> dict[str, list[float]]:
    """With the true error where there is a key: the network's, and a simple rule's.

    The rule is the squared difference between the denoised probe and the nearest key's, warped.
    """

    def ranked(maps: Tensor) -> Tensor:  # [3, ...] -> [2]
        return torch.corrcoef(maps.flatten(1).argsort().argsort().float())[0, 1:]

    differences = (6 * cases.pairs[:, :, 0]).expm1().where(cases.has_key, torch.inf)
    rule = avg_pool2d(differences, CELL // STRIDE).amin(1)
    maps = torch.stack([cases.errors[:, 0], predict(network, cases)[:, 0], rule])
    keyed = cases.has_key.flatten(1).any(1)
    # `measure` goes round the clips, two cases at a time.
    owners = torch.arange(len(keyed), device=keyed.device) // 2 % clips
    within = [ranked(maps[:, keyed & (owners == clip)]) for clip in owners[keyed].unique()]
    tiles = avg_pool2d(maps[:, keyed], min(64 // CELL, maps.shape[-1]))
    return {
        "of all tiles": ranked(tiles).tolist(),
        "of the cells within a clip": torch.stack(within).mean(0).tolist(),
    }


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
        rows = torch.tensor(rng.choices(range(len(cases.errors)), k=batch))
        flips = [axis for axis in (-1, -2) if rng.random() < 0.5]
        drawn = Cases(*(part[rows].flip(flips) for part in cases))
        return deviance(network, Cases._make([*map(jittered, drawn[:3]), *drawn[3:]]))

    train(network, loss_of_batch, validate, steps, 3e-3, checkpoint)
