"""The sparse tensors Y and Q, which hold all that training needs of a pattern and its warps."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from triton_kernels.predictors.sampling import PARAMETERS, warped


def resampling(offsets: Tensor, places: Tensor, radius: int) -> tuple[Tensor, Tensor]:
    """How each sample's change under each warp depends on the few pixels around it.

    Return those pixels, [n, S], as indices into a flat patch, and their weights, [n, S, m].
    """
    side, corner = 2 * radius + 1, places.amin(1).floor()
    span = int((places.amax(1).ceil() - corner).max()) + 1
    axes = corner[..., None] + torch.arange(span)  # [n, 2, span]
    x, y = (1 - (axes[..., None] - places.mT[:, :, None]).abs()).clamp(min=0).unbind(1)
    weights = (y[:, :, None] * x[:, None]).flatten(1, 2)
    x, y = (axes.long() + radius).unbind(1)
    pixels = (y[:, :, None] * side + x[:, None]).flatten(1)
    own = (offsets[:, 1] + radius) * side + offsets[:, 0] + radius
    # Where a square overhangs the patch its weights are zero, so any index serves.
    pixels = torch.cat([pixels.clamp(max=side**2 - 1), own[:, None]], 1)
    return pixels, torch.cat([weights, -torch.ones_like(weights[:, :1])], 1)


@dataclass(frozen=True, eq=False)
class Terms:
    """Each entry of the matrix [n + P, n] that stacks E E^T / m on P E^T / m, as a sum of terms.

    A term is `coefficient * u[first] * u[second]`, where u is a flat patch with a 1 after its
    last pixel. Y's terms take that 1 as their second factor, so one kernel serves Y and Q.
    Only the lower half of E E^T has terms. They are sorted by entry.
    """

    samples: int  # n
    radius: int  # of the patch that the warped pattern touches
    spread: Tensor  # [P, P], P P^T / m
    entries: Tensor  # [T], row * n + column
    first: Tensor  # [T]
    second: Tensor  # [T]
    coefficients: Tensor  # [T]

    @property
    def rows(self) -> int:
        return self.samples + len(self.spread)

    def counts(self) -> Tensor:  # [rows * n], the terms of each entry
        return self.entries.bincount(minlength=self.rows * self.samples)

    @classmethod
    def build(
        cls,
        offsets: Tensor,  # [n, 2], a pattern
        warps: Tensor,  # [m, P]
    ) -> Self:
        if warps.dim() != 2 or warps.shape[1] not in PARAMETERS.values() or not len(warps):
            raise ValueError(f"warps must be [m, 2] or [m, 6], not {list(warps.shape)}.")
        warps, samples = warps.double(), len(offsets)
        places = warped(offsets, warps)
        radius = int(max(places.abs().max().ceil(), offsets.abs().max()))
        pixels, weights = resampling(offsets, places, radius)
        one = (2 * radius + 1) ** 2
        places_and_values = []
        for row in range(samples + warps.shape[1]):
            if row < samples:
                factor, mine, columns = weights[row], pixels[row], row + 1
            else:
                factor, mine, columns = warps.T[row - samples, None], torch.tensor([one]), samples
            block = weights[:columns] @ factor.T / len(warps)  # [columns, S, S or 1]
            column, theirs, own = block.nonzero().T
            pair = torch.stack([pixels[column, theirs], mine[own]])
            # u[c] u[d] and u[d] u[c] are one term.
            place = torch.stack([row * samples + column, pair.amin(0), pair.amax(0)])
            places_and_values.append((place, block[column, theirs, own]))
        indices, values = (torch.cat(parts, -1) for parts in zip(*places_and_values, strict=True))
        merged = torch.sparse_coo_tensor(indices, values, check_invariants=False).coalesce()
        entries, first, second = merged.indices().int()
        spread = (warps.T @ warps / len(warps)).float()
        return cls(samples, radius, spread, entries, first, second, merged.values().float())
