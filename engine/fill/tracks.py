"""Follow points of one frame through its neighbours, along the motion vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from engine.fill.resampling import resample, suits

# A point is hidden where the way back misses it by this many pixels, plus this share of its step.
MISS_PIXELS, MISS_SHARE = 0.15, 0.1


@dataclass(frozen=True)
class Stop:
    """Where the points are in one other frame."""

    index: int
    points: Tensor  # [2, h, w], x and y in pixels, held inside the frame
    miss: Tensor  # [1, h, w], pixels by which that frame's own motion misses the way back
    worst_miss: Tensor  # [1, h, w], the largest on the way here
    outside: Tensor  # [1, h, w], bool

    @property
    def phase(self) -> Tensor:  # [1, h, w]
        """0 on a pixel's centre, and 1 between four of them, where a fetch blurs most."""
        return (self.points - self.points.round()).abs().sum(0, keepdim=True)


def length(vectors: Tensor) -> Tensor:  # [C, h, w] -> [1, h, w]
    return vectors.square().sum(0, keepdim=True).sqrt()


def pixel_grid(like: Tensor) -> Tensor:  # [..., H, W] -> [2, H, W]
    axes = [torch.arange(size, device=like.device, dtype=like.dtype) for size in like.shape[-2:]]
    return torch.stack(torch.meshgrid(axes[1], axes[0], indexing="xy"))


@lru_cache
def constant(device: torch.device, *values: float) -> Tensor:  # [values, 1, 1]
    """Kept, because sending even one number to a GPU waits for all its work."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device=device).view(-1, 1, 1)


def normalised(points: Tensor, image: Tensor) -> Tensor:  # [2, h, w] -> [h, w, 2]
    """As `grid_sample` takes them."""
    height, width = image.shape[-2:]
    start = constant(points.device, 1 / width - 1, 1 / height - 1)
    return start.addcmul(points, constant(points.device, 2 / width, 2 / height)).permute(1, 2, 0)


def plain_fetch(image: Tensor, points: Tensor, mode: str) -> Tensor:
    grid = normalised(points, image)
    return grid_sample(image[None], grid[None], mode, "border", align_corners=False)[0]


def fetch(image: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """Read an image [C, H, W] at points [2, h, w]."""
    quick = mode != "nearest" and suits(image, points)
    return (resample if quick else plain_fetch)(image, points, mode)


def follow(
    motions: Sequence[Tensor],  # each [2, 2, H, W], as in Frame
    start: int,
    direction: int,  # -1 or 1
    points: Tensor,  # [2, h, w]
) -> Iterator[Stop]:
    onward = int(direction > 0)
    height, width = motions[start].shape[-2:]
    limit = constant(points.device, width - 1, height - 1)
    velocity = fetch(motions[start][onward], points)
    worst_miss = torch.zeros_like(points[:1])
    for index in range(start + direction, len(motions) if onward else -1, direction):
        points = points + velocity
        held = points.clamp(min=0).minimum(limit)
        motion = fetch(motions[index].flatten(0, 1), held).unflatten(0, (2, 2))
        miss = length(velocity + motion[1 - onward])
        worst_miss = worst_miss.maximum(miss)
        yield Stop(index, held, miss, worst_miss, length(points - held) > 0.5)
        # A hidden point coasts, or what passes in front would carry it off.
        seen = miss < MISS_PIXELS + MISS_SHARE * length(velocity)
        velocity = torch.where(seen, motion[onward], velocity)
