"""Gather the candidates for each pixel of a frame, and the evidence to choose among them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from engine.fill.frame import Frame, Setting
from engine.fill.tracks import Stop, constant, fetch, follow, pixel_grid
from engine.fill.windows import Window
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


class KeySearch:
    """Takes, for each pixel, what the first key tile on its track shows."""

    def __init__(self, own: Frame, index: int) -> None:
        self.own, self.index, self.done = own, index, False
        self.found = torch.zeros_like(own.key)
        self.taken: list[Tensor] = []

    def visit(self, stop: Stop, other: Frame) -> None:
        x, y = stop.points.round().long()
        hit = other.key.take(y * other.key.shape[2] + x) & ~self.found
        if not hit.any():
            return
        images = other.colour, other.probe, other.surface
        here = [fetch(image, stop.points, "bicubic") for image in images]
        distance = torch.full_like(stop.miss, math.log(1 + abs(stop.index - self.index)) / 2)
        here.append(torch.cat([stop.miss, stop.worst_miss, stop.phase, stop.outside, distance]))
        if self.taken:
            here = [torch.where(hit, *pair) for pair in zip(here, self.taken, strict=True)]
        self.taken, self.found = here, self.found | hit
        self.done = bool(self.found.all())

    def results(self) -> tuple[list[Tensor], Tensor]:
        """Three candidates, which count only where a key tile was found, and their evidence."""
        own = self.own
        if not self.taken:
            return [own.colour] * 3, own.raw.new_zeros(9, *self.found.shape[1:])
        colour, probe, surface, way = self.taken
        gain = (own.surface[:3] + DARKEST_ALBEDO) / (surface[:3].clamp(min=0) + DARKEST_ALBEDO)
        relit = torch.cat([colour[:3] * gain.clamp(1 / 3, 3), colour[3:]])
        change = own.probe - probe
        evidence = [magnitude(change[:4], 0.001), *surface_gaps(own.surface, surface), way[2:]]
        evidence += [magnitude(way[:1], 0.05), magnitude(way[1:2], 0.05)]
        return [colour, colour + change, relit], torch.cat(evidence) * self.found


def trust(own: Frame, stop: Stop, surface: Tensor) -> Tensor:
    """How likely it is that a stop shows the same surface, from 0 to 1."""
    albedo, normal = (own.surface[:6] - surface).square().unflatten(0, (2, 3)).sum(1).split(1)
    doubt = albedo / 0.15**2 + normal / 0.4**2 + (stop.miss / 0.7) ** 2
    return torch.exp(-doubt) * ~stop.outside


def candidates(
    frames: Sequence[Frame], index: int, setting: Setting, window: Window
) -> tuple[Tensor, Tensor, Tensor]:
    """The colours, mask and evidence of `Sources`, for this part of the frame."""
    frames = list(frames)  # A shelf maps a frame each time that it is asked.
    own = frames[index].mapped(window.of)
    everywhere, motions = torch.ones_like(own.key), [frame.motion for frame in frames]
    points = pixel_grid(own.raw) + constant(own.raw.device, window.left, window.top)
    pool, raw_pool = own.colour * own.samples, own.raw * own.samples
    pooled_samples = own.samples
    colours, masks, evidence = [], [], []
    for direction in (-1, 1):
        colour, seen, clues = own.colour, ~everywhere, own.raw.new_zeros(5, *window.size)
        keys = KeySearch(own, index)
        reach = max([0, *((i - index) * direction for i, f in enumerate(frames) if f.has_keys)])
        for distance, stop in enumerate(follow(motions, index, direction, points), 1):
            other = frames[stop.index]
            if other.has_keys and not keys.done:
                keys.visit(stop, other)
            if distance <= POOL_REACH:
                sharp, raw = (
                    fetch(part, stop.points, "bicubic") for part in (other.colour, other.raw)
                )
                trusted = trust(own, stop, fetch(other.surface[:6], stop.points))
                samples = fetch(other.samples, stop.points)
                # Key tiles are sources of their own, and would drown the probes here.
                weight = trusted * samples.clamp(max=setting.key_samples / 8)
                pool.addcmul_(sharp, weight)
                raw_pool.addcmul_(raw, weight)
                pooled_samples = pooled_samples + weight
            if distance == 1:
                colour, seen = sharp, ~stop.outside
                richer = (samples / own.samples).log() / 2
                clues = torch.cat([trusted, magnitude(stop.miss, 0.05), stop.phase, richer, seen])
            if distance >= POOL_REACH and (keys.done or distance >= reach):
                break
        from_keys, key_clues = keys.results()
        colours += [colour, *from_keys]
        masks += [seen, *[keys.found] * 3]
        evidence += [clues, key_clues]
    pooled_raw = encode_rgba((raw_pool / pooled_samples).clamp(min=0))
    stack = torch.stack(
        [own.colour, encode_rgba(own.raw), pool / pooled_samples, pooled_raw, *colours]
    )
    mask = torch.cat([everywhere] * 4 + masks)
    if setting.features_only:
        mask[[source for source in range(1, SOURCES) if source not in KEY_SOURCES]] = False
        plain = list(KEY_SOURCES[::2])
        stack[0] = (stack[plain] * mask[plain, None]).sum(0) / mask[plain].sum(0).clamp(min=1)
    flags = setting.same_seed, not setting.denoised, setting.features_only
    evidence += [
        own.samples.clamp(max=MOST_SAMPLES / 2).log() / 2 - 1,
        (setting.key_samples / own.samples).clamp(max=MOST_SAMPLES / 4).log() / 2 - 1,
        (pooled_samples / own.samples).log() / 2,
        constant(stack.device, *flags).expand(-1, *window.size),
    ]
    return torch.where(mask[:, None], stack, stack[:1]), mask, torch.cat(evidence)


def view(frame: Frame) -> Tensor:  # [9, H, W]
    return torch.cat([frame.colour[:3], frame.surface[:6]])


def neighbours(frames: Sequence[Frame], index: int) -> Iterator[tuple[Frame, Tensor]]:
    """The previous and the next frame, each with its motion to this one."""
    for side, other in enumerate((max(index - 1, 0), min(index + 1, len(frames) - 1))):
        motion = frames[other].motion[1 - side]
        # At a chunk's end the frame stands in for its missing neighbour.
        yield frames[other], torch.zeros_like(motion) if other == index else motion


def gather(frames: Sequence[Frame], index: int, setting: Setting) -> Sources:
    """All that the interpolator takes, for the whole frame at once."""
    own, (others, arrivals) = frames[index], zip(*neighbours(frames, index), strict=True)
    views = torch.stack([view(frame) for frame in (own, *others)])
    found = candidates(frames, index, setting, Window.around(own.key))
    return Sources(*found, views, torch.stack(arrivals))
