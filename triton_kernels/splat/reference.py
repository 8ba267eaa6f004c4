"""Splatting in plain, differentiable torch."""

import torch
from torch import Tensor


def splat(image: Tensor, flow: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    batch, channels, height, width = image.shape
    pixels, device = height * width, image.device
    flow = flow.nan_to_num(nan=torch.finfo(flow.dtype).max)
    whole = flow.detach().floor()
    # Taken before the pixel's position is added, which would round a small flow away.
    part = flow - whole
    right = torch.tensor([0, 1, 0, 1], device=device).view(4, 1, 1)
    down = torch.tensor([0, 0, 1, 1], device=device).view(4, 1, 1)
    x = torch.arange(width, device=device) + whole[:, :1] + right  # [B, 4, H, W]
    y = torch.arange(height, device=device)[:, None] + whole[:, 1:] + down
    kernel = torch.where(right == 1, part[:, :1], 1 - part[:, :1])
    kernel = kernel * torch.where(down == 1, part[:, 1:], 1 - part[:, 1:])
    lands = (kernel > 0) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
    # What lands nowhere goes to one spare slot after the last pixel.
    target = torch.where(lands, y.long() * width + x.long(), pixels).flatten(1)  # [B, 4HW]
    log_kernel = torch.where(lands, kernel, 1).log()

    score = (importance[:, None] + log_kernel).detach().flatten(1)
    peak = score.new_full((batch, pixels + 1), -torch.inf).scatter_reduce(1, target, score, "amax")
    # In this order, a large importance does not round the kernel's log away.
    weight = (importance[:, None] - peak.gather(1, target).view_as(kernel) + log_kernel).exp()

    terms = torch.cat([image, torch.ones_like(image[:, :1])], 1)[:, :, None] * weight[:, None]
    sums = image.new_zeros(batch, channels + 1, pixels + 1)
    sums = sums.scatter_add(2, target[:, None].expand(-1, channels + 1, -1), terms.flatten(2))
    sums, total = sums[..., :pixels].unflatten(2, (height, width)).split([channels, 1], 1)
    reached = total > 0
    return sums / torch.where(reached, total, 1), reached[:, 0]
