"""Classic predictor training (Jurie and Dhome), vectorised: resample each patch under each warp."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from triton_kernels.predictors.reference import solve
from triton_kernels.predictors.sampling import warped


def differences(
    patches: Tensor,  # [N, K, K]
    offsets: Tensor,  # [n, 2]
    warps: Tensor,  # [m, P]
) -> Tensor:  # [N, n, m], E
    radius = patches.shape[1] // 2
    # Patches as channels share the work of placing each sample.
    moved = grid_sample(patches[None], warped(offsets, warps)[None] / radius, align_corners=True)
    x, y = (offsets + radius).T
    return moved[0].sub_(patches[:, y, x, None])


def train(patches: Tensor, noise: Tensor, offsets: Tensor, warps: Tensor) -> Tensor:  # [N, P, n]
    changes = differences(patches, offsets, warps)
    moments = torch.cat([changes @ changes.mT, (changes @ warps).mT], 1) / len(warps)
    return solve(moments, noise)[0]
