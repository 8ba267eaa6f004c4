"""Splatting in numba. Each thread owns a band of target rows, so none needs an atomic.

A band's sums have a border of one pixel, and hold seven channels and their weight side by side.
Sources come in runs along a row, whose loops are vectorised.
"""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from triton_kernels.backends import numba_threads
from triton_kernels.splat.lanes import LANES, add_scaled, transpose
from triton_kernels.synthesis.cpu import NEGLIGIBLE, quick_exp

type Floats = NDArray[np.float32]
type Places = NDArray[np.int32]

BAND, RUN = 16, 128  # rows; pixels
GROUP = LANES - 1  # channels
ONE = np.float32(1)
# Lifts the least kernel, times the least strength, clear of float32's underflow.
LIFT = np.float32(2.0**70)
OPTIONS = {"cache": True, "error_model": "numpy"}


@numba.njit(**OPTIONS)
def _land(
    across: Floats,  # [N], a run's flow
    down: Floats,
    row: int,  # counted from the band's top
    left: int,
    height: int,  # of the band
    width: int,
    places: Places,  # [RUN]: of each pixel's top left target in the sums, or -1
    kernels: Floats,  # [4, RUN]: the bilinear weights
) -> None:
    for i in range(len(across)):
        whole_x, whole_y = np.floor(across[i]), np.floor(down[i])
        part_x, part_y = across[i] - whole_x, down[i] - whole_y
        x, y = np.float32(np.int32(left + 1 + i)) + whole_x, np.float32(row + 1) + whole_y
        lands = (x >= 0) & (x <= np.float32(width)) & (y >= 0) & (y <= np.float32(height))
        places[i] = np.int32(y * np.float32(width + 2) + x if lands else -ONE)
        kernels[0, i], kernels[1, i] = (ONE - part_x) * (ONE - part_y), part_x * (ONE - part_y)
        kernels[2, i], kernels[3, i] = (ONE - part_x) * part_y, part_x * part_y


@numba.njit(**OPTIONS)
def _weigh_by_target(
    importance: Floats, places: Places, kernels: Floats, width: int, peaks: Floats
) -> None:
    """Weigh a run against the greatest importance that each target has met, itself included."""
    for i in range(len(importance)):
        for corner in range(4):
            if places[i] >= 0 and kernels[corner, i] > 0:
                target = places[i] + corner % 2 + corner // 2 * (width + 2)
                peaks[target] = max(peaks[target], importance[i])
                kernels[corner, i] *= LIFT * np.exp(importance[i] - peaks[target])


@numba.njit(fastmath=True, **OPTIONS)
def _weigh_alike(importance: Floats, kernels: Floats, peak: np.float32) -> None:
    for i in range(len(importance)):
        strength = LIFT * quick_exp(importance[i] - peak)
        for corner in range(4):
            kernels[corner, i] *= strength


