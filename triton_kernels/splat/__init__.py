"""Stable softmax splatting (Briedis et al. 2023)."""

from types import ModuleType

import torch
from torch import Tensor

from triton_kernels.backends import backend


def trial(twin: ModuleType, device: torch.device) -> object:
    rng = torch.Generator().manual_seed(0)
    # The fill's seven channels, and sides that Triton builds the same code for as for a frame's.
    noise = 2 * torch.randn(1, 10, 16, 48, generator=rng, device="cpu").to(device)
    return twin.splat(noise[:, :7], noise[:, 7:9], noise[:, 9])


def splat(
    image: Tensor,  # [B, C, H, W]
    flow: Tensor,  # [B, 2, H, W], x and y in pixels
    importance: Tensor,  # [B, H, W], the log of a weight
) -> tuple[Tensor, Tensor]:  # [B, C, H, W]; [B, H, W], bool
    """Push each pixel along its flow. Return the result and which of its pixels were reached."""
    inputs = image.float(), flow.float(), importance.float()
    result: tuple[Tensor, Tensor] = backend(__name__, *inputs, trial=trial).splat(*inputs)
    return result
