"""The interval network: it predicts the fill's error from probes, without filling.

For each cell of a frame it gives the error of the frame's own samples, and for each other frame
the error that a key tile there would bring. `fill_error` joins these for any plan.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad, relu

from engine.fill.frame import Frame, Setting
from engine.fill.sources import magnitude, surface_gaps
from engine.fill.tracks import Stop, fetch, follow, length, pixel_grid
from engine.networks.colour import displayed, encode_rgba
from engine.networks.interpolator import conv
from engine.networks.planes import blurred, halve

STRIDE = 4  # pixels between the points that are followed
CELL = 16  # pixels
OWN_FEATURES, PAIR_FEATURES = 14, 12
TYPICAL_LOG_ERROR = -10.0
MOST_SAMPLES = 256  # that the shipped weights have seen


@dataclass(frozen=True)
class IntervalConfig:
    fine: int = 16  # width at the points
    coarse: int = 32  # width at the cells


@dataclass(frozen=True)
class Digest:
    """All that the network needs of one probe."""

    blurred: Tensor  # [13, H / 2, W / 2]: denoised colour, raw colour, surface
    motion: Tensor  # [2, 2, H, W]
    points: Tensor  # [2, H / STRIDE, W / STRIDE]
    features: Tensor  # [OWN_FEATURES, H / STRIDE, W / STRIDE]


class OwnError(NamedTuple):
    """Each [..., cells down, cells across]."""

    noise: Tensor  # the probe's squared error
    falloff: Tensor  # the power of the samples by which that falls
    pooling: Tensor  # what a sample of a neighbouring frame is worth here
    shared: Tensor  # the error against the truth that a key tile has too, beyond its noise


def key_error[Number: (float, Tensor)](
    noise: Number,
    falloff: Number,
    key_samples: Number,  # in probes' worth
) -> Number:
    """A key tile's squared error against the truth."""
    error: Number = noise * key_samples**-falloff
    return error


def fill_error[Number: (float, Tensor)](
    noise: Number,
    falloff: Number,
    pooling: Number,
    floor: Number,  # from `key_error`
    samples: Number,  # this and the next three in probes' worth; none in features-only mode
    previous: Number,  # the samples of the frame before
    following: Number,
    key_samples: Number,
    before: Number,  # the mismatch with the key tile on each side; infinite where there is none
    after: Number,
) -> Number:
    """A filled cell's squared error against the truth. Precisions add up."""
    # A neighbour's samples count for less as they near a key tile's, which is a source itself.
    neighbours = previous / (1 + 4 * previous / key_samples)
    neighbours += following / (1 + 4 * following / key_samples)
    own: Number = (samples + pooling * neighbours + 1e-9) ** falloff / noise
    return 1 / (own + 1 / (floor + before) + 1 / (floor + after))


def digest(frame: Frame, setting: Setting) -> Digest:
    def energy(gap: Tensor, unit: float) -> Tensor:
        mean = avg_pool2d(gap.square().sum(0, keepdim=True), STRIDE, ceil_mode=True)
        return magnitude(mean.sqrt(), unit)

    def detail(image: Tensor) -> Tensor:
        return image - blurred(image, 1)

    colour, raw = displayed(frame.probe), displayed(encode_rgba(frame.raw))
    grain, (albedo, normal, _) = raw - colour, frame.surface.split([3, 3, 1])
    means = torch.cat([colour[:3].mean(0, keepdim=True), frame.samples.log() / 2 - 1])
    constants = [math.log(min(setting.key_samples, MOST_SAMPLES)) / 2 - 2.5, setting.same_seed]
    constants += [not setting.denoised, setting.features_only]
    means = avg_pool2d(means, STRIDE, ceil_mode=True)
    features = [
        energy(grain, 0.003),
        energy(grain - detail(grain), 0.001),
        energy(detail(colour), 0.001),
        energy(detail(albedo), 0.003),
        energy(detail(normal), 0.005),
        energy(frame.motion.flatten(0, 1), 0.1),
        energy(detail(frame.motion.flatten(0, 1)), 0.01),
        energy(frame.motion.sum(0), 0.05),
        means,
        means.new_tensor(constants).view(4, 1, 1).expand(-1, *means.shape[1:]),
    ]
    planes = pad(torch.cat([colour[:3], raw[:3], frame.surface]), [1, 2, 1, 2], "replicate")
    points = pixel_grid(colour)[:, ::STRIDE, ::STRIDE] + STRIDE // 2
    last = points.new_tensor([colour.shape[2] - 1, colour.shape[1] - 1]).view(2, 1, 1)
    return Digest(avg_pool2d(planes, 4, 2), frame.motion, points.minimum(last), torch.cat(features))


