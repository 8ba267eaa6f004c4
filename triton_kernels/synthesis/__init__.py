"""Kernel synthesis (Briedis et al. 2023): predict a kernel for each pixel, and apply it."""

from types import ModuleType

import torch
from torch import Tensor

from triton_kernels.backends import backend


def trial(twin: ModuleType, device: torch.device) -> object:
    rng = torch.Generator().manual_seed(0)

    def noise(*shape: int) -> Tensor:
        return torch.randn(1, *shape, 16, 48, generator=rng, device="cpu").to(device)

    # The fill's sources, channels, axes and window.
    others = noise(2), noise(12, 2), noise(12), noise(12)
    return twin.synthesise(noise(12, 4), noise(12) > 0, *others, 1)


def synthesise(
    values: Tensor,  # [B, S, C, H, W], S sources
    mask: Tensor,  # [B, S, H, W], bool
    queries: Tensor,  # [B, D, H, W]
    keys: Tensor,  # [B, S, D, H, W]
    scales: Tensor,  # [B, S, H, W]
    biases: Tensor,  # [B, S, H, W]
    window: int,  # odd
) -> Tensor:  # [B, C, H, W]
    """Average the sources' pixels x in a window around each pixel y.

    The weights are the softmax of `biases[x] - scales[y]^2 * |queries[y] - keys[x]|^2` over the
    pixels that the mask allows. Where it allows none, the result is zero.
    """
    values, *others = (tensor.float() for tensor in (values, queries, keys, scales, biases))
    twin = backend(__name__, values, *others, trial=trial)
    result: Tensor = twin.synthesise(values, mask, *others, window)
    return result
