"""The interpolator: it weighs a frame's sources, and never outputs a colour of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from engine.fill.resampling import split_bands, suits
from engine.fill.sources import EVIDENCE, SOURCES, Sources
from engine.fill.tracks import pixel_grid
from engine.networks.planes import double, either, halve
from triton_kernels.splat import splat
from triton_kernels.synthesis import synthesise

# Differences in encoded colour are seen finely below this size, and coarsely above it.
NOTICEABLE = 0.02


@dataclass(frozen=True)
class InterpolatorConfig:
    encoder: int = 8
    trunk: tuple[int, ...] = (32, 48, 64, 96)  # widths, each level at half the size of the last
    windows: tuple[int, ...] = (1, 1, 1, 1)  # for each frequency band, from the finest
    key_size: int = 2


def conv(inputs: int, outputs: int, size: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2)


def project(layer: nn.Conv2d, image: Tensor, channels_last: bool) -> Tensor:
    """A 1x1 convolution as a matrix product, which changes the layout at no cost."""
    assert layer.bias is not None
    matrix, planes = layer.weight.flatten(1).expand(len(image), -1, -1), image.flatten(2)
    if channels_last:
        out = torch.baddbmm(layer.bias, planes.mT, matrix.mT)
        return out.view(len(image), *image.shape[2:], -1).permute(0, 3, 1, 2)
    return torch.baddbmm(layer.bias[:, None], matrix, planes).view(len(image), -1, *image.shape[2:])


def plain_bands(planes: Tensor) -> tuple[Tensor, Tensor]:
    """The planes at half their size, and the detail that this lacks."""
    coarse = halve(planes)
    return coarse, planes - double(coarse, planes)


def squash(gap: Tensor) -> Tensor:
    return gap / (gap.abs() + NOTICEABLE)


def encoded(encoder: nn.Sequential, views: Tensor) -> Tensor:
    first, _, last = encoder
    assert isinstance(last, nn.Conv2d)
    return project(last, relu(first(views.contiguous(memory_format=torch.channels_last))), False)


def arrive(described: Tensor, motion: Tensor) -> tuple[Tensor, Tensor]:
    """Splat a neighbour's description, and say where that reached."""
    splatted, reached = splat(described[:, :-1], motion, described[:, -1])
    return splatted, reached[:, None]


class Trunk(nn.Module):
    """A U-Net that returns its features at every level."""

    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.entry = conv(inputs, widths[0], 1)
        self.widen = nn.ModuleList(conv(a, b) for a, b in pairwise(widths))
        self.narrow = nn.ModuleList(conv(b, a, 1) for a, b in pairwise(widths))
        self.down = nn.ModuleList(conv(width, width) for width in widths)
        self.up = nn.ModuleList(conv(width, width) for width in widths[:-1])

    def forward(self, features: Tensor) -> list[Tensor]:
        """From what `entry` gives."""
        levels: list[Tensor] = []
        for level, down in enumerate(self.down):
            if level:
                features = self.widen[level - 1](halve(relu(features)))
            features = down(relu(features)).add_(features)
            levels.append(features)
        for level in reversed(range(len(self.up))):
            coarse = self.narrow[level](relu(levels[level + 1]))
            features = levels[level] + double(coarse, levels[level], "nearest")
            levels[level] = self.up[level](relu(features)).add_(features)
        return levels


class Band(nn.Module):
    """Kernel synthesis for one frequency band."""

    def __init__(self, width: int, key_size: int, window: int) -> None:
        super().__init__()
        self.window, self.sizes = window, [key_size, SOURCES, SOURCES, SOURCES]
        self.head = conv(width, sum(self.sizes), 1)
        self.keys = nn.Parameter(torch.randn(key_size, 3) / 3)

    def forward(
        self,
        features: Tensor,  # [B, width, H, W]
        gaps: Tensor,  # [B, SOURCES, 4, H, W]
        mask: Tensor,  # [B, SOURCES, H, W]
    ) -> Tensor:  # [B, 4, H, W]
        queries, scales, biases, slopes = self.read(features)
        # A softmax stays between its sources. Slopes go beyond them, which undoes a fetch's blur.
        beyond = (slopes[:, :, None] * gaps).sum(1) / 4
        return self.blend(queries, scales, biases, gaps, mask) + beyond

    def read(self, features: Tensor) -> tuple[Tensor, ...]:
        return tuple(project(self.head, relu(features).float(), False).float().split(self.sizes, 1))

    def keys_of(self, gaps: Tensor) -> Tensor:  # [B, SOURCES, key size, H, W]
        with torch.autocast(gaps.device.type, enabled=False):
            keys: Tensor = self.keys @ squash(gaps[:, :, :3]).flatten(3)
        return keys.view(*keys.shape[:3], *gaps.shape[3:])

    def blend(
        self, queries: Tensor, scales: Tensor, biases: Tensor, gaps: Tensor, mask: Tensor
    ) -> Tensor:
        keys = self.keys_of(gaps)
        if self.window > 1:
            # A pixel's place joins its key, so that a large scale keeps to the window's centre.
            place = 2 * pixel_grid(gaps)
            queries = torch.cat([queries, place.expand(len(gaps), -1, -1, -1)], 1)
            keys = torch.cat([keys, place.expand(len(gaps), SOURCES, -1, -1, -1)], 2)
        return synthesise(gaps, mask, queries, keys, 1 + scales, 2 * biases, self.window)


