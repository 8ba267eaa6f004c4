"""A frame's probe and tiles, as the networks take them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from engine.networks.colour import encode, encode_rgba

# The largest value of a feature, as in training, and of a colour, whose sums must stay finite.
LARGEST, BRIGHTEST = 6e4, 1e12


@dataclass(frozen=True)
class Setting:
    """What holds for every frame of a job."""

    key_samples: int
    same_seed: bool  # whether all probes share one seed
    denoised: bool  # False where Blender has no denoiser
    features_only: bool


@dataclass(frozen=True)
class Frame:
    """The three pictures may have riders' channels after their own four, always encoded."""

    colour: Tensor  # [4, H, W], encoded: the probe with its tiles pasted in, denoised
    raw: Tensor  # [4, H, W], linear: the same before denoising
    probe: Tensor  # [4, H, W], encoded: the probe alone, denoised
    surface: Tensor  # [7, H, W]: encoded albedo, normal, log of depth
    motion: Tensor  # [2, 2, H, W]: x and y in pixels, to the previous and to the next frame
    samples: Tensor  # [1, H, W]
    key: Tensor  # [1, H, W], bool

    @cached_property
    def has_keys(self) -> bool:
        return bool(self.key.any())

    def mapped(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(*(change(getattr(self, field.name)) for field in fields(self)))

    def to(self, device: str) -> Self:
        moved = self.mapped(lambda tensor: tensor.to(device))
        # Settled now, since on disk or on a GPU each look is slow.
        vars(moved)["has_keys"] = self.has_keys
        return moved

    @classmethod
    def from_passes(
        cls,
        passes: Mapping[str, Tensor],  # each [H, W, C]
        setting: Setting,
        exposure: float = 1,
        step: int = 1,
        riders: Sequence[str] = (),
    ) -> Self:
        def planes(name: str, most: float = LARGEST) -> Tensor:
            pixels = passes[name].permute(2, 0, 1).float().contiguous()
            return pixels.nan_to_num().clamp(-LARGEST, most)

        samples = planes("Samples")
        gain = samples.new_tensor([exposure] * 3 + [1]).view(4, 1, 1)
        # Cycles gives previous minus now, then now minus next, with y up.
        signs = samples.new_tensor([1, -1, -1, 1]).view(4, 1, 1)
        albedo, depth = encode(planes("Denoising Albedo").clamp(0, 1)), planes("Depth")
        clean, probes = (
            [encode(planes(f"{kind} {name}", BRIGHTEST) * exposure) for name in riders]
            for kind in ("Denoised", "Denoised Probe")
        )
        frame = cls(
            colour=torch.cat([encode_rgba(planes("Denoised", BRIGHTEST) * gain), *clean]),
            raw=torch.cat([planes("Combined", BRIGHTEST) * gain, *clean]),
            probe=torch.cat([encode_rgba(planes("Denoised Probe", BRIGHTEST) * gain), *probes]),
            surface=torch.cat([albedo, planes("Denoising Normal"), depth.clamp(min=1e-6).log()]),
            motion=(planes("Vector") * signs * step).unflatten(0, (2, 2)),
            samples=samples,
            key=samples >= setting.key_samples,
        )
        if not setting.features_only:
            return frame
        nothing = torch.zeros_like(frame.raw)
        return replace(frame, colour=frame.colour * frame.key, raw=nothing, probe=nothing)
