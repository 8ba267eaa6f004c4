"""Splatting in numba. Each thread owns a band of target rows, so none needs an atomic."""

import math

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from triton_kernels.backends import NUMBA_POOL

type Floats = NDArray[np.float32]

BAND = 16  # rows
ONE = np.float32(1)


@numba.njit(cache=True, inline="always")
def _corner(flow: Floats, row: int, column: int, corner: int) -> tuple[float, float, float]:
    """A target's x and y, and the bilinear weight that the pixel gives it."""
    whole_x, whole_y = np.floor(flow[0, row, column]), np.floor(flow[1, row, column])
    part_x, part_y = flow[0, row, column] - whole_x, flow[1, row, column] - whole_y
    right, down = corner & 1, corner >> 1
    kernel = (part_x if right else ONE - part_x) * (part_y if down else ONE - part_y)
    return column + whole_x + right, row + whole_y + down, kernel


@numba.njit(cache=True)
def _splat_band(
    image: Floats,  # [H, W, C]
    flow: Floats,
    importance: Floats,
    rows: NDArray[np.int64],  # the source rows that may reach the band
    top: int,
    out: Floats,  # [rows of the band, W, C]
    total: Floats,  # [rows of the band, W]
) -> None:
    height, width, channels = out.shape
    peak = np.full((height, width), -np.inf, np.float32)
    for adding in (False, True):
        for row in rows:
            for column in range(width):
                for corner in range(4):
                    x, y, kernel = _corner(flow, row, column, corner)
                    if not (kernel > 0 and 0 <= x < width and top <= y < top + height):
                        continue
                    i, j, z = int(y) - top, int(x), importance[row, column]
                    if not adding:
                        peak[i, j] = max(peak[i, j], z + math.log(kernel))
                        continue
                    weight = math.exp(z - peak[i, j] + math.log(kernel))
                    total[i, j] += weight
                    for channel in range(channels):
                        out[i, j, channel] += weight * image[row, column, channel]
    for i in range(height):
        for j in range(width):
            if total[i, j] > 0:
                for channel in range(channels):
                    out[i, j, channel] /= total[i, j]


@numba.njit(cache=True, parallel=True)
def _splat(
    image: Floats,
    flow: Floats,
    importance: Floats,
    highest: Floats,  # [B, H], the least target row of each source row
    lowest: Floats,
    out: Floats,
    total: Floats,
) -> None:
    batch, height = highest.shape
    bands = (height + BAND - 1) // BAND
    for task in numba.prange(batch * bands):
        b, top = np.int64(task) // bands, np.int64(task) % bands * BAND
        end = top + BAND
        rows = np.flatnonzero((highest[b] <= end) & (lowest[b] >= top - 1))
        _splat_band(image[b], flow[b], importance[b], rows, top, out[b, top:end], total[b, top:end])


def splat(image: Tensor, flow: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    # Channels last, so that the innermost loop is a vector operation.
    image = image.permute(0, 2, 3, 1).contiguous()
    out, total = torch.zeros_like(image), torch.zeros(importance.shape)
    target_rows = flow[:, 1].nan_to_num() + torch.arange(image.shape[1])[:, None]
    arguments = image, flow, importance, target_rows.amin(2), target_rows.amax(2), out, total
    with NUMBA_POOL:
        _splat(*(tensor.detach().contiguous().numpy() for tensor in arguments))
    return out.permute(0, 3, 1, 2), total > 0
