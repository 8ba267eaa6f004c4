"""Fill frames with the interpolator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from engine.fill.frame import Frame, Setting
from engine.fill.sources import Sources, gather
from engine.networks.colour import decode, encode_rgba
from engine.networks.interpolator import Interpolator

# The network takes 2.5 kB a pixel, so it sees a large frame in strips. Both are multiples of the
# trunk's coarsest pixel, and the margin covers nearly all that the trunk sees.
STRIP, MARGIN = 384, 40
SLACK = 0.25  # of the range of a pixel's neighbours


def plausible(own: Frame) -> tuple[Tensor, Tensor]:  # each [4, H, W], encoded
    """The least and the most that the frame's own samples allow. Beyond them is a ghost."""
    seen = torch.stack([own.colour[:4], encode_rgba(own.raw[:4])])
    most, least = max_pool2d(seen.amax(0), 3, 1, 1), -max_pool2d(-seen.amin(0), 3, 1, 1)
    slack = (most - least) * SLACK
    return least - slack, most + slack


@torch.inference_mode()
def fill(network: Interpolator, frames: Sequence[Frame], index: int, setting: Setting) -> Tensor:
    """[4, H, W], encoded. Key tiles stay as they are."""
    own = frames[index]
    if own.key.all():
        return own.colour
    sources, strips = gather(frames, index, setting), []
    for top in range(0, own.key.shape[1], STRIP):
        above = min(top, MARGIN)
        rows = slice(top - above, top + STRIP + MARGIN)
        strip = network(Sources(*(part[None, ..., rows, :] for part in sources)))
        strips.append(strip[0, :, above : above + STRIP])
    filled = torch.cat(strips, 1)
    if not setting.features_only:
        filled[:4] = filled[:4].clamp(*plausible(own))
    return torch.where(own.key, own.colour, filled)


def to_linear(filled: Tensor, exposure: float) -> Tensor:  # [C, H, W] -> [H, W, C]
    linear = decode(filled.clamp(min=0)) / exposure
    # A blend of opaque sources must not round to just under opaque.
    linear[3] = torch.where(filled[3] > 1 - 1e-5, 1, filled[3].clamp(min=0))
    return linear.permute(1, 2, 0)


def midpoints(frames: Sequence[Frame]) -> Iterator[int]:
    """The whole keyframes, then the frames between them by repeated halving."""
    keys = [index for index, frame in enumerate(frames) if frame.key.all()]
    yield from keys
    gaps = list(pairwise(keys))
    for first, last in gaps:
        if last - first > 1:
            yield (middle := (first + last) // 2)
            gaps += [(first, middle), (middle, last)]


def as_keyframe(frame: Frame, filled: Tensor) -> Frame:
    return replace(frame, colour=filled, key=torch.ones_like(frame.key))
