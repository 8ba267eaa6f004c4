"""Fill frames with the interpolator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from engine.fill.frame import Frame, Setting
from engine.fill.sources import SOURCES, candidates, neighbours, view
from engine.fill.still import from_still_keys
from engine.fill.windows import Window, pieces
from engine.networks.colour import decode, encode_rgba
from engine.networks.interpolator import Interpolator, arrive, encoded
from engine.networks.planes import most_around
from triton_kernels.backends import out_of_memory

# The network sees a large frame in pieces of this many pixels, at about 2 kB each.
PIECE, LEAST_PIECE = 2**20, 2**16
# A CPU works on single pixels in strips of this many, whose planes stay in its cache.
STRIP = 2**16
# Pieces start on the trunk's coarsest pixels. Their margin covers all 38 pixels that it sees.
COARSEST, MARGIN = 8, 40
SLACK = 0.25  # of the range of a pixel's neighbours


def plausible(own: Frame) -> tuple[Tensor, Tensor]:  # each [4, H, W], encoded
    """The least and the most that the frame's own samples allow. Beyond them is a ghost."""
    clean, raw = own.colour[:4], encode_rgba(own.raw[:4])
    most, least = most_around(clean.maximum(raw)), -most_around(-clean.minimum(raw))
    slack = (most - least) * SLACK
    return least - slack, most + slack


def exactly(work: Callable[[Frame], Tensor], frame: Frame, window: Window) -> Tensor:
    """A window of what `work` makes of a whole frame, where it looks one pixel around."""
    wider = window.grown(1, frame.key)
    return window.within(wider).of(work(frame.mapped(wider.of)))


def arrivals(
    network: Interpolator, frames: Sequence[Frame], index: int, pixels: int
) -> Iterator[Tensor]:
    """As `Interpolator.encode` takes them. They are whole, since motion has no bound."""
    for other, motion in neighbours(frames, index):
        described = motion.new_empty(1, network.config.encoder, *motion.shape[1:])
        for strip in Window.around(motion).strips(pixels):
            part = exactly(lambda frame: network.describe(view(frame)[None]), other, strip)
            strip.of(described).copy_(part)
        yield from arrive(described, motion[None])


def has_bfloat16(device: torch.device) -> bool:
    """In the trunk it costs under 0.01 dB, but it is slow where a chip has to emulate it."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def fill_piece(
    network: Interpolator,
    frames: Sequence[Frame],
    index: int,
    setting: Setting,
    arrived: Sequence[Tensor],
    piece: Window,
) -> Tensor:
    """[C, h, w]. Within MARGIN of a side that cuts the frame, it lacks context and is wrong."""
    own = frames[index]
    base, gaps = (
        own.colour.new_empty(1, *n, len(own.colour), *piece.size) for n in ([], [SOURCES])
    )
    mask = own.key.new_empty(1, SOURCES, *piece.size)
    kind = torch.bfloat16 if has_bfloat16(mask.device) else torch.float32
    features = mask.new_empty(1, *piece.size, network.config.trunk[0], dtype=kind).permute(
        0, 3, 1, 2
    )
    surface = exactly(lambda f: encoded(network.partial_encoder, f.surface[None, :6]), own, piece)
    for strip in piece.strips(STRIP) if own.key.is_cpu else [piece]:
        here = strip.within(piece).of
        colours, allowed, evidence = candidates(frames, index, setting, strip)
        here(base).copy_(colours[:1])
        here(mask).copy_(allowed)
        here(gaps).copy_(colours - colours[:1])
        known = evidence[None], here(surface), [strip.of(part) for part in arrived]
        here(features).copy_(network.encode(here(base), here(gaps)[:, :, :4], *known))
    del colours, evidence, known, surface
    with torch.autocast(mask.device.type, torch.bfloat16, enabled=kind == torch.bfloat16):
        levels = network.trunk(features)
    return (base + network.blend(levels, gaps, mask))[0]


def fill_in_pieces(
    network: Interpolator, frames: Sequence[Frame], index: int, setting: Setting, pixels: int
) -> Tensor:
    if setting.same_seed and not setting.features_only:
        out, done = from_still_keys(frames, index)
    else:
        out, done = frames[index].colour.clone(), frames[index].key.clone()
    left = [
        trimmed
        for p in pieces(out, pixels, COARSEST)
        if (trimmed := p.trimmed(~p.of(done), COARSEST))
    ]
    arrived = list(arrivals(network, frames, index, pixels)) if left else []
    for piece in left:
        wider = piece.grown(MARGIN, out)
        filled = piece.within(wider).of(fill_piece(network, frames, index, setting, arrived, wider))
        if not setting.features_only:
            limits = exactly(lambda frame: torch.stack(plausible(frame)), frames[index], piece)
            filled[:4].clamp_(*limits)
        piece.of(out).copy_(torch.where(piece.of(done), piece.of(out), filled))
    return out


@torch.inference_mode()
def fill(network: Interpolator, frames: Sequence[Frame], index: int, setting: Setting) -> Tensor:
    """[4, H, W], encoded. Key tiles stay as they are.

    Cycles may share a GPU. If memory runs out, the pieces shrink, and at last the CPU makes the
    result and keeps it.
    """
    pixels = PIECE
    while pixels >= LEAST_PIECE:
        try:
            return fill_in_pieces(network, frames, index, setting, pixels)
        except RuntimeError as error:
            if not out_of_memory(error):
                raise
        pixels //= 4
    spare = Interpolator(network.config).requires_grad_(False)
    spare.load_state_dict(network.state_dict())
    return fill_in_pieces(spare, [frame.to("cpu") for frame in frames], index, setting, PIECE)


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
    return replace(frame, colour=filled, key=torch.ones_like(frame.key)).to(str(frame.key.device))
