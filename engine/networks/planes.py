"""Resize and filter planes of pixels, [..., H, W]."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad


def halve(image: Tensor) -> Tensor:
    return avg_pool2d(image, 2, ceil_mode=True)


def double(image: Tensor, like: Tensor, mode: str = "bilinear") -> Tensor:
    return interpolate(image, scale_factor=2, mode=mode)[..., : like.shape[-2], : like.shape[-1]]


def either(mask: Tensor) -> Tensor:
    """As `halve`, for a mask: true where any of the four pixels is."""
    mask = pad(mask, [0, mask.shape[-1] % 2, 0, mask.shape[-2] % 2])
    mask = mask[..., ::2, :] | mask[..., 1::2, :]
    return mask[..., ::2] | mask[..., 1::2]


def most_around(image: Tensor) -> Tensor:
    """As `max_pool2d` of 3x3, which is several times slower on a CPU."""
    image = pad(image, [1] * 4, value=-torch.inf)
    image = image[:, :-2].maximum(image[:, 1:-1]).maximum(image[:, 2:])
    return image[..., :-2].maximum(image[..., 1:-1]).maximum(image[..., 2:])


def blurred(planes: Tensor, radius: int) -> Tensor:  # [C, H, W]
    """The mean of a square around each pixel."""
    planes = pad(planes, [radius] * 4, "replicate")
    for axis in 1, 2:
        first, *others = planes.unfold(axis, 2 * radius + 1, 1).unbind(3)
        planes = sum(others, first)
    return planes / (2 * radius + 1) ** 2
