"""Make training examples from clips: a random plan, its patchwork frames, and two targets."""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Literal

import torch
from safetensors.torch import load_file
from torch import Tensor

from engine.fill.frame import Frame, Setting
from engine.networks.colour import encode_rgba
from shots.training.variation import Clip, varied

PASSES = ("Combined", "Denoised", "Denoising Albedo", "Denoising Normal", "Depth")
HELD_OUT = 12  # one clip in this many is kept for validation

# "mixed" draws one of the next three.
type Mode = Literal["mixed", "usual", "no denoiser", "features only", "no keys"]


@dataclass(frozen=True)
class Example:
    frames: list[Frame]
    probes: list[Frame]  # the same frames before any tile; empty if keys are patchworks
    pair: list[int]  # two frames in a row
    setting: Setting
    truths: Tensor  # [2, 4, H, W], encoded
    fulls: Tensor  # [2, 4, H, W], encoded: what the full render has there


def load_clips(folder: Path) -> tuple[list[Clip], list[Clip]]:
    """The clips to train on, and those held out."""
    paths = sorted(folder.glob("[0-9]*.safetensors"))
    training = [load_file(path) for path in paths if int(path.stem) % HELD_OUT]
    return training, [load_file(path) for path in paths if not int(path.stem) % HELD_OUT]


def random_region(rng: Random, size: int, corner: list[int]) -> Tensor:  # [H, W, 1], bool
    """Some of the four tiles that meet at a corner."""
    across, down = ((torch.arange(size) > place).long() for place in corner)
    chosen = torch.tensor([rng.random() < 0.7 for _ in range(4)])
    return chosen[2 * down[:, None] + across][..., None]


def make_example(clip: Clip, rng: Random, mode: Mode = "mixed", planned: bool = False) -> Example:
    """`planned` gives what the planner asks about: whole tiles, and no key in the pair."""
    clip = varied(clip, rng)
    rows = {kind: clip[f"{kind}.frames"].tolist() for kind in ("probe", "reduced", "key", "truth")}
    pair: list[int] = rows["truth"]
    count, size = clip["probe.Combined"].shape[:2]
    chance = rng.random()
    if mode == "mixed":
        mode = "no denoiser" if chance < 0.04 else "features only" if chance < 0.08 else "usual"
    setting = Setting(
        key_samples=int(clip["key.samples"][0]),
        same_seed=bool(clip["same_seed"]),
        denoised=mode != "no denoiser",
        features_only=mode == "features only",
    )
    denoised = "Denoised" if setting.denoised else "Combined"
    exposure = 2 ** rng.uniform(-2, 0.8)
    others, density = [index for index in rows["key"] if index not in pair], rng.uniform(0.1, 0.9)
    keys = [index for index in others if rng.random() < density]
    spare, own_keys = rng.choice(others), [index for index in pair if rng.random() < 0.12]
    if setting.features_only:
        keys = keys or [spare]
    elif mode == "no keys":
        keys = []
    elif not planned:
        keys += own_keys
    reducing = rng.choice((0, 0, 0.3, 0.6, 1, 1)) * (not setting.features_only)
    reduced = [index for index in rows["reduced"] if rng.random() < reducing]
    # Tiles keep their places from frame to frame.
    corner = (
        None
        if planned or setting.features_only or rng.random() < 0.5
        else rng.sample(range(size), 2)
    )

    def passes(kind: str, index: int) -> dict[str, Tensor]:
        row = rows[kind].index(index)
        found = {name: clip[f"{kind}.{name}"][row] for name in PASSES}
        return found | {
            "Denoised": found[denoised],
            "Vector": clip["probe.Vector"][index],
            "Denoised Probe": clip[f"probe.{denoised}"][index],
            "Samples": clip[f"{kind}.samples"][row].expand(size, size, 1),
        }

    def patchwork(index: int) -> Frame:
        found = passes("probe", index)
        for kind in ["reduced"] * (index in reduced) + ["key"] * (index in keys):
            region = random_region(rng, size, corner) if corner else torch.tensor(True)
            tile = passes(kind, index)
            found = {name: torch.where(region, tile[name], found[name]) for name in found}
        return Frame.from_passes(found, setting, exposure)

    def encoded(pixels: Tensor) -> Tensor:  # [2, H, W, 4] -> [2, 4, H, W]
        exposed = pixels * torch.tensor([exposure] * 3 + [1])
        return torch.stack([encode_rgba(image) for image in exposed.permute(0, 3, 1, 2)])

    probes = {
        index: Frame.from_passes(passes("probe", index), setting, exposure)
        for index in range(count)
        if planned or index not in reduced + keys
    }
    frames = [
        patchwork(index) if index in reduced + keys else probes[index] for index in range(count)
    ]
    # Even without a denoiser, the best fill is the one nearest to the clean picture.
    truths = encoded(clip["truth.Denoised"])
    fulls = encoded(clip[f"key.{denoised}"][[rows["key"].index(index) for index in pair]])
    return Example(frames, list(probes.values()) * planned, pair, setting, truths, fulls)
