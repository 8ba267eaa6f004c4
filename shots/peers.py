"""The usual plain torch ways to do what our kernels do, for the timings to race against."""

import torch
from torch import Tensor
from torch.nn.functional import unfold

from engine.fill.tracks import pixel_grid
from triton_kernels.predictors.reference import solve
from triton_kernels.predictors.terms import Terms
from triton_kernels.synthesis.reference import LEFT_OUT


def splat_by_index_add(image: Tensor, flow: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    """For a batch of one: a corner at a time, with each pixel's channels side by side."""
    height, width = importance.shape[1:]
    whole, importance = flow[0].floor(), importance.flatten()
    (x, y), (right, down) = (pixel_grid(flow) + whole).long(), flow[0] - whole
    corners, peak = [], image.new_full([height * width + 1], -torch.inf)
    for row, share in (y, 1 - down), (y + 1, down):
        for column, kernel in (x, share * (1 - right)), (x + 1, share * right):
            lands = (kernel > 0) & (column >= 0) & (column < width) & (row >= 0) & (row < height)
            target = torch.where(lands, row * width + column, height * width).flatten()
            peak = peak.scatter_reduce(0, target, importance, "amax")
            corners.append((target, kernel.flatten()))
    values = torch.cat([image[0].flatten(1).T, torch.ones_like(importance)[:, None]], 1)
    sums = image.new_zeros(len(peak), values.shape[1])
    for target, kernel in corners:
        sums.index_add_(0, target, values * (kernel * (importance - peak[target]).exp())[:, None])
    sums, total = sums[:-1].T.unflatten(1, (height, width)).split([image.shape[1], 1])
    return (sums / torch.where(total > 0, total, 1))[None], total > 0


def synthesise_by_unfold(
    values: Tensor,
    mask: Tensor,
    queries: Tensor,
    keys: Tensor,
    scales: Tensor,
    biases: Tensor,
    window: int,
) -> Tensor:
    def taps(planes: Tensor) -> Tensor:  # [B, S, C, H, W] -> [B, S, C, taps, H, W]
        patches = unfold(planes.flatten(1, 2), window, padding=window // 2)
        return patches.view(*planes.shape[:3], -1, *planes.shape[3:])

    distances = (queries[:, None, :, None] - taps(keys)).square().sum(2)
    allowed, offsets = taps(torch.stack([mask, biases], 2)).unbind(2)
    logits = torch.where(allowed > 0, offsets - scales[:, :, None].square() * distances, LEFT_OUT)
    weights = logits.flatten(1, 2).softmax(1).view_as(logits) * allowed
    return (weights[:, :, None] * taps(values)).sum((1, 3))


def train_at_once(pixels: Tensor, noise: Tensor, terms: Terms) -> tuple[Tensor, Tensor]:
    """The reference without its loop, for `torch.compile`, which stores no products."""
    columns = pixels.T.contiguous()
    products = terms.coefficients[:, None] * columns[terms.first] * columns[terms.second]
    moments = pixels.new_zeros(terms.rows * terms.samples, len(pixels))
    moments = moments.index_add(0, terms.entries, products)
    return solve(moments.T.unflatten(1, (terms.rows, terms.samples)), noise)
