"""Keep a fill's alpha, and its see-through colours, true to the frame's own samples."""

import numpy as np
import torch
from numpy.typing import NDArray

from engine.exr import Passes
from engine.networks.planes import most_around

type Pixels = NDArray[np.float32]  # [H, W, C]

TRACE = np.float32(1e-6)  # of alpha, since a flame has colour and none
SLACK = 1.2


def nearby_most(pixels: Pixels) -> Pixels:
    """The largest of each pixel and its eight neighbours."""
    planes = torch.from_numpy(pixels).permute(2, 0, 1)
    return most_around(planes).permute(1, 2, 0).numpy()


def without_fringes(filled: Pixels, own: Passes) -> Pixels:
    colour, covered = own["Combined"][..., :3], own["Combined"][..., 3:]
    # Where all the samples around agree, other frames must leave no trace.
    alpha = np.where(nearby_most(-covered) <= -1, 1, filled[..., 3:] * (nearby_most(covered) > 0))
    # Divided by a small alpha, a small error would be a bright one.
    hit = (covered > 0) | (colour > 0)
    straight = np.where(colour > 0, own["Denoised"][..., :3], 0) / (covered + TRACE)
    most = nearby_most(straight) * SLACK
    least = np.minimum(-nearby_most(np.where(hit, -straight, -np.inf)) / SLACK, most)
    held = filled[..., :3].clip(least * alpha, most * (alpha + TRACE))
    return np.dstack([np.where(alpha < 1, held, filled[..., :3]), alpha])
