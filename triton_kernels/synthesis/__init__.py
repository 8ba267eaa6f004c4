"""Kernel synthesis (Briedis et al. 2023): predict a kernel for each pixel, and apply it."""

from torch import Tensor

from triton_kernels.backends import backend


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
    result: Tensor = backend(__name__, values, *others).synthesise(values, mask, *others, window)
    return result