def tracks(digests: Sequence[Digest], index: int) -> list[Stop]:
    """Where a frame's points are in each of the other frames."""
    motions, points = [digest.motion for digest in digests], digests[index].points
    return [stop for way in (-1, 1) for stop in follow(motions, index, way, points)]


def pair_features(digests: Sequence[Digest], index: int, stops: Sequence[Stop]) -> Tensor:
    """[stops, PAIR_FEATURES, h, w]: how a frame differs from others, along its tracks."""
    own = digests[index]
    here = fetch(own.blurred, own.points / 2 - 0.25)
    pairs = [here.new_zeros(0, PAIR_FEATURES, *here.shape[1:])]
    for stop in stops:
        there = fetch(digests[stop.index].blurred, stop.points / 2 - 0.25)
        travel = length(stop.points - own.points)
        features = [
            magnitude(here[:3] - there[:3], 0.001),
            magnitude(here[3:6] - there[3:6], 0.001),
            *surface_gaps(here[6:], there[6:]),
            magnitude(stop.miss, 0.05),
            magnitude(stop.worst_miss, 0.05),
            stop.phase,
            stop.outside,
            magnitude(travel, 0.5),
            (travel / 256).clamp(max=2),
            torch.full_like(travel, math.log(abs(stop.index - index)) / 2),
        ]
        pairs.append(torch.cat(features)[None])
    return torch.cat(pairs)


def adjacent(pairs: Tensor, index: int, stops: Sequence[Stop]) -> Tensor:
    """The mean of the pair features with the previous and the next frame."""
    rows = [row for row, stop in enumerate(stops) if abs(stop.index - index) == 1]
    return pairs[rows].sum(0) / max(len(rows), 1)


class Tower(nn.Module):
    """From features at the points to logs of errors at the cells."""

    def __init__(self, inputs: int, outputs: int, config: IntervalConfig) -> None:
        super().__init__()
        fine, coarse = config.fine, config.coarse
        self.entry, self.fine = conv(inputs, fine, 1), conv(fine, fine)
        self.middle, self.coarse = conv(fine, coarse, 1), conv(coarse, coarse)
        self.local, self.wide = conv(fine, outputs, 1), conv(coarse, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        features = relu(self.entry(features))
        features = relu(features + self.fine(features))
        # Errors add up, and not their logs: one bad point makes a bad cell.
        local = halve(halve((3 * self.local(features)).clamp(-20, 20).exp())).log()
        wide: Tensor = self.wide(relu(self.coarse(halve(relu(self.middle(halve(features)))))))
        return local + wide


class IntervalNetwork(nn.Module):
    def __init__(self, config: IntervalConfig) -> None:
        super().__init__()
        self.config = config
        self.own_tower = Tower(OWN_FEATURES + PAIR_FEATURES, 4, config)
        self.pair_tower = Tower(OWN_FEATURES + PAIR_FEATURES, 1, config)

    def own_error(
        self,
        features: Tensor,  # [B, OWN_FEATURES, h, w]
        neighbours: Tensor,  # [B, PAIR_FEATURES, h, w], from `adjacent`
    ) -> OwnError:
        logs = self.own_tower(torch.cat([features, neighbours], 1))
        noise, shared = (logs[:, :2] + TYPICAL_LOG_ERROR).exp().unbind(1)
        falloff, pooling = logs[:, 2:].unbind(1)
        # Plain averaging gives a power of 1, and a denoiser about a half.
        falloff = 0.35 + 0.65 * (falloff / 3).sigmoid()
        return OwnError(noise, falloff, 4 * (pooling - 2).sigmoid(), shared / 10)

    def mismatch(self, features: Tensor, pairs: Tensor) -> Tensor:  # [B, cells down, across]
        logs: Tensor = self.pair_tower(torch.cat([features, pairs], 1))[:, 0]
        return (logs + TYPICAL_LOG_ERROR).exp()
