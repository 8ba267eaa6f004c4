"""The interpolator: it weighs a frame's sources, and never outputs a colour of its own."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d, relu

from engine.fill.sources import EVIDENCE, SOURCES, Sources
from engine.fill.tracks import pixel_grid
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


def halve(image: Tensor) -> Tensor:
    return avg_pool2d(image, 2, ceil_mode=True)


def double(image: Tensor, like: Tensor, mode: str = "bilinear") -> Tensor:
    return interpolate(image, scale_factor=2, mode=mode)[..., : like.shape[-2], : like.shape[-1]]


def squash(gap: Tensor) -> Tensor:
    return gap / (gap.abs() + NOTICEABLE)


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
        levels: list[Tensor] = []
        for level, down in enumerate(self.down):
            features = self.widen[level - 1](halve(features)) if level else self.entry(features)
            features = features + down(relu(features))
            levels.append(features)
            features = relu(features)
        for level in reversed(range(len(self.up))):
            coarse = self.narrow[level](relu(levels[level + 1]))
            features = levels[level] + double(coarse, levels[level], "nearest")
            levels[level] = features + self.up[level](relu(features))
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
        return tuple(self.head(relu(features)).float().contiguous().split(self.sizes, 1))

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

    def encode(self, sources: Sources, gaps: Tensor) -> Tensor:
        views = sources.views.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        views = views.unflatten(0, (-1, 3))
        own = self.partial_encoder(views[:, 0, 3:])
        others = self.full_encoder(views[:, 1:].flatten(0, 1))
        splatted, reached = splat(others[:, :-1], sources.arrivals.flatten(0, 1), others[:, -1])
        others = torch.cat([splatted, reached[:, None]], 1).unflatten(0, (-1, 2)).flatten(1, 2)
        sizes = (1 + gaps[:, 1:].square().sum(2) / 0.002**2).log() / 6
        parts = squash(gaps[:, 1:, :3]).flatten(1, 2), sizes, sources.colours[:, 0, :3]
        features = torch.cat(
            [part.to(own.dtype) for part in (*parts, sources.evidence, own, others)], 1
        )
        return features.contiguous(memory_format=torch.channels_last)

    def forward(self, sources: Sources) -> Tensor:  # [B, 4, H, W], encoded
        """Blend sources that have a batch axis in front. Any riders get the colour's kernels."""
        base = sources.colours[:, 0]
        gaps, mask = sources.colours - base[:, None], sources.mask
        levels = self.trunk(self.encode(sources, gaps[:, :, :4]))
        # Band by band, so that detail can come from a key tile and the light from the probe.
        planes, blends = gaps.flatten(1, 2), []
        for level, band in enumerate(self.bands):
            coarse = halve(planes)
            detail = planes if band is self.bands[-1] else planes - double(coarse, planes)
            blends.append(band(levels[level], detail.unflatten(1, (SOURCES, -1)), mask))
            planes, mask = coarse, max_pool2d(mask.float(), 2, ceil_mode=True) > 0
        blend = blends.pop()
        for finer in reversed(blends):
            blend = finer + double(blend, finer)
        # Bands that choose differently can ring, so stay near the colours that the sources have.
        least, most = gaps.amin(1), gaps.amax(1)
        slack = ((most - least) / 4).clamp(max=0.05)
        return base + torch.clamp(blend, least - slack, most + slack)
