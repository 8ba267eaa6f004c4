"""The colour encodings that networks and losses see."""

import torch
from torch import Tensor

# Briedis et al. 2023: from 1 on, a logarithm that meets sRGB in value and slope.
GAIN, SHIFT, LIFT = 0.38278, 0.12922, 1.05296
# Views such as AgX and Filmic roll highlights off; a tanh up to this level stands for them all.
WHITE = 1.3


def encode(linear: Tensor) -> Tensor:
    """Scene-linear colour as extended sRGB."""
    # exp and log, because torch's pow is several times slower on a CPU.
    power = 1.055 * (linear.clamp(min=0.0031308).log() / 2.4).exp() - 0.055
    high = GAIN * (linear.clamp(min=1) - SHIFT).log() + LIFT
    return torch.where(linear < 1, torch.where(linear < 0.0031308, 12.92 * linear, power), high)


def decode(encoded: Tensor) -> Tensor:
    power = (((encoded.clamp(min=0.04045) + 0.055) / 1.055).log() * 2.4).exp()
    high = ((encoded - LIFT) / GAIN).exp() + SHIFT
    return torch.where(encoded < 1, torch.where(encoded < 0.04045, encoded / 12.92, power), high)


def encode_rgba(linear: Tensor) -> Tensor:  # [4, H, W]
    return torch.cat([encode(linear[:3]), linear[3:]])


def displayed(encoded: Tensor) -> Tensor:
    """Roughly what a view transform shows. Errors are measured on this."""
    # Float outputs get graded, so no highlight is beyond caring.
    return 0.96 * WHITE * torch.tanh(encoded / WHITE) + 0.04 * encoded
