"""Make other plausible clips out of one: mirrored, reversed, recoloured, relit or cut."""

from random import Random

import torch
from torch import Tensor
from torch.nn.functional import interpolate

# By kind and pass, as "probe.Depth". Pixels are [T, H, W, C], for the T frames that a kind lists,
# as in "key.frames". Probes have every frame.
type Clip = dict[str, Tensor]


def pictures(clip: Clip) -> list[tuple[str, Tensor]]:
    return [(name, pixels) for name, pixels in clip.items() if pixels.ndim == 4]


def on_frames(clip: Clip, name: str, values: Tensor) -> Tensor:
    """Of one value for each frame, those of the frames that this pass has."""
    return values[clip[f"{name.partition('.')[0]}.frames"]]


def turned(clip: Clip, rng: Random) -> Clip:
    """The clip mirrored, turned and recoloured at random, and perhaps with wrong motion."""
    order, transposed = rng.sample(range(3), 3), rng.random() < 0.5
    flips = [axis for axis in (1, 2) if rng.random() < 0.5]
    signs = torch.tensor([-1.0 if axis in flips else 1.0 for axis in (2, 1, 2, 1)])
    # Cycles gives no motion for some things that move, and misleading motion for others.
    signs *= rng.choices((1.0, 0.0, rng.uniform(-1, 3)), (28, 1, 1))[0]
    result = dict(clip)
    for name, pixels in pictures(clip):
        pixels = pixels.flip(flips)
        if name.endswith("Vector"):
            pixels = pixels * signs
            # Its y points up, so a transposition also negates.
            pixels = -pixels[..., [1, 0, 3, 2]] if transposed else pixels
        elif not name.endswith("Depth"):
            pixels = pixels[..., [*order, 3][: pixels.shape[-1]]]
        result[name] = pixels.transpose(1, 2) if transposed else pixels
    return result


def backwards(clip: Clip) -> Clip:
    last = len(clip["probe.Vector"]) - 1
    result = {name: values.flip(0) if values.ndim else values for name, values in clip.items()}
    return result | {
        **{name: last - result[name] for name in clip if name.endswith(".frames")},
        "probe.Vector": -result["probe.Vector"][..., [2, 3, 0, 1]],
    }


def relit(clip: Clip, rng: Random) -> Clip:
    """Light that drifts or flickers, evenly or in patches, which no feature buffer shows."""
    count, height, width, _ = clip["probe.Vector"].shape
    moments, across = rng.choice((2, 3, count)), rng.choice((1, 2, 4, 8))
    generator = torch.Generator().manual_seed(rng.getrandbits(32))
    knots = torch.randn(1, rng.choice((1, 3)), moments, across, across, generator=generator)
    field = interpolate(knots, (count, height, width), mode="trilinear", align_corners=True)[0]
    gain = torch.ones(count, height, width, 4)
    gain[..., :3] = (0.02 * 30 ** rng.random() * field).exp().permute(1, 2, 3, 0)
    return clip | {
        name: pixels * on_frames(clip, name, gain)
        for name, pixels in pictures(clip)
        if name.endswith(("Combined", "Denoised"))
    }


def tinted(clip: Clip, rng: Random) -> Clip:
    """Paler or stronger colours, under another white."""
    grey = rng.uniform(-0.2, 0.8)
    mix = torch.eye(4)
    mix[:3, :3] = (1 - grey) * torch.eye(3) + grey / 3
    white = torch.tensor([2 ** rng.gauss(0, 0.4) for _ in range(3)] + [1])
    result = dict(clip)
    for name, pixels in pictures(clip):
        if name.endswith(("Combined", "Denoised")):
            result[name] = (pixels.float() @ (mix * white)).clamp(min=0)
        elif name.endswith("Albedo"):
            result[name] = pixels.float() @ mix[:3, :3]
    return result


def cut(first: Clip, second: Clip, rng: Random) -> Clip:
    count = len(first["probe.Vector"])
    early = (torch.arange(count) < rng.randrange(1, count)).view(-1, 1, 1, 1)
    return first | {
        name: torch.where(on_frames(first, name, early), pixels, second[name])
        for name, pixels in pictures(first)
    }


def varied(clip: Clip, rng: Random) -> Clip:
    clip = backwards(clip) if rng.random() < 0.5 else clip
    clip = tinted(clip, rng) if rng.random() < 0.6 else clip
    result = turned(clip, rng)
    result = cut(result, turned(clip, rng), rng) if rng.random() < 0.03 else result
    return relit(result, rng) if rng.random() < 0.08 else result
