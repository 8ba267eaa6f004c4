"""Kernel synthesis in plain, differentiable torch."""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import pad

LEFT_OUT = -1e30  # a logit; finite, so that a pixel with no source makes no NaN


def synthesise(
    values: Tensor,
    mask: Tensor,
    queries: Tensor,
    keys: Tensor,
    scales: Tensor,
    biases: Tensor,
    window: int,
) -> Tensor:
    height, width = mask.shape[-2:]

    def shifts(tensor: Tensor, outside: float = 0) -> list[Tensor]:
        if window == 1:
            return [tensor]
        padded = pad(tensor, [window // 2] * 4, value=outside)
        offsets = product(range(window), repeat=2)
        return [padded[..., y : y + height, x : x + width] for y, x in offsets]

    sharpness = scales.square()
    biases = biases.masked_fill(~mask, LEFT_OUT)
    logits = torch.cat(
        [
            bias - sharpness * (queries[:, None] - key).square().sum(2)
            for key, bias in zip(shifts(keys), shifts(biases, LEFT_OUT), strict=True)
        ],
        dim=1,
    )  # [B, window * window * S, H, W]
    weights = logits.softmax(1).chunk(window * window, 1)
    taps = zip(weights, shifts(values), strict=True)
    out = torch.stack([(weight[:, :, None] * value).sum(1) for weight, value in taps]).sum(0)
    return out * (logits.detach().amax(1, keepdim=True) > LEFT_OUT / 2)
