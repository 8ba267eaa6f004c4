"""Splatting in Triton. Pixels are chained by where they land, and each target walks its chains.

That takes one atomic for each pixel, where scattering takes four for each channel. Every tensor
has one axis and channels are tuples, so that a thread keeps one target and shares nothing.
"""

# Triton cannot read the annotation that a growing tuple needs.
# mypy: disable-error-code="assignment, misc"

import torch
import triton
import triton.language as tl
from torch import Tensor

LINK_BLOCK, LINK_WARPS = 512, 4  # pixels for each program
BLOCK, WARPS = 32, 1  # One warp waits for no other's longest chain.
# More channels than this are shared out among programs, to keep the sums in registers.
MOST_CHANNELS = 16
# Lifts the least kernel clear of float32's underflow.
LIFT = tl.constexpr(2.0**40)
NO_PEAK = tl.constexpr(-1e38)


@triton.jit
def link_kernel(
    flow: tl.tensor,
    heads: tl.tensor,  # [B, H + 1, W + 1], the last pixel to land in each square between targets
    links: tl.tensor,  # [B, H, W], the pixel that landed there before this one
    height: int,
    width: int,
    BLOCK: tl.constexpr,
) -> None:
    pixels = height * width
    batch = tl.program_id(1).to(tl.int64)
    flow += 2 * batch * pixels
    # Hides the alignment, so that neighbouring threads, and not one thread, get neighbouring
    # pixels. Their atomics then share cache lines.
    source = tl.max_contiguous(tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 1)
    exists = source < pixels
    x = (source % width + 1).to(tl.float32) + tl.floor(tl.load(flow + source, exists, 0.0))
    y = (source // width + 1).to(tl.float32) + tl.floor(
        tl.load(flow + pixels + source, exists, 0.0)
    )
    lands = exists & (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
    square = tl.where(lands, y, 0).to(tl.int32) * (width + 1) + tl.where(lands, x, 0).to(tl.int32)
    heads += batch * (height + 1) * (width + 1)
    earlier = tl.atomic_xchg(heads + square, source, lands, sem="relaxed")
    tl.store(links + batch * pixels + source, earlier, exists)


@triton.jit
def arrival(
    flow: tl.tensor,
    importance: tl.tensor,
    links: tl.tensor,
    pixels: int,
    source: tl.tensor,  # or -1
    corner: tl.tensor,  # which of the four squares around the target it landed in
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """A source's bilinear weight, its importance, and the next source of its chain."""
    live = source >= 0
    x, y = tl.load(flow + source, live, 0.0), tl.load(flow + pixels + source, live, 0.0)
    z = tl.load(importance + source, live, NO_PEAK)
    x, y = x - tl.floor(x), y - tl.floor(y)
    kernel = tl.where(corner % 2 == 0, x, 1 - x) * tl.where(corner < 2, y, 1 - y)
    kernel = tl.where(live, kernel * LIFT, 0.0)
    return kernel, tl.where(kernel > 0, z, NO_PEAK), tl.load(links + source, live, -1)


@triton.jit
def splat_kernel(
    image: tl.tensor,
    flow: tl.tensor,
    importance: tl.tensor,
    heads: tl.tensor,
    links: tl.tensor,
    out: tl.tensor,
    reached: tl.tensor,
    height: int,
    width: int,
    CHANNELS: tl.constexpr,
    GROUP: tl.constexpr,  # channels for each program
    BLOCK: tl.constexpr,
) -> None:
    pixels = height * width
    groups: tl.constexpr = (CHANNELS + GROUP - 1) // GROUP
    batch = tl.program_id(1).to(tl.int64)
    # The last group overlaps the one before, which spares a mask.
    plane = batch * CHANNELS + tl.minimum(tl.program_id(0) % groups * GROUP, CHANNELS - GROUP)
    image += plane * pixels
    flow += 2 * batch * pixels
    importance += batch * pixels
    links += batch * pixels
    target = tl.program_id(0) // groups * BLOCK + tl.arange(0, BLOCK)
    exists = target < pixels
    heads += batch * (height + 1) * (width + 1) + target + target // width

    # Most chains have one pixel, so the four heads are read at once.
    sources, arrivals = (), ()
    peak = tl.full([BLOCK], NO_PEAK, tl.float32)
    for corner in tl.static_range(4):
        source = tl.load(heads + corner % 2 + corner // 2 * (width + 1), exists, -1)
        sources += (source,)
        arrivals += (arrival(flow, importance, links, pixels, source, corner),)
        peak = tl.maximum(peak, arrivals[corner][1])
    weights, sums = (), ()
    for corner in tl.static_range(4):
        weights += (arrivals[corner][0] * tl.exp(arrivals[corner][1] - peak),)
    total = weights[0] + weights[1] + weights[2] + weights[3]
    for channel in tl.static_range(GROUP):
        part = tl.zeros([BLOCK], tl.float32)
        for corner in tl.static_range(4):
            place = image + channel * pixels + sources[corner]
            part += weights[corner] * tl.load(place, sources[corner] >= 0, 0.0)
        sums += (part,)

    # The rest come one at a time, from whichever chain has any, into a running softmax.
    a, b, c, d = arrivals[0][2], arrivals[1][2], arrivals[2][2], arrivals[3][2]
    latest = tl.maximum(tl.maximum(a, b), tl.maximum(c, d))
    while tl.max(latest) >= 0:
        chain = tl.where(latest == a, 0, tl.where(latest == b, 1, tl.where(latest == c, 2, 3)))
        kernel, z, link = arrival(flow, importance, links, pixels, latest, chain)
        new_peak = tl.maximum(peak, z)
        fade, weight = tl.exp(peak - new_peak), kernel * tl.exp(z - new_peak)
        total, peak = total * fade + weight, new_peak
        more = ()
        for channel in tl.static_range(GROUP):
            value = tl.load(image + channel * pixels + latest, latest >= 0, 0.0)
            more += (sums[channel] * fade + weight * value,)
        sums = more
        a, b = tl.where(chain == 0, link, a), tl.where(chain == 1, link, b)
        c, d = tl.where(chain == 2, link, c), tl.where(chain == 3, link, d)
        latest = tl.maximum(tl.maximum(a, b), tl.maximum(c, d))

    share = 1 / tl.where(total > 0, total, 1.0)
    for channel in tl.static_range(GROUP):
        tl.store(out + (plane + channel) * pixels + target, sums[channel] * share, exists)
    tl.store(reached + batch * pixels + target, total > 0, exists)


def splat(image: Tensor, flow: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    batch, channels, height, width = image.shape
    image, flow, importance = image.contiguous(), flow.contiguous(), importance.contiguous()
    heads = image.new_full((batch, height + 1, width + 1), -1, dtype=torch.int32)
    links = torch.empty_like(importance, dtype=torch.int32)
    link_kernel[triton.cdiv(height * width, LINK_BLOCK), batch](
        flow, heads, links, height, width, LINK_BLOCK, num_warps=LINK_WARPS
    )
    out, reached = torch.empty_like(image), torch.empty_like(importance, dtype=torch.bool)
    groups = triton.cdiv(channels, MOST_CHANNELS)
    splat_kernel[triton.cdiv(height * width, BLOCK) * groups, batch](
        *(image, flow, importance, heads, links, out, reached),
        *(height, width, channels, triton.cdiv(channels, groups), BLOCK),
        num_warps=WARPS,
    )
    return out, reached
