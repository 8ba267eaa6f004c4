"""Kernel synthesis in Triton: one pass with a running softmax, which stores no weights."""

import triton
import triton.language as tl
from torch import Tensor

from triton_kernels.synthesis import reference

BLOCK = 512  # pixels for each program: four for each thread, which makes 16-byte loads
# More channels than this are shared out among programs, to keep the sums in registers.
MOST_CHANNELS = 16
LEFT_OUT = tl.constexpr(reference.LEFT_OUT)


@triton.jit
def synthesis_kernel(
    values: tl.tensor,
    mask: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    scales: tl.tensor,
    biases: tl.tensor,
    out: tl.tensor,
    height: int,
    width: int,
    SOURCES: tl.constexpr,
    CHANNELS: tl.constexpr,
    AXES: tl.constexpr,
    WINDOW: tl.constexpr,
    CHANNEL_BLOCK: tl.constexpr,
    AXIS_BLOCK: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    pixels = height * width
    batch = tl.program_id(1).to(tl.int64)
    pixel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    channel = (tl.program_id(2) * CHANNEL_BLOCK + tl.arange(0, CHANNEL_BLOCK))[:, None]
    axis = tl.arange(0, AXIS_BLOCK)[:, None]
    exists, is_channel, is_axis = pixel < pixels, channel < CHANNELS, axis < AXES
    query = tl.load(queries + (batch * AXES + axis) * pixels + pixel, is_axis & exists, 0.0)
    peak = tl.full([BLOCK], LEFT_OUT, tl.float32)
    total = tl.zeros([BLOCK], tl.float32)
    sums = tl.zeros([CHANNEL_BLOCK, BLOCK], tl.float32)
    for index in range(SOURCES):
        source = batch * SOURCES + index
        scale = tl.load(scales + source * pixels + pixel, exists, 0.0)
        for tap in range(WINDOW * WINDOW):
            x = pixel % width + tap % WINDOW - WINDOW // 2
            y = pixel // width + tap // WINDOW - WINDOW // 2
            there = y * width + x
            used = exists & (x >= 0) & (x < width) & (y >= 0) & (y < height)
            used &= tl.load(mask + source * pixels + there, used, 0) != 0
            key = tl.load(keys + (source * AXES + axis) * pixels + there, is_axis & used, 0.0)
            bias = tl.load(biases + source * pixels + there, used, LEFT_OUT)
            logit = bias - scale * scale * tl.sum((query - key) * (query - key), 0)
            new_peak = tl.maximum(peak, logit)
            fade, weight = tl.exp(peak - new_peak), tl.where(used, tl.exp(logit - new_peak), 0.0)
            plane = (source * CHANNELS + channel) * pixels
            sums = sums * fade + weight * tl.load(values + plane + there, is_channel & used, 0.0)
            total, peak = total * fade + weight, new_peak
    result = sums / tl.maximum(total, 1.0)
    tl.store(out + (batch * CHANNELS + channel) * pixels + pixel, result, is_channel & exists)


def synthesise(
    values: Tensor,
    mask: Tensor,
    queries: Tensor,
    keys: Tensor,
    scales: Tensor,
    biases: Tensor,
    window: int,
) -> Tensor:
    batch, sources, channels, height, width = values.shape
    axes = queries.shape[1]
    out = values.new_empty(batch, channels, height, width)
    channel_block = min(triton.next_power_of_2(channels), MOST_CHANNELS)
    grid = triton.cdiv(height * width, BLOCK), batch, triton.cdiv(channels, channel_block)
    synthesis_kernel[grid](
        *(tensor.contiguous() for tensor in (values, mask, queries, keys, scales, biases)),
        *(out, height, width, sources, channels, axes, window),
        *(channel_block, triton.next_power_of_2(axes), BLOCK),
    )
    return out
