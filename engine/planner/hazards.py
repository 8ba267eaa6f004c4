"""What the interval network was not taught, as errors for each cell of a probe."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d

from engine.fill.frame import Frame
from engine.networks.colour import decode, displayed, encode
from engine.networks.interval import CELL
from engine.networks.planes import blurred, most_around

# A pixel that a glint's rim may or may not light is this wrong on average, squared.
RIM_ERROR = 0.1
GLINT = 1 / 6  # a spot this bright, times the full render's samples, has such a rim
# A caught shadow's error is all in alpha, and the network gives the mean of four channels.
SHADOW_GAIN = 4
STOPS = -3, 0, 3  # at which a float output is judged


class Hazards(NamedTuple):
    glints: NDArray[np.float32]  # [cells]
    gains: NDArray[np.float32]  # [cells]


def find_hazards(probe: Frame, key_samples: int, graded: bool, catcher: bool) -> Hazards:
    found = glint_error(probe, key_samples, graded), error_gain(probe, graded, catcher)
    return Hazards(*(cells.flatten().cpu().numpy() for cells in found))


def cell_means(pixels: Tensor) -> Tensor:  # [C, H, W] -> [cells down, cells across]
    return avg_pool2d(pixels.mean(0, keepdim=True), CELL, ceil_mode=True)[0]


def glint_error(probe: Frame, key_samples: int, graded: bool) -> Tensor:
    """Beside a very bright spot, one sample that hits it turns a pixel white.

    More samples only move that rim outwards, so no reduced tile matches the full render there.
    """
    colour = decode(probe.probe[:3]).mean(0, keepdim=True)
    spot = most_around(colour)
    brightness = spot * 2 ** (STOPS[-1] * graded) / (GLINT * key_samples)
    rim = (colour < spot / 8) & (colour < 2 ** (-STOPS[0] * graded))
    return cell_means(RIM_ERROR * rim * (2 * brightness - 1).clamp(0, 1))


def error_gain(probe: Frame, graded: bool, catcher: bool) -> Tensor:
    """The factor on the errors that the network predicts."""
    gain = grading_gain(probe) if graded else cell_means(torch.ones_like(probe.samples))
    return gain * (SHADOW_GAIN if catcher else 1)


def grading_gain(probe: Frame) -> Tensor:
    """How much larger an error is at the worst exposure than under a view transform."""

    def contrast(views: Tensor) -> Tensor:  # [2, 3, H, W], raw and denoised
        """Grain and detail, which is where errors are."""
        around = blurred(views[1], 1)
        return cell_means((views[0] - around).square())

    linear = torch.stack([probe.raw[:3], decode(probe.probe[:3])])
    graded = torch.stack([contrast(encode((linear * 2**stops).clamp(0, 1))) for stops in STOPS])
    return (graded.amax(0) + 1e-7) / (contrast(displayed(encode(linear))) + 1e-7)
