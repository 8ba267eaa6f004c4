"""Stable softmax splatting (Briedis et al. 2023)."""

from torch import Tensor

from triton_kernels.backends import backend


def splat(
    image: Tensor,  # [B, C, H, W]
    flow: Tensor,  # [B, 2, H, W], x and y in pixels
    importance: Tensor,  # [B, H, W], the log of a weight
) -> tuple[Tensor, Tensor]:  # [B, C, H, W]; [B, H, W], bool
    """Push each pixel along its flow. Return the result and which of its pixels were reached."""
    inputs = image.float(), flow.float(), importance.float()
    result: tuple[Tensor, Tensor] = backend(__name__, *inputs).splat(*inputs)
    return result
