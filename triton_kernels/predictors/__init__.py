"""Symbolic training of linear predictors (Lui et al. 2018)."""

from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor

from triton_kernels.backends import backend
from triton_kernels.predictors.sampling import pattern, random_warps
from triton_kernels.predictors.terms import Terms

# The least noise, as a share of a patch's largest square: well above float32's rounding of E E^T.
ROUNDING = 5e-5


class Predictors(NamedTuple):
    matrices: Tensor  # [N, P, n], from the samples' differences to the warp
    covariances: Tensor  # [N, P, P], of what they miss the training warps by

    @property
    def errors(self) -> Tensor:  # [N], root mean square, in pixels
        return self.covariances.diagonal(0, 1, 2).sum(1).clamp(min=0).sqrt()


def flattened(patches: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:  # [N, K * K + 1]; [N]
    """As the twins take them."""
    # Differences ignore the mean, but rounding does not.
    pixels = patches.float().flatten(1)
    pixels = pixels - pixels.mean(1, keepdim=True)
    noise = noise.float().maximum(ROUNDING * pixels.square().amax(1)).clamp(min=1e-30)
    return torch.cat([pixels, torch.ones_like(pixels[:, :1])], 1), noise


def trial(twin: ModuleType, device: torch.device) -> object:
    with torch.device("cpu"):
        terms = Terms.build(pattern("lattice", 1), random_warps("translation", 16))
        patches = torch.rand(70, 5, 5, generator=torch.Generator().manual_seed(0))
    return twin.train(*flattened(patches.to(device), torch.full([70], 0.01, device=device)), terms)


def train(
    patches: Tensor,  # [N, K, K], where K = 2 * terms.radius + 1
    noise: Tensor,  # [N], the variance of a difference that no warp explains
    terms: Terms,
) -> Predictors:
    """The least-squares predictor of each patch, without warping any."""
    side = 2 * terms.radius + 1
    if patches.shape[1:] != (side, side) or noise.shape != patches.shape[:1]:
        raise ValueError(
            f"These terms need patches [N, {side}, {side}] and noise [N],"
            f" not {list(patches.shape)} and {list(noise.shape)}."
        )
    pixels, noise = flattened(patches, noise)
    twin = backend(__name__, pixels, noise, trial=trial)
    matrices, explained = twin.train(pixels, noise, terms)
    return Predictors(matrices, terms.spread.to(explained.device) - explained)