class Interpolator(nn.Module):
    def __init__(self, config: InterpolatorConfig, band: type[Band] = Band) -> None:
        super().__init__()
        self.config, width = config, config.encoder
        self.partial_encoder = nn.Sequential(conv(6, width), nn.ReLU(), conv(width, width, 1))
        # Its last channel is the importance for splatting.
        self.full_encoder = nn.Sequential(conv(9, width), nn.ReLU(), conv(width, width, 1))
        self.trunk = Trunk(4 * (SOURCES - 1) + 3 + EVIDENCE + 3 * width, config.trunk)
        self.bands = nn.ModuleList(
            band(trunk, config.key_size, window)
            for trunk, window in zip(config.trunk, config.windows, strict=False)
        )

    def describe(self, views: Tensor) -> Tensor:  # [B, 9, H, W] -> [B, encoder, H, W]
        """What neighbouring frames send along their motion."""
        return encoded(self.full_encoder, views)

    def encode(
        self,
        base: Tensor,  # [B, 4, H, W], the first source
        gaps: Tensor,  # [B, SOURCES, 4, H, W], from the base
        evidence: Tensor,
        own: Tensor,  # [B, encoder, H, W], from the partial encoder
        arrived: Sequence[Tensor],  # from `arrive`, for the previous and then the next frame
    ) -> Tensor:  # [B, trunk's first width, H, W]
        """Each pixel alone."""
        sizes = (1 + gaps[:, 1:].square().sum(2) / 0.002**2).log() / 6
        parts = squash(gaps[:, 1:, :3]).flatten(1, 2), sizes, base[:, :3], evidence, own, *arrived
        return project(self.trunk.entry, torch.cat([part.to(own.dtype) for part in parts], 1), True)

    def forward(self, sources: Sources) -> Tensor:  # [B, 4, H, W], encoded
        """Blend sources that have a batch axis in front. Any riders get the colour's kernels."""
        base = sources.colours[:, 0]
        gaps = sources.colours - base[:, None]
        own = encoded(self.partial_encoder, sources.views[:, 0, 3:])
        described = self.describe(sources.views[:, 1:].flatten(0, 1))
        arrived = torch.cat(arrive(described, sources.arrivals.flatten(0, 1)), 1)
        arrived = arrived.unflatten(0, (-1, 2)).flatten(1, 2)
        features = self.encode(base, gaps[:, :, :4], sources.evidence, own, [arrived])
        return base + self.blend(self.trunk(features), gaps, sources.mask)

    def blend(self, levels: Sequence[Tensor], gaps: Tensor, mask: Tensor) -> Tensor:
        """What to add to the first source."""
        # Band by band, so that detail can come from a key tile and the light from the probe.
        planes, blends = gaps.flatten(1, 2), []
        for level, band in enumerate(self.bands):
            detail = planes
            if band is not self.bands[-1]:
                planes, detail = (split_bands if suits(planes) else plain_bands)(planes)
            blends.append(band(levels[level], detail.unflatten(1, (SOURCES, -1)), mask))
            mask = either(mask)
        blend = blends.pop()
        for finer in reversed(blends):
            blend = finer + double(blend, finer)
        # Bands that choose differently can ring, so stay near the colours that the sources have.
        least, most = gaps.amin(1), gaps.amax(1)
        slack = ((most - least) / 4).clamp(max=0.05)
        return torch.clamp(blend, least - slack, most + slack)
