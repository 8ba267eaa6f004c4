"""Predictor training in plain torch."""

import torch
from torch import Tensor

from triton_kernels.predictors.terms import Terms

PRODUCTS_AT_ONCE = 2**24


def solve(
    moments: Tensor,  # [N, n + P, n], as in Terms
    noise: Tensor,  # [N]
) -> tuple[Tensor, Tensor]:  # A, [N, P, n]; A (P E^T)^T / m, [N, P, P]
    samples = moments.shape[2]
    gram, cross = moments[:, :samples], moments[:, samples:]
    ridge = noise[:, None].expand(-1, samples).diag_embed()
    # This form reads the lower half alone, and lets a patch with a NaN spoil no other.
    factor = torch.linalg.cholesky_ex(gram + ridge).L
    half = torch.linalg.solve_triangular(factor, cross.mT, upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True).mT, half.mT @ half


def train(pixels: Tensor, noise: Tensor, terms: Terms) -> tuple[Tensor, Tensor]:
    moments = pixels.new_zeros(terms.rows * terms.samples, len(pixels))
    columns, step = pixels.T.contiguous(), PRODUCTS_AT_ONCE // max(len(pixels), 1) + 1
    parts = terms.entries, terms.first, terms.second, terms.coefficients
    for entries, first, second, coefficients in zip(
        *(part.to(pixels.device).split(step) for part in parts), strict=True
    ):
        moments.index_add_(0, entries, coefficients[:, None] * columns[first] * columns[second])
    return solve(moments.T.unflatten(1, (terms.rows, terms.samples)), noise)
