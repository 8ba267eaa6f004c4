"""Predictor training in numba. Patches run side by side, so each inner loop is a vector operation.

That goes for the Cholesky factor too, where a library would take one small matrix at a time.
"""

from functools import lru_cache

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from triton_kernels.backends import numba_threads
from triton_kernels.predictors.terms import Terms

type Floats = NDArray[np.float32]
type Indices = NDArray[np.uint32]
type Table = tuple[Indices, Indices, Indices, Floats]  # each entry's first term; then as in Terms

LANES = 64  # patches side by side; LLVM unrolls a loop of 32 and then leaves it scalar
FAST = {"contract"}  # Fused multiplies, but a NaN stays one.


@numba.njit(cache=True, fastmath=FAST, inline="always")
def _sum_terms(u: Floats, table: Table, entry: int, total: Floats) -> None:
    starts, first, second, coefficients = table
    start, end = np.int64(starts[entry]), np.int64(starts[entry + 1])
    rest = end - (end - start) % 3
    for i in range(LANES):
        total[i] = 0
    # Several at a time, here and below, to load and store the sum less often.
    for t in range(start, rest, 3):
        a, b, c = first[t], first[t + 1], first[t + 2]
        d, e, f = second[t], second[t + 1], second[t + 2]
        x, y, z = coefficients[t], coefficients[t + 1], coefficients[t + 2]
        for i in range(LANES):
            total[i] += x * u[a, i] * u[d, i] + y * u[b, i] * u[e, i] + z * u[c, i] * u[f, i]
    for t in range(rest, end):
        a, d, x = first[t], second[t], coefficients[t]
        for i in range(LANES):
            total[i] += x * u[a, i] * u[d, i]


@numba.njit(cache=True, fastmath=FAST, error_model="numpy")
def _factorise(u: Floats, noise: Floats, table: Table, factor: Floats, total: Floats) -> None:
    """Fill the Cholesky factor. The same loop gives the P rows below it forward substitution."""
    rows, samples, _ = factor.shape
    for row in range(rows):
        for column in range(min(row + 1, samples)):
            _sum_terms(u, table, row * samples + column, total)
            rest = column - column % 4
            for k in range(0, rest, 4):
                for i in range(LANES):
                    total[i] -= (
                        factor[row, k, i] * factor[column, k, i]
                        + factor[row, k + 1, i] * factor[column, k + 1, i]
                        + factor[row, k + 2, i] * factor[column, k + 2, i]
                        + factor[row, k + 3, i] * factor[column, k + 3, i]
                    )
            for k in range(rest, column):
                for i in range(LANES):
                    total[i] -= factor[row, k, i] * factor[column, k, i]
            if row == column:
                for i in range(LANES):
                    factor[row, row, i] = np.sqrt(total[i] + noise[i])
            else:
                for i in range(LANES):
                    factor[row, column, i] = total[i] / factor[column, column, i]


@numba.njit(cache=True, fastmath=FAST, error_model="numpy")
def _substitute(factor: Floats, matrices: Floats, explained: Floats) -> None:
    parameters, samples, _ = matrices.shape
    half = factor[samples:]
    for row in range(parameters):
        for column in range(samples - 1, -1, -1):
            for other in range(parameters):
                for i in range(LANES):
                    explained[row, other, i] += half[row, column, i] * half[other, column, i]
            total = matrices[row, column]
            for k in range(column + 1, samples):
                for i in range(LANES):
                    total[i] -= factor[k, column, i] * matrices[row, k, i]
            for i in range(LANES):
                total[i] = (total[i] + half[row, column, i]) / factor[column, column, i]


@numba.njit(cache=True, parallel=True)
def _train(
    pixels: Floats,  # [blocks, pixels, LANES]
    noise: Floats,  # [blocks, LANES]
    starts: Indices,
    first: Indices,
    second: Indices,
    coefficients: Floats,
    factors: Floats,  # [threads, n + P, n, LANES], scratch
    totals: Floats,  # [threads, LANES], scratch
    matrices: Floats,  # [blocks, P, n, LANES], zero
    explained: Floats,  # [blocks, P, P, LANES], zero
) -> None:
    for thread in numba.prange(len(factors)):
        table = starts, first, second, coefficients
        for block in range(np.int64(thread), len(pixels), len(factors)):
            _factorise(pixels[block], noise[block], table, factors[thread], totals[thread])
            _substitute(factors[thread], matrices[block], explained[block])


@lru_cache(4)
def by_entry(terms: Terms) -> Table:
    # Unsigned, or numba would test each index for counting from the end.
    starts = np.append(0, terms.counts().cumsum(0).numpy()).astype(np.uint32)
    first, second = (part.numpy().astype(np.uint32) for part in (terms.first, terms.second))
    return starts, first, second, terms.coefficients.numpy()


def train(pixels: Tensor, noise: Tensor, terms: Terms) -> tuple[Tensor, Tensor]:
    count, parameters = len(pixels), len(terms.spread)
    blocks = -(-count // LANES)
    threads = min(torch.get_num_threads(), blocks)
    # The last block is filled up with copies of the last patch.
    order = torch.arange(blocks * LANES).clamp(max=count - 1).view(blocks, LANES)
    inputs = (part.detach().contiguous().numpy() for part in (pixels[order].mT, noise[order]))
    # From torch, which aligns memory to the widest vector, as numba does not.
    scratch = torch.empty(threads, terms.rows, terms.samples, LANES), torch.empty(threads, LANES)
    outputs = [torch.zeros(blocks, parameters, size, LANES) for size in (terms.samples, parameters)]
    with numba_threads():
        _train(*inputs, *by_entry(terms), *(part.numpy() for part in (*scratch, *outputs)))
    matrices, explained = (part.movedim(3, 1).flatten(0, 1)[:count] for part in outputs)
    return matrices, explained
