"""Gather the candidates for each pixel of a frame, and the evidence to choose among them."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from engine.fill.frame import Frame, Setting
from engine.fill.tracks import Stop, fetch, follow, length, pixel_grid
from engine.networks.colour import encode_rgba

POOL_REACH = 4  # frames each way
DARKEST_ALBEDO = 0.08  # added before dividing; encoded
MOST_SAMPLES = 1024  # few training clips have more, so the network is told no larger counts
SOURCES, EVIDENCE = 12, 34
# Sources are: own (2), pooled (2), then each way the next frame (1) and the key tile (3).
KEY_SOURCES = (5, 7, 9, 11)  # those with no probe colour in them


class Sources(NamedTuple):
    colours: Tensor  # [SOURCES, 4 + riders', H, W], encoded; the first is the one to fall back on
    mask: Tensor  # [SOURCES, H, W], bool
    evidence: Tensor  # [EVIDENCE, H, W]
    views: Tensor  # [3, 9, H, W]: colour, albedo and normal of this, the previous, the next frame
    arrivals: Tensor  # [2, 2, H, W]: motion from the previous and the next frame to this one


def magnitude(gap: Tensor, unit: float) -> Tensor:  # [C, H, W] -> [1, H, W]
    """A size on a log scale: 0 for none, and about 1 at twenty times `unit`."""
    return (1 + gap.square().sum(0, keepdim=True) / unit**2).log() / 6


def surface_gaps(own: Tensor, other: Tensor) -> list[Tensor]:
    albedo, normal, depth = (own - other).split([3, 3, 1])
    return [magnitude(albedo, 0.005), magnitude(normal, 0.01), magnitude(depth.clamp(-1, 1), 0.03)]


def from_key_tiles(
    frames: Sequence[Frame], index: int, direction: int
) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    """Three candidates from the first key tile on each pixel's track; their mask; evidence."""
    own = frames[index]
    found = torch.zeros_like(own.key)
    sizes = [len(own.raw), len(own.raw), 7, 1, 1, 3]
    taken = own.raw.new_zeros(sum(sizes), *found.shape[1:])
    motions = [frame.motion for frame in frames]
    keyed = [i for i, frame in enumerate(frames) if (i - index) * direction > 0 and frame.key.any()]
    reach = max((abs(i - index) for i in keyed), default=0)
    for stop in islice(follow(motions, index, direction, pixel_grid(own.raw)), reach):
        if stop.index not in keyed:
            continue
        other = frames[stop.index]
        hit = (fetch(other.key.float(), stop.points, "nearest") > 0) & ~found
        if not hit.any():
            continue
        image = torch.cat([other.colour, other.probe, other.surface])
        distance = torch.full_like(stop.miss, math.log(1 + abs(stop.index - index)) / 2)
        way = [stop.miss, stop.worst_miss, stop.phase, stop.outside, distance]
        taken = torch.where(hit, torch.cat([fetch(image, stop.points, "bicubic"), *way]), taken)
        found |= hit
        if found.all():
            break
    colour, probe, surface, miss, worst_miss, rest = taken.split(sizes)
    gain = (own.surface[:3] + DARKEST_ALBEDO) / (surface[:3].clamp(min=0) + DARKEST_ALBEDO)
    relit = torch.cat([colour[:3] * gain.clamp(1 / 3, 3), colour[3:]])
    change = own.probe - probe
    evidence = [magnitude(change[:4], 0.001), *surface_gaps(own.surface, surface), rest]
    evidence += [magnitude(miss, 0.05), magnitude(worst_miss, 0.05)]
    return [colour, colour + change, relit], found, [plane * found for plane in evidence]


def trust(own: Frame, stop: Stop, surface: Tensor) -> Tensor:
    """How likely it is that a stop shows the same surface, from 0 to 1."""
    albedo, normal = (own.surface[:6] - surface).split(3)
    doubt = (length(albedo) / 0.15) ** 2 + (length(normal) / 0.4) ** 2 + (stop.miss / 0.7) ** 2
    return (-doubt).exp() * ~stop.outside


def gather(frames: Sequence[Frame], index: int, setting: Setting) -> Sources:
    own = frames[index]
    everywhere, motions = torch.ones_like(own.key), [frame.motion for frame in frames]
    pool, pooled_samples = torch.cat([own.colour, own.raw]) * own.samples, own.samples
    colours, masks, evidence = [], [], []
    for direction in (-1, 1):
        colour, seen, clues = own.colour, ~everywhere, own.raw.new_zeros(5, *own.key.shape[1:])
        for stop in islice(follow(motions, index, direction, pixel_grid(own.raw)), POOL_REACH):
            other = frames[stop.index]
            sharp = fetch(torch.cat([other.colour, other.raw]), stop.points, "bicubic")
            soft = fetch(torch.cat([other.surface[:6], other.samples]), stop.points)
            trusted, samples = trust(own, stop, soft[:6]), soft[6:]
            # Key tiles are sources of their own, and would drown the probes here.
            weight = trusted * samples.clamp(max=setting.key_samples / 8)
            pool, pooled_samples = pool + sharp * weight, pooled_samples + weight
            if stop.index == index + direction:
                colour, seen = sharp[: len(colour)], ~stop.outside
                richer = (samples / own.samples).log() / 2
                clues = torch.cat([trusted, magnitude(stop.miss, 0.05), stop.phase, richer, seen])
        candidates, found, key_clues = from_key_tiles(frames, index, direction)
        colours += [colour, *candidates]
        masks += [seen, found, found, found]
        evidence += [clues, *key_clues]
    pooled, pooled_raw = (pool / pooled_samples).chunk(2)
    pooled_raw = encode_rgba(pooled_raw.clamp(min=0))
    stack = torch.stack([own.colour, encode_rgba(own.raw), pooled, pooled_raw, *colours])
    mask = torch.cat([everywhere] * 4 + masks)
    if setting.features_only:
        mask[[source for source in range(1, SOURCES) if source not in KEY_SOURCES]] = False
        plain = list(KEY_SOURCES[::2])
        stack[0] = (stack[plain] * mask[plain, None]).sum(0) / mask[plain].sum(0).clamp(min=1)
    flags = own.raw.new_tensor([setting.same_seed, not setting.denoised, setting.features_only])
    evidence += [
        own.samples.clamp(max=MOST_SAMPLES / 2).log() / 2 - 1,
        (setting.key_samples / own.samples).clamp(max=MOST_SAMPLES / 4).log() / 2 - 1,
        (pooled_samples / own.samples).log() / 2,
        flags.view(3, 1, 1).expand(-1, *own.key.shape[1:]),
    ]
    previous, following = frames[max(index - 1, 0)], frames[min(index + 1, len(frames) - 1)]
    views = [torch.cat([f.colour[:3], f.surface[:6]]) for f in (own, previous, following)]
    return Sources(
        colours=torch.where(mask[:, None], stack, stack[:1]),
        mask=mask,
        evidence=torch.cat(evidence),
        views=torch.stack(views),
        # At a chunk's end the frame stands in for its missing neighbour.
        arrivals=torch.stack(
            [
                previous.motion[1] * (previous is not own),
                following.motion[0] * (following is not own),
            ]
        ),
    )
