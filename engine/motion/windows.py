"""Read a small grid of samples around each of many points in a picture, between its pixels."""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

type Floats = NDArray[np.float32]

# A Gaussian blurs and interpolates in one step. This width, in pixels, takes out most of what
# would alias between samples two pixels apart, and most of a render's noise.
BLUR = 0.85
TAIL = 3  # pixels, beyond which it is nothing
TAPS = 2 * TAIL + 1


def squares(picture: Tensor, corners: Tensor, side: int) -> Tensor:  # [H, W], [N, 2] -> [N, K, K]
    return picture.unfold(0, side, 1).unfold(1, side, 1)[corners[:, 1], corners[:, 0]]


def plain_filtered(
    picture: Tensor,  # [H, W]
    corners: Tensor,  # [N, 2], each grid's first tap
    weights: Tensor,  # [N, 2, TAPS], across and down
    count: int,  # samples along a side
    stride: int,
) -> Tensor:  # [N, count, count]
    """Less the first pixel: a flat patch must read as zero, or rounding would give it a texture."""
    windows = squares(picture, corners, (count - 1) * stride + TAPS)
    windows = windows - windows[:, :1, :1]
    for axis, taps in zip((2, 1), weights.unbind(1), strict=True):
        windows = (windows.unfold(axis, TAPS, stride) * taps[:, None, None]).sum(3)
    return windows


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _filter(
    picture: Floats, corners: NDArray[np.uint64], weights: Floats, stride: int, out: Floats
) -> None:
    count = out.shape[1]
    line = np.empty((count - 1) * stride + TAPS, np.float32)
    for point in range(len(out)):
        left, top = corners[point]
        base = picture[top, left]
        for row in range(count):
            first = top + np.uint64(row * stride)
            for x in range(len(line)):
                total = np.float32(0)
                for tap in range(TAPS):
                    pixel = picture[first + np.uint64(tap), left + np.uint64(x)]
                    total += weights[point, 1, tap] * (pixel - base)
                line[x] = total
            for column in range(count):
                total = np.float32(0)
                for tap in range(TAPS):
                    total += weights[point, 0, tap] * line[np.uint64(column * stride + tap)]
                out[point, row, column] = total


def filtered(picture: Tensor, corners: Tensor, weights: Tensor, count: int, stride: int) -> Tensor:
    """As `plain_filtered`, which on a CPU would take most of a match's time."""
    if not picture.is_cpu:
        return plain_filtered(picture, corners, weights, count, stride)
    out = picture.new_empty(len(corners), count, count)
    inputs = picture, corners.to(torch.uint64), weights
    _filter(*(part.detach().contiguous().numpy() for part in inputs), stride, out.numpy())
    return out


class Reader:
    """Reads a grey picture up to `radius` pixels around points. Its border repeats."""

    def __init__(self, picture: Tensor, radius: int) -> None:
        self.radius, self.reach = radius, radius + TAIL
        self.padded = pad(picture.float()[None], [self.reach] * 4, "replicate")[0]
        self.last = self.padded.new_tensor([picture.shape[1] - 1, picture.shape[0] - 1])

    def taps(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Corners [N, 2] in the padded picture; each tap's distance and weight, [N, 2, TAPS]."""
        whole = points.round()
        steps = torch.arange(-TAIL, TAIL + 1, device=points.device)
        distances = steps + (whole - points)[..., None]
        weights = (distances.square() * (-0.5 / BLUR**2)).exp()
        corners = whole.clamp(min=0).minimum(self.last).long()
        return corners, distances, weights / weights.sum(2, keepdim=True)

    def grid(self, corners: Tensor, weights: Tensor, stride: int) -> Tensor:
        return filtered(self.padded, corners, weights, 2 * self.radius // stride + 1, stride)

    def samples(self, points: Tensor, stride: int) -> Tensor:  # [N, k, k], less some constant
        corners, _, weights = self.taps(points)
        return self.grid(corners, weights, stride)

    def slopes(self, points: Tensor, stride: int) -> Tensor:  # [N, 2, k * k]
        """The derivatives of `samples` by the points' x and y."""
        corners, distances, weights = self.taps(points)
        centred = distances - (weights * distances).sum(2, keepdim=True)
        by_axis = torch.eye(2, dtype=torch.bool, device=points.device)[:, None, :, None]
        both = torch.where(by_axis, weights * centred / BLUR**2, weights)
        return torch.stack([self.grid(corners, taps, stride).flatten(1) for taps in both], 1)

    def pixels(self, points: Tensor) -> Tensor:  # [N, K, K], as they are, around the nearest
        return squares(self.padded, self.taps(points)[0] + TAIL, 2 * self.radius + 1)
