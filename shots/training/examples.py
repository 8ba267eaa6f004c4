"""Make training examples from clips: a random plan, its patchwork frames, and a target."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
from safetensors.torch import load_file
from torch import Tensor

from engine.fill.frame import Frame, Setting
from engine.networks.colour import encode_rgba
from shots.training.variation import Clip, varied

PASSES = ("Combined", "Denoised", "Denoising Albedo", "Denoising Normal", "Depth")
HELD_OUT = 12  # one clip in this many is kept for validation


@dataclass(frozen=True)
class Example:
    frames: list[Frame]
    probes: list[Frame]  # the same frames before any tile; empty if keys are patchworks
    index: int
    setting: Setting
    target: Tensor  # [4, H, W], encoded: a key render with noise of its own


def load_clips(folder: Path) -> tuple[list[Clip], list[Clip]]:
    """The clips to train on, and those held out."""
    paths = sorted(folder.glob("[0-9]*.safetensors"))
    training = [load_file(path) for path in paths if int(path.stem) % HELD_OUT]
    return training, [load_file(path) for path in paths if not int(path.stem) % HELD_OUT]


def random_region(rng: Random, size: int) -> Tensor:  # [H, W, 1], bool
    """Some of the four tiles that meet at a random point."""
    across, down = ((torch.arange(size) > rng.randrange(size)).long() for _ in range(2))
    chosen = torch.tensor([rng.random() < 0.6 for _ in range(4)])
    return chosen[2 * down[:, None] + across][..., None]


def make_example(clip: Clip, rng: Random, whole_tiles: bool = False) -> Example:
    clip = varied(clip, rng)
    rich: list[int] = clip["rich"].tolist()
    count, size = clip["probe.Combined"].shape[:2]
    target = rng.choices(rich, (1, 3, 3, 1))[0]
    mode = rng.choices(("usual", "no denoiser", "features only"), (18, 1, 1))[0]
    setting = Setting(
        key_samples=int(clip["key.samples"][0]),
        same_seed=bool(clip["same_seed"]),
        denoised=mode != "no denoiser",
        features_only=mode == "features only",
    )
    denoised = "Denoised" if setting.denoised else "Combined"
    exposure = 2 ** rng.uniform(-2.5, 1)
    others = [index for index in rich if index != target]
    keys = [index for index in others if rng.random() < 0.65]
    if setting.features_only and not keys:
        keys = [rng.choice(others)]

    def passes(kind: str, index: int) -> dict[str, Tensor]:
        row = index if kind == "probe" else rich.index(index)
        found = {name: clip[f"{kind}.{name}"][row] for name in PASSES}
        return found | {
            "Denoised": found[denoised],
            "Vector": clip["probe.Vector"][index],
            "Denoised Probe": clip[f"probe.{denoised}"][index],
            "Samples": clip[f"{kind}.samples"][row].expand(size, size, 1),
        }

    def frame(index: int) -> Frame:
        found = passes("probe", index)
        layers = ["reduced"] * (index in rich and not setting.features_only and rng.random() < 0.5)
        for kind in layers + ["key"] * (index in keys):
            whole = whole_tiles or setting.features_only or rng.random() < 0.75
            region = torch.tensor(True) if whole else random_region(rng, size)
            tile = passes(kind, index)
            found = {name: torch.where(region, tile[name], found[name]) for name in found}
        return Frame.from_passes(found, setting, exposure)

    probes = [
        Frame.from_passes(passes("probe", index), setting, exposure)
        for index in range(count * whole_tiles)
    ]
    # Even without a denoiser, the best fill is the one nearest to the clean picture.
    clean = clip["key.Denoised"][rich.index(target)].permute(2, 0, 1).float()
    gain = torch.tensor([exposure] * 3 + [1]).view(4, 1, 1)
    frames = [frame(index) for index in range(count)]
    return Example(frames, probes, target, setting, encode_rgba(clean * gain))
