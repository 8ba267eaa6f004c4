"""Spread a reduced tile's samples by Cycles' adaptive sampling, at the mean that the plan chose.

Most error is in a few pixels, which no tile is small enough to single out.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

# Cycles looks at the noise every 16 samples, so fewer cannot be spread.
LEAST_MEAN = 24
GAIN = 1.5  # Single frames of three shots gave 1.5 to 5.
SURE_SHARE = 2 / 3  # of the mean, which every pixel gets
# The samples beyond those fall as about this power of the noise threshold.
STEEPNESS = 2.5
FIRST_THRESHOLD = 0.07  # at the least mean
# Towards 0.2, Cycles finds no pixel noisy.
THRESHOLDS = 0.002, 0.15


class Trial(NamedTuple):
    """A rectangle that was rendered."""

    wanted: int  # samples a pixel
    threshold: float
    taken: float  # the even samples that would have cost as much
    pixels: int


def worth(more: int) -> float:
    """The even samples that would do as well as this many."""
    return more * (GAIN if more >= LEAST_MEAN else 1)


def fewest(wanted: int) -> int:
    return round(wanted * SURE_SHARE)


def threshold(wanted: int, earlier: Sequence[Trial]) -> float:
    """The noise threshold that would have given the earlier rectangles this mean."""
    alike = [trial for trial in earlier if trial.wanted == wanted] or earlier
    if not alike:
        return FIRST_THRESHOLD * math.sqrt(LEAST_MEAN / wanted)
    # Noise falls as the root of the samples.
    extra = sum(
        trial.pixels
        * max((trial.taken - fewest(trial.wanted)) / (trial.wanted - fewest(trial.wanted)), 0.1)
        * (trial.threshold * math.sqrt(trial.wanted / wanted)) ** STEEPNESS
        for trial in alike
    )
    found: float = (extra / sum(trial.pixels for trial in alike)) ** (1 / STEEPNESS)
    return min(max(found, THRESHOLDS[0]), THRESHOLDS[1])
