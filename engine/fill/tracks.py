"""Follow points of one frame through its neighbours, along the motion vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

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


def normalised(points: Tensor, image: Tensor) -> Tensor:  # [2, h, w] -> [h, w, 2]
    """As `grid_sample` takes them."""
    size = points.new_tensor([image.shape[-1], image.shape[-2]])
    return (2 * points.permute(1, 2, 0) + 1) / size - 1


def fetch(image: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """Read an image [C, H, W] at points [2, h, w]."""
    grid = normalised(points, image)
    return grid_sample(image[None], grid[None], mode, "border", align_corners=False)[0]


def follow(
    motions: Sequence[Tensor],  # each [2, 2, H, W], as in Frame
    start: int,
    direction: int,  # -1 or 1
    points: Tensor,  # [2, h, w]
) -> Iterator[Stop]:
    onward = int(direction > 0)
    height, width = motions[start].shape[-2:]
    limit = points.new_tensor([width - 1, height - 1]).view(2, 1, 1)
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