@numba.njit(**OPTIONS)
def _splat_band(
    image: Floats,  # [C, H, W]
    flow: Floats,
    importance: Floats,
    bounds: Floats,  # [H * runs in a row, 4]: the least and most target row, and importance
    top: int,
    out: Floats,
    reached: NDArray[np.bool_],
) -> None:
    channels, rows, width = image.shape
    height, runs_in_row, stride = min(BAND, rows - top), len(bounds) // rows, width + 2
    runs, count = np.empty(len(bounds), np.int64), 0
    least, most = np.float32(np.inf), np.float32(-np.inf)
    for run in range(len(bounds)):
        if bounds[run, 0] <= top + height and bounds[run, 1] >= top - 1:
            runs[count], count = run, count + 1
            least, most = min(least, bounds[run, 2]), max(most, bounds[run, 3])
    # One peak serves the whole band unless that would round a weight away. If it would, a first
    # round, with no channels, finds a peak for each target.
    steep = least - most <= NEGLIGIBLE
    peaks = np.full((height + 2) * stride if steep else 0, -np.inf, np.float32)
    places, kernels = np.empty(RUN, np.int32), np.empty((4, RUN), np.float32)
    # A run's channels, both ways round. The last is all ones, so its sum is the total weight.
    planes, values = np.ones((LANES, RUN), np.float32), np.empty((RUN, LANES), np.float32)
    summed = np.empty((LANES, RUN), np.float32)
    for first in range(-GROUP if steep else 0, channels, GROUP):
        group = min(GROUP, channels - first) if first >= 0 else 0
        sums = np.zeros(((height + 2) * stride + LANES, LANES), np.float32)
        for run in runs[:count]:
            row, left = run // runs_in_row, run % runs_in_row * RUN
            here = slice(left, left + RUN)
            across, down = flow[0, row][here], flow[1, row][here]
            _land(across, down, row - top, left, height, width, places, kernels)
            if steep:
                _weigh_by_target(importance[row][here], places, kernels, width, peaks)
            else:
                _weigh_alike(importance[row][here], kernels, most)
            for lane in range(group):
                plane = image[first + lane, row][here]
                for i in range(len(plane)):
                    planes[lane, i] = plane[i]
            for i in range(0, len(across), LANES):
                transpose(planes, 0, i, values, i, 0)
            for i in range(len(across)):
                place = places[i]
                if place >= 0:
                    add_scaled(sums, place, values, i, kernels[0, i])
                    add_scaled(sums, place + 1, values, i, kernels[1, i])
                    add_scaled(sums, place + stride, values, i, kernels[2, i])
                    add_scaled(sums, place + stride + 1, values, i, kernels[3, i])
        for y in range(height):
            for left in range(0, width, RUN):
                hit = reached[top + y][left : left + RUN]
                for i in range(0, len(hit), LANES):
                    transpose(sums, (y + 1) * stride + 1 + left + i, 0, summed, 0, i)
                for i in range(len(hit)):
                    total = summed[GROUP, i]
                    hit[i], summed[GROUP, i] = total > 0, ONE / (total if total > 0 else ONE)
                for lane in range(group):
                    plane = out[first + lane, top + y][left : left + RUN]
                    for i in range(len(plane)):
                        plane[i] = summed[lane, i] * summed[GROUP, i]


@numba.njit(parallel=True, nogil=True, **OPTIONS)
def _splat(
    image: Floats,
    flow: Floats,
    importance: Floats,
    bounds: Floats,
    out: Floats,
    reached: NDArray[np.bool_],
) -> None:
    bands = (image.shape[2] + BAND - 1) // BAND
    for task in numba.prange(len(image) * bands):
        b, top = np.int64(task) // bands, np.int64(task) % bands * BAND
        _splat_band(image[b], flow[b], importance[b], bounds[b], top, out[b], reached[b])


def run_bounds(planes: Tensor) -> Tensor:  # [B, H, W] -> [B, H, runs in a row, 2]
    whole = planes.shape[2] // RUN * RUN
    parts = planes[..., :whole].unflatten(2, (whole // RUN, RUN)), planes[..., None, whole:]
    return torch.cat([torch.stack([p.amin(3), p.amax(3)], 3) for p in parts if p.numel()], 2)


def splat(image: Tensor, flow: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    inputs = [tensor.detach().contiguous() for tensor in (image, flow, importance)]
    rows = run_bounds(inputs[1][:, 1]) + torch.arange(image.shape[2]).view(-1, 1, 1)
    # The other pixels of a run with a broken vector may land anywhere.
    rows = torch.where(rows.isnan(), torch.tensor([-torch.inf, torch.inf]), rows)
    bounds = torch.cat([rows, run_bounds(inputs[2])], 3).flatten(1, 2)
    # numpy asks for huge pages, which are much quicker to touch for the first time.
    out, reached = np.empty(image.shape, np.float32), np.empty(importance.shape, np.bool_)
    with numba_threads():
        _splat(*(tensor.numpy() for tensor in (*inputs, bounds)), out, reached)
    return torch.from_numpy(out), torch.from_numpy(reached)
