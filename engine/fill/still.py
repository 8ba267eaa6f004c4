"""Find the parts of a frame where nothing has changed since a key tile, which need no fill."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from engine.fill.frame import Frame

CELL = 16  # pixels
UNCHANGED = 5e-4  # encoded: an eighth of a level in 255
MOST_LOOKS = 4  # frames with key tiles, from the nearest on


def from_still_keys(frames: Sequence[Frame], index: int) -> tuple[Tensor, Tensor]:
    """The frame's colour [C, H, W] with such key tiles pasted in, and where it is then done.

    Only for probes that share a seed: two of those are equal wherever nothing changed.
    """
    own = frames[index]
    colour, done, (height, width) = own.colour.clone(), own.key.clone(), own.key.shape[1:]
    keyed = [other for other, frame in enumerate(frames) if other != index and frame.has_keys]
    for other in sorted(keyed, key=lambda other: abs(other - index))[:MOST_LOOKS]:
        frame = frames[other]
        gap = (frame.probe - own.probe).abs_().amax(0, keepdim=True)
        worst = max_pool2d(gap.masked_fill_(~frame.key, 1), CELL, ceil_mode=True)
        if (cells := worst < UNCHANGED).any():
            still = cells.repeat_interleave(CELL, 1).repeat_interleave(CELL, 2)
            still = still[:, :height, :width] & ~done
            colour, done = torch.where(still, frame.colour, colour), done | still
    return colour, done
