"""Predictor training in Triton. A program sums the terms of a group of entries for a few patches.

A group's entries are padded with zeros to one length and their terms interleaved, so that each
step reads one run of memory, and no sum needs an atomic.
"""

from functools import lru_cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from triton_kernels.predictors.reference import solve
from triton_kernels.predictors.terms import Terms

GROUP, BLOCK = 16, 64  # entries and patches for each program


@triton.jit
def moments_kernel(
    pixels: tl.tensor,  # [pixels, N]
    entries: tl.tensor,  # [groups, GROUP], -1 where the last group is short
    starts: tl.tensor,  # [groups + 1], each group's first step
    first: tl.tensor,  # [steps, GROUP]
    second: tl.tensor,
    coefficients: tl.tensor,
    moments: tl.tensor,  # [N, size]
    count: int,
    size: int,
    GROUP: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    group, member = tl.program_id(0), tl.arange(0, GROUP)[:, None]
    patch = (tl.program_id(1) * BLOCK + tl.arange(0, BLOCK))[None, :]
    exists = patch < count
    total = tl.zeros([GROUP, BLOCK], tl.float32)
    step, end = tl.load(starts + group), tl.load(starts + group + 1)
    while step < end:
        term = step * GROUP + member
        left = tl.load(pixels + tl.load(first + term) * count + patch, exists, 0.0)
        right = tl.load(pixels + tl.load(second + term) * count + patch, exists, 0.0)
        total += tl.load(coefficients + term) * left * right
        step += 1
    entry = tl.load(entries + group * GROUP + member)
    tl.store(moments + patch.to(tl.int64) * size + entry, total, exists & (entry >= 0))


@lru_cache(4)
def interleaved(terms: Terms, device: torch.device) -> list[Tensor]:
    """The kernel's arguments from `entries` to `coefficients`."""
    counts = terms.counts()
    # Longest first, so that a group's entries are alike and little is padding.
    lengths, order = counts.sort(descending=True, stable=True)
    used = int(counts.count_nonzero())
    entries = torch.cat([order[:used], order.new_full([-used % GROUP], -1)])
    starts = torch.cat([order.new_zeros(1), lengths[:used:GROUP].cumsum(0)])
    rank = order.argsort()[terms.entries]
    within = torch.arange(len(rank)) - (counts.cumsum(0) - counts)[terms.entries]
    place = starts[rank // GROUP] + within, rank % GROUP
    padded = [
        part.new_zeros(int(starts[-1]), GROUP).index_put_(place, part)
        for part in (terms.first, terms.second, terms.coefficients)
    ]
    return [part.to(device) for part in (entries.int(), starts.int(), *padded)]


def train(pixels: Tensor, noise: Tensor, terms: Terms) -> tuple[Tensor, Tensor]:
    count, layout = len(pixels), interleaved(terms, pixels.device)
    moments = pixels.new_zeros(count, terms.rows, terms.samples)
    moments_kernel[len(layout[1]) - 1, triton.cdiv(count, BLOCK)](
        pixels.T.contiguous(), *layout, moments, count, terms.rows * terms.samples, GROUP, BLOCK
    )
    return solve(moments, noise)
