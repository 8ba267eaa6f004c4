"""Kernel synthesis in numba: threads take rows, and each loop along a row is vectorised."""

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


@numba.njit(cache=True, fastmath=True, inline="always")
def quick_exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, as exp(x / 16) ** 16. A call into libm would not vectorise."""
    y = max(x, NEGLIGIBLE) * np.float32(1 / 16)
    series = np.float32(1)
    for term in range(10, 0, -1):
        series = np.float32(1) + series * y * np.float32(1 / term)
    for _ in range(4):
        series *= series
    return series if x > NEGLIGIBLE else np.float32(0)


@numba.njit(cache=True, fastmath=True)
def _synthesise_row(
    values: Floats,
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
    logits = np.full((sources, window, window, width), LEFT_OUT, np.float32)
    peak, total = np.full(width, LEFT_OUT / 2, np.float32), np.zeros(width, np.float32)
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
                            sums, value = out[channel, y, here], values[source, channel, row, there]
                            for x in range(logit.size):
                                sums[x] += logit[x] * value[x]
                        continue
                    logit[:] = 0
                    for axis in range(len(queries)):
                        query, key = queries[axis, y, here], keys[source, axis, row, there]
                        for x in range(logit.size):
                            logit[x] += (query[x] - key[x]) * (query[x] - key[x])
                    scale, bias = scales[source, y, here], biases[source, row, there]
                    for x in range(logit.size):
                        logit[x] = bias[x] - scale[x] * scale[x] * logit[x]
                        top[x] = max(top[x], logit[x])
    for channel in range(channels):
        for x in range(width):
            out[channel, y, x] /= max(total[x], np.float32(1))


@numba.njit(cache=True, parallel=True, nogil=True)
def _synthesise(
    values: Floats,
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
        _synthesise_row(values[b], queries[b], keys[b], scales[b], biases[b], window, y, out[b])


def synthesise(
    values: Tensor,
    mask: Tensor,
    queries: Tensor,
    keys: Tensor,
    scales: Tensor,
    biases: Tensor,
    window: int,
) -> Tensor:
    out = torch.zeros(values[:, 0].shape)
    arguments = values, queries, keys, scales, biases.masked_fill(~mask, reference.LEFT_OUT), out
    with numba_threads():
        _synthesise(*(tensor.detach().contiguous().numpy() for tensor in arguments), window)
    return out
