"""Cut squares out of a picture, and read them between their pixels."""

import torch
from torch import Tensor
from torch.nn.functional import pad

# A Gaussian blurs and interpolates in one step. This width, in pixels, takes out most of what
# would alias between samples two pixels apart, and most of a render's noise.
BLUR = 0.85
TAIL = 3  # pixels, beyond which it is nothing


class Squares:
    """The square around each pixel of a grey picture, whose border repeats."""

    def __init__(self, picture: Tensor, radius: int) -> None:
        self.side, (self.height, self.width) = 2 * radius + 1, picture.shape
        padded = pad(picture.float()[None], [radius] * 4, "replicate")
        # Copying whole rows is several times faster than indexing pixels.
        self.rows = padded.flatten().unfold(0, self.side, 1)

    def __getitem__(self, centres: Tensor) -> Tensor:  # [N, 2], whole pixels -> [K, K, N]
        """Side by side in memory, so that work on them is vector operations."""
        x, y = centres[:, :1].clamp(0, self.width - 1), centres[:, 1:].clamp(0, self.height - 1)
        y = y.long() + torch.arange(self.side, device=centres.device)
        starts = y * (self.width + self.side - 1) + x.long()
        return (
            self.rows.index_select(0, starts.T.flatten())
            .view(self.side, -1, self.side)
            .mT.contiguous()
        )


def gaussians(windows: Tensor, shifts: Tensor, radius: int) -> tuple[Tensor, Tensor]:
    """The distances from a sample to the pixels that it may need, and their weights: [2, L, N]."""
    reach = len(windows) // 2 - radius
    distances = torch.arange(-reach, reach + 1, device=windows.device)[:, None] - shifts.T[:, None]
    # Held far above the denormal numbers, which are slow.
    weights = (distances.square() * (-0.5 / BLUR**2)).clamp(min=-20).exp().contiguous()
    return distances, weights / weights.sum(1, keepdim=True)


def filtered(windows: Tensor, across: Tensor, down: Tensor, stride: int) -> Tensor:  # [N, k, k]
    for axis, weights in enumerate((down, across)):
        first, *others = windows.unfold(axis, len(weights), stride).unbind(3)
        windows = first * weights[0]
        for pixels, weight in zip(others, weights[1:], strict=True):
            windows.addcmul_(pixels, weight)
    return windows.permute(2, 0, 1)


def read(
    windows: Tensor,  # [K, K, N]
    shifts: Tensor,  # [N, 2], from their centres
    radius: int,  # of a square grid of samples
    stride: int,  # between those
) -> Tensor:  # [N, k, k]
    across, down = gaussians(windows, shifts, radius)[1]
    return filtered(windows, across, down, stride)


def slopes(windows: Tensor, shifts: Tensor, radius: int, stride: int) -> Tensor:  # [N, k * k, 2]
    """The derivative of `read` by the shift."""
    distances, weights = gaussians(windows, shifts, radius)
    centred = distances - (weights * distances).sum(1, keepdim=True)
    (across, down), (by_x, by_y) = weights, weights * centred / BLUR**2
    both = [filtered(windows, by_x, down, stride), filtered(windows, across, by_y, stride)]
    return torch.stack(both, 3).flatten(1, 2)
