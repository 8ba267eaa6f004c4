"""A shot that needs no renderer: textured discs cross a backdrop that pans and zooms."""

import torch
from torch import Tensor

from engine.fill.frame import Frame, Setting
from engine.fill.tracks import pixel_grid

SETTING = Setting(key_samples=256, same_seed=False, denoised=True, features_only=False)
DISCS = 30


def made_up_passes(height: int, time: int, key: bool, device: torch.device) -> dict[str, Tensor]:
    """A 16:9 frame's passes, each [H, W, C], and its "Truth". Lengths are shares of its height."""
    width, rng = height * 16 // 9, torch.Generator().manual_seed(0)
    layers = torch.rand(1 + DISCS, 9, generator=rng).to(device)  # the first is the backdrop
    starts, speeds, growths, radii, tints = layers.split([2, 2, 1, 1, 3], 1)
    starts, speeds = starts * layers.new_tensor([16 / 9, 1]), (speeds - 0.5) * 0.03
    growths = 1 + (growths - 0.5) * 0.02
    speeds[0], growths[0] = -0.002, 1.004
    centres = starts + time * speeds
    grid = pixel_grid(layers.new_empty(height, width)).permute(1, 2, 0) / height
    layer = torch.zeros(height, width, dtype=torch.long, device=device)
    for disc in range(1, DISCS + 1):
        x, y = centres[disc]
        distance = (grid[:1, :, 0] - x).square() + (grid[:, :1, 1] - y).square()
        layer.masked_fill_(distance < (0.18 * radii[disc] * growths[disc] ** time) ** 2, disc)
    offset, growth, speed = grid - centres[layer], growths[layer], speeds[layer]
    local = offset / (growths**time)[layer]
    previous, following = offset * (1 / growth - 1) - speed, offset * (growth - 1) + speed
    albedo = tints[layer] * (0.6 + 0.4 * (90 * local).sin().prod(2, keepdim=True))
    ones = torch.ones_like(growth)
    rng = torch.Generator(device).manual_seed(time)
    grain = albedo * torch.randn(albedo.shape, generator=rng, device=device)

    def noisy(level: float) -> Tensor:
        return torch.cat([(albedo + level * grain).clamp(min=0), ones], 2)

    return {
        "Truth": noisy(0),
        "Combined": noisy(0.05 if key else 0.3),
        "Denoised": noisy(0.005 if key else 0.03),
        "Denoised Probe": noisy(0.03),
        "Denoising Albedo": albedo,
        "Denoising Normal": torch.cat([local, ones], 2),
        "Depth": DISCS + 1.0 - layer[..., None],
        "Vector": torch.cat([previous, following], 2) * layers.new_tensor([1, -1, -1, 1]) * height,
        "Samples": ones * (SETTING.key_samples if key else 8),
    }


def made_up_frames(height: int, device: torch.device, count: int = 9) -> list[Frame]:
    """The first and the last are keyframes."""
    return [
        Frame.from_passes(made_up_passes(height, time, time in (0, count - 1), device), SETTING)
        for time in range(count)
    ]
