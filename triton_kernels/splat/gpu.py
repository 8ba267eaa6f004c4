"""Splatting in Triton. Pixels are chained by where they land, and each target walks its chains.

That takes one atomic for each pixel, where scattering takes four for each channel.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

LINK_BLOCK = 256  # pixels for each program
BLOCK, WARPS = 32, 1  # One warp waits for no other's longest chain.
# More channels than this are shared out among programs, to keep the sums in registers.
MOST_CHANNELS = 16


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
    source = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    exists = source < pixels
    x = (source % width + 1).to(tl.float32) + tl.floor(tl.load(flow + source, exists, 0.0))
    y = (source // width + 1).to(tl.float32) + tl.floor(
        tl.load(flow + pixels + source, exists, 0.0)
    )
    lands = exists & (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
    square = tl.where(lands, y, 0).to(tl.int32) * (width + 1) + tl.where(lands, x, 0).to(tl.int32)
    heads += batch * (height + 1) * (width + 1)
    earlier = tl.atomic_xchg(heads + square, source, lands, sem="relaxed")
    tl.store(links + batch * pixels + source, earlier, lands)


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
    CHANNEL_BLOCK: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    pixels = height * width
    batch = tl.program_id(1).to(tl.int64)
    flow += 2 * batch * pixels
    importance += batch * pixels
    links += batch * pixels
    heads += batch * (height + 1) * (width + 1)
    # Axes: the four squares around a target, channels, targets.
    corner = tl.arange(0, 4)[:, None, None]
    channel = (tl.program_id(2) * CHANNEL_BLOCK + tl.arange(0, CHANNEL_BLOCK))[None, :, None]
    target = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[None, None, :]
    exists, is_channel = target < pixels, channel < CHANNELS
    plane = (batch * CHANNELS + channel) * pixels
    left, above = corner % 2 == 0, corner < 2
    square = target + target // width + corner % 2 + corner // 2 * (width + 1)
    source = tl.load(heads + square, exists, -1)
    peak = tl.full([1, 1, BLOCK], -1e38, tl.float32)
    total = tl.zeros([1, 1, BLOCK], tl.float32)
    sums = tl.zeros([1, CHANNEL_BLOCK, BLOCK], tl.float32)
    while tl.max(source) >= 0:
        live = source >= 0
        values = tl.load(image + plane + source, live & is_channel, 0.0)
        x, y = tl.load(flow + source, live, 0.0), tl.load(flow + pixels + source, live, 0.0)
        z = tl.load(importance + source, live, 0.0)
        source = tl.load(links + source, live, -1)
        x, y = x - tl.floor(x), y - tl.floor(y)
        kernel = tl.where(left, x, 1 - x) * tl.where(above, y, 1 - y)
        live &= kernel > 0
        log_kernel = tl.log(tl.where(live, kernel, 1.0))
        scores = tl.where(live, z + log_kernel, peak)
        new_peak = tl.maximum(peak, tl.max(scores, 0, keep_dims=True))
        # In this order, a large importance does not round the kernel's log away.
        weight = tl.exp(tl.where(live, z - new_peak + log_kernel, -1e38))
        fade, peak = tl.exp(peak - new_peak), new_peak
        total = total * fade + tl.sum(weight, 0, keep_dims=True)
        sums = sums * fade + tl.sum(weight * values, 0, keep_dims=True)
    share = 1 / tl.where(total > 0, total, 1.0)
    tl.store(out + plane + target, sums * share, exists & is_channel)
    if tl.program_id(2) == 0:
        tl.store(reached + batch * pixels + target, total > 0, exists)


def splat(image: Tensor, flow: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    batch, channels, height, width = image.shape
    image, flow, importance = image.contiguous(), flow.contiguous(), importance.contiguous()
    heads = image.new_full((batch, height + 1, width + 1), -1, dtype=torch.int32)
    links = torch.empty_like(importance, dtype=torch.int32)
    link_kernel[triton.cdiv(height * width, LINK_BLOCK), batch](
        flow, heads, links, height, width, LINK_BLOCK
    )
    out, reached = torch.empty_like(image), torch.empty_like(importance, dtype=torch.bool)
    channel_block = min(triton.next_power_of_2(channels), MOST_CHANNELS)
    splat_kernel[triton.cdiv(height * width, BLOCK), batch, triton.cdiv(channels, channel_block)](
        *(image, flow, importance, heads, links, out, reached),
        *(height, width, channels, channel_block, BLOCK),
        num_warps=WARPS,
    )
    return out, reached
