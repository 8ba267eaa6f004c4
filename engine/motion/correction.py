"""Correct Cycles' vectors where the probes show that the picture moves otherwise."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from engine.fill.frame import Frame
from engine.fill.tracks import fetch, follow, length, pixel_grid
from engine.motion.field import dense_motion
from engine.networks.planes import blurred
from engine.threads import Mapper

REACH = 4  # frames: about as far as a keyframe is, before the plan has chosen any
STRIDE, LEAST_SHARE = 8, 0.01  # frames between those that speak for a chunk; of their pixels
NEARBY = 3  # pixels each way, over which differences are averaged
DISAGREEMENT = 0.025  # encoded; two denoised probes of one surface seldom differ by more
# Cycles' vectors are exact where they apply, so a correction must be clear to replace one.
WORST_ERROR, LEAST_CHANGE, SIGNIFICANCE = 1.0, 0.1, 2  # pixels; pixels; times its error
JOLT = 0.3  # the most that the corrections before and after a frame differ by, over their sum
MOST_LEFT = 0.8  # of the squared difference that the vector leaves


def difference(own: Frame, other: Frame, points: Tensor) -> Tensor:  # [3, H, W]
    return fetch(other.probe[:3], points, "bicubic") - own.probe[:3]


def disagreement(frames: Sequence[Frame], index: int) -> Tensor:  # [1, H, W], bool
    """Where the probe is unlike one a few frames away, either way along the vectors."""
    own, motions = frames[index], [frame.motion for frame in frames]
    found = torch.zeros_like(own.key)
    for direction in (-1, 1):
        for stop in follow(motions, index, direction, pixel_grid(own.probe)):
            if stop.index in (0, len(frames) - 1) or abs(stop.index - index) == REACH:
                gap = difference(own, frames[stop.index], stop.points).abs().mean(0, keepdim=True)
                found |= blurred(gap * ~stop.outside, NEARBY) > DISAGREEMENT
                break
    return found


def proposal(
    own: Frame, other: Frame, given: Tensor, wanted: Tensor
) -> tuple[Tensor, Tensor]:  # [2, H, W]; [1, H, W], bool
    """What to add to the given motion, and where that is clearly better."""

    def left(motion: Tensor) -> Tensor:
        gap = blurred(difference(own, other, pixel_grid(motion) + motion), 1)
        return blurred(gap.square().mean(0, keepdim=True), NEARBY)

    motion, error = dense_motion(own.probe[:3].mean(0), other.probe[:3].mean(0), given, wanted)
    clear = (error < WORST_ERROR) & (length(motion - given) > LEAST_CHANGE + SIGNIFICANCE * error)
    return motion - given, clear & (left(motion) < MOST_LEFT * left(given))


@torch.no_grad()
def corrected(frames: Sequence[Frame], index: int) -> Frame:
    """One of a row of frames, with better vectors where its probe calls for them."""
    own, wanted = frames[index], disagreement(frames, index)
    if not wanted.any():
        return own
    changes = torch.zeros_like(own.motion)
    better = torch.stack([torch.zeros_like(wanted)] * 2)
    for side, other in enumerate((index - 1, index + 1)):
        if 0 <= other < len(frames):
            changes[side], better[side] = proposal(own, frames[other], own.motion[side], wanted)
    if 0 < index < len(frames) - 1:
        # Real motion keeps its pace. A match between two sparkles does not.
        wanted &= length(changes[0] + changes[1]) < JOLT * length(changes[0] - changes[1])
    return replace(own, motion=own.motion + changes * (better & wanted))


def needs_correcting(frames: Sequence[Frame], mapper: Mapper = map) -> bool:
    """Judged from a few frames, so that a chunk with good vectors pays little."""

    def share(index: int) -> float:
        changed = corrected(frames, index).motion != frames[index].motion
        return float(changed.any(1).float().mean())

    spread = range(min(len(frames), STRIDE) // 2, len(frames), STRIDE)
    return bool(max(mapper(share, spread)) > LEAST_SHARE)
