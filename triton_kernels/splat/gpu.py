"""Splatting in Triton: one launch scatters the maximum, and a second the sums."""

import torch
import triton
import triton.language as tl
from torch import Tensor

BLOCK = 256  # source pixels for each program


@triton.jit
def splat_kernel(
    image: tl.tensor,
    flow: tl.tensor,
    importance: tl.tensor,
    peak: tl.tensor,
    sums: tl.tensor,
    total: tl.tensor,
    height: int,
    width: int,
    CHANNELS: tl.constexpr,
    ADDING: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    pixels = height * width
    batch = tl.program_id(1).to(tl.int64)
    source = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    exists = source < pixels
    flow_x = tl.load(flow + 2 * batch * pixels + source, exists, 0.0)
    flow_y = tl.load(flow + (2 * batch + 1) * pixels + source, exists, 0.0)
    z = tl.load(importance + batch * pixels + source, exists, 0.0)
    whole_x, whole_y = tl.floor(flow_x), tl.floor(flow_y)
    part_x, part_y = flow_x - whole_x, flow_y - whole_y
    for down in tl.static_range(2):
        for right in tl.static_range(2):
            x = (source % width + right).to(tl.float32) + whole_x
            y = (source // width + down).to(tl.float32) + whole_y
            kernel = (part_x if right else 1 - part_x) * (part_y if down else 1 - part_y)
            lands = exists & (kernel > 0) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
            target = tl.where(lands, y, 0).to(tl.int32) * width + tl.where(lands, x, 0).to(tl.int32)
            slot = batch * pixels + target
            log_kernel = tl.log(tl.where(lands, kernel, 1.0))
            if ADDING:
                gap = tl.where(lands, z - tl.load(peak + slot, lands, 0.0), 0.0)
                weight = tl.exp(gap + log_kernel)
                tl.atomic_add(total + slot, weight, lands, sem="relaxed")
                for channel in range(CHANNELS):
                    plane = (batch * CHANNELS + channel) * pixels
                    value = tl.load(image + plane + source, lands, 0.0)
                    tl.atomic_add(sums + plane + target, weight * value, lands, sem="relaxed")
            else:
                tl.atomic_max(peak + slot, z + log_kernel, lands, sem="relaxed")


def splat(image: Tensor, flow: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    batch, channels, height, width = image.shape
    image, flow, importance = image.contiguous(), flow.contiguous(), importance.contiguous()
    peak = torch.full_like(importance, -torch.inf)
    sums, total = torch.zeros_like(image), torch.zeros_like(importance)
    for adding in (False, True):
        splat_kernel[triton.cdiv(height * width, BLOCK), batch](
            image, flow, importance, peak, sums, total, height, width, channels, adding, BLOCK
        )
    reached = total > 0
    return sums.div_(torch.where(reached, total, 1)[:, None]), reached
