"""Where a patch is sampled, and under which warps."""

import torch
from torch import Tensor

# Which pixels of a square each pattern keeps, by their x and y from its corner.
PATTERNS = {
    "dense": lambda x, y: x >= 0,
    "checker": lambda x, y: (x + y) % 2 == 0,
    "lattice": lambda x, y: (x % 2 == 0) & (y % 2 == 0),
}
PARAMETERS = {"translation": 2, "affine": 6}


def pattern(name: str, radius: int) -> Tensor:  # [n, 2], whole pixels from the centre
    if name not in PATTERNS or radius < 1:
        raise ValueError(
            f"A pattern is one of {', '.join(PATTERNS)} with a radius of 1 or more,"
            f" not {name!r} with {radius}."
        )
    side = torch.arange(2 * radius + 1)
    y, x = torch.cartesian_prod(side, side).T
    return torch.stack([x, y], 1)[PATTERNS[name](x, y)] - radius


def random_warps(kind: str, count: int, reach: float = 1, seed: int = 0) -> Tensor:  # [m, P]
    """Uniform in `reach` pixels each way; an affine warp's other four in a quarter of that."""
    if kind not in PARAMETERS:
        raise ValueError(f"A warp is one of {', '.join(PARAMETERS)}, not {kind!r}.")
    warps = torch.rand(count, PARAMETERS[kind], generator=torch.Generator().manual_seed(seed))
    warps = (2 * warps - 1) * reach
    warps[:, 2:] /= 4
    return warps


def warped(offsets: Tensor, warps: Tensor) -> Tensor:  # [n, 2], [m, P] -> [n, m, 2]
    """A warp is a shift, then optionally a 2x2 matrix by rows, in pixels at the pattern's rim."""
    moved = offsets[:, None] + warps[:, :2]
    if warps.shape[1] == PARAMETERS["translation"]:
        return moved
    across = offsets.to(warps.dtype) / offsets.abs().max()
    return moved + torch.einsum("mij,nj->nmi", warps[:, 2:].unflatten(1, (2, 2)), across)
