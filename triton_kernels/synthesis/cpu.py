"""Kernel synthesis in numba: threads take rows, and each loop along a row is vectorised."""

import math

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from triton_kernels.backends import numba_threads
from triton_kernels.synthesis import reference

type Floats = NDArray[np.float32]

LEFT_OUT = np.float32(reference.LEFT_OUT)
# Below this, exp is under 1e-13: nothing beside the largest weight, which is 1.
NEGLIGIBLE = np.float32(-30)
LOG_2 = math.log(2)
SERIES = tuple(1 / math.factorial(term) for term in range(6, -1, -1))


@numba.njit(cache=True, fastmath=True, inline="always")
def quick_exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, as a power of two times a series. libm's would not vectorise."""
    held = max(x, NEGLIGIBLE)
    power = np.floor(held * np.float32(1 / LOG_2) + np.float32(0.5))
    rest, series = held - power * np.float32(LOG_2), np.float32(0)
    for coefficient in SERIES:
        series = series * rest + np.float32(coefficient)
    scale = np.int32((np.int32(power) + 127) << 23).view(np.float32)
    return series * scale if x > NEGLIGIBLE else np.float32(0)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _synthesise_row(
    values: Floats,
    mask: NDArray[np.bool_],
    queries: Floats,
    keys: Floats,
    scales: Floats,
    biases: Floats,
    window: int,
    y: int,
    out: Floats,
) -> None:
    sources, channels, height, width = values.shape
    radius = window // 2
    logits = np.zeros((sources, window, window, width), np.float32)
    peak, total = np.full(width, LEFT_OUT / 2, np.float32), np.zeros(width, np.float32)
    blend = np.zeros((channels, width), np.float32)
    for adding in (False, True):
        for source in range(sources):
            for row in range(max(y - radius, 0), min(y + radius + 1, height)):
                for shift in range(max(-radius, 1 - width), min(radius + 1, width)):
                    # Slices, because an offset index would be checked for a negative value.
                    here = slice(max(-shift, 0), min(width - shift, width))
                    there = slice(here.start + shift, here.stop + shift)
                    logit = logits[source, row - y + radius, shift + radius, here]
                    top, weights = peak[here], total[here]
                    if adding:
                        for x in range(logit.size):
                            logit[x] = quick_exp(logit[x] - top[x])
                            weights[x] += logit[x]
                        for channel in range(channels):
                            sums, value = blend[channel, here], values[source, channel, row, there]
                            for x in range(logit.size):
                                sums[x] += logit[x] * value[x]
                        continue
                    for axis in range(len(queries)):
                        query, key = queries[axis, y, here], keys[source, axis, row, there]
                        for x in range(logit.size):
                            logit[x] += (query[x] - key[x]) * (query[x] - key[x])
                    scale, bias = scales[source, y, here], biases[source, row, there]
                    allowed = mask[source, row, there]
                    for x in range(logit.size):
                        score = bias[x] - scale[x] * scale[x] * logit[x]
                        logit[x] = score if allowed[x] else LEFT_OUT
                        top[x] = max(top[x], logit[x])
    for channel in range(channels):
        for x in range(width):
            out[channel, y, x] = blend[channel, x] / max(total[x], np.float32(1))


@numba.njit(cache=True, parallel=True, nogil=True)
def _synthesise(
    values: Floats,
    mask: NDArray[np.bool_],
    queries: Floats,
    keys: Floats,
    scales: Floats,
    biases: Floats,
    out: Floats,
    window: int,
) -> None:
    batch, _, height, _ = out.shape
    for task in numba.prange(batch * height):
        b, y = np.int64(task) // height, np.int64(task) % height
        _synthesise_row(
            values[b], mask[b], queries[b], keys[b], scales[b], biases[b], window, y, out[b]
        )


def synthesise(
    values: Tensor,
    mask: Tensor,
    queries: Tensor,
    keys: Tensor,
    scales: Tensor,
    biases: Tensor,
    window: int,
) -> Tensor:
    # numpy asks for huge pages, which are much quicker to touch for the first time.
    out = torch.from_numpy(np.empty(values[:, 0].shape, np.float32))
    arguments = values, mask, queries, keys, scales, biases, out
    with numba_threads():
        _synthesise(*(tensor.detach().contiguous().numpy() for tensor in arguments), window)
    return out
