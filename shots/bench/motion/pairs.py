"""Pairs of grey pictures that differ by a known shift of up to a pixel."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.ndimage import fourier_shift
from skimage import data

from blender_addon.messages import Request
from engine.blender import Worker, find_blender, run_module
from engine.files import atomic
from engine.networks.colour import encode
from engine.render import denoise, trace

type Floats = NDArray[np.float32]

# These come with scikit-image.
TEXTURES, PHOTOGRAPHS = ("brick", "grass", "gravel"), ("astronaut", "camera", "chelsea", "coffee")
SHOT_SEEDS = (41, 42, 43, 44)
SHIFTS = 3  # of each picture
SHOT = {"camera": "fixed", "width": 192, "height": 128, "frames": 1 + SHIFTS, "samples": 8}
NOISE = 0.02  # of white
MARGIN, SPACING = 16, 10  # pixels, from the border and between points
CORNERS = 40  # in each probe


@dataclass(frozen=True)
class Pair:
    template: Floats  # [H, W], about 0..1
    image: Floats  # [H, W]
    shift: Floats  # [2]
    points: Floats  # [N, 2]


def grid(picture: Floats) -> Floats:
    height, width = picture.shape
    y, x = np.mgrid[MARGIN : height - MARGIN : SPACING, MARGIN : width - MARGIN : SPACING]
    return np.stack([x.ravel(), y.ravel()], 1).astype(np.float32)


def corners(picture: Floats) -> Floats:
    inside = np.pad(np.ones(np.subtract(picture.shape, 2 * MARGIN), np.uint8), MARGIN)
    found = cv2.goodFeaturesToTrack(picture, CORNERS, 0.01, SPACING / 2, mask=inside, blockSize=7)
    return np.asarray(found, np.float32).reshape(-1, 2)


def photographed(scene: Floats, shift: Floats, noise: float, rng: np.random.Generator) -> Floats:
    """As an 8-bit sensor of half the resolution sees it: no tracker's interpolation is exact."""
    height, width = np.array(scene.shape) // 2
    # Mirrored, so that what wraps around makes no edge.
    tiled = np.pad(scene, [(0, size) for size in scene.shape], "symmetric")
    moved = np.fft.ifft2(fourier_shift(np.fft.fft2(tiled), 2 * shift[::-1])).real
    seen = moved[: 2 * height, : 2 * width].reshape(height, 2, width, 2).mean((1, 3))
    return np.asarray(np.round(255 * rng.normal(seen, noise)) / 255, np.float32)


def shifted(scenes: Iterable[Floats], noise: float = 0) -> list[Pair]:
    rng, pairs = np.random.default_rng(0), []
    for scene in scenes:
        template = photographed(scene, np.zeros(2, np.float32), noise, rng)
        for shift in rng.uniform(-1, 1, (SHIFTS, 2)).astype(np.float32):
            image = photographed(scene, shift, noise, rng)
            pairs.append(Pair(template, image, shift, grid(template)))
    return pairs


def bundled(names: Iterable[str]) -> list[Floats]:
    return [np.atleast_3d(getattr(data, name)()).mean(2, np.float32) / 255 for name in names]


def probes(seed: int, cache: Path) -> dict[str, Floats]:
    """A shot's frames, [F, H, W], "raw" and "denoised", and their "shifts" from the first."""
    path = cache / f"motion-{seed}.safetensors"
    if not path.exists():
        shifts = np.random.default_rng(seed).uniform(-1, 1, (1 + SHIFTS, 2)).astype(np.float32)
        shifts[0], blender = 0, find_blender(None)
        with Worker(blender) as worker:
            blend = str(worker.exchange / "shot.blend")
            recipe = SHOT | {"seed": seed, "path": blend}
            run_module(blender, "shots.blender.shifted", recipe=recipe, shifts=shifts.tolist())
            shot = worker.open(Request(blend))
            # A seed for each frame, or the noise would stand still while the picture moves.
            frames = [trace(worker, f, shot.layers[0].samples, seed=f).passes for f in shot.frames]
            clean = [denoise(worker, passes, exact=False) for passes in frames]
        colours = {"raw": [passes["Combined"] for passes in frames], "denoised": clean}
        greys = {
            kind: encode(torch.from_numpy(np.stack(pictures)[..., :3])).mean(3).numpy()
            for kind, pictures in colours.items()
        }
        cache.mkdir(parents=True, exist_ok=True)
        with atomic(path) as partial:
            save_file(greys | {"shifts": shifts}, partial)
    return load_file(path)


def rendered(shots: Iterable[dict[str, Floats]], kind: str, at_corners: bool) -> list[Pair]:
    return [
        Pair(shot[kind][0], image, shift, (corners if at_corners else grid)(shot["denoised"][0]))
        for shot in shots
        for image, shift in zip(shot[kind][1:], shot["shifts"][1:], strict=True)
    ]


def all_sets(cache: Path, quick: bool) -> dict[str, list[Pair]]:
    if quick:
        return {"Textures": shifted([bundled(TEXTURES)[1][:192, :192]])}
    textures, photographs = bundled(TEXTURES), bundled(PHOTOGRAPHS)
    shots = [probes(seed, cache) for seed in SHOT_SEEDS]
    return {
        "Textures": shifted(textures),
        "Photographs": shifted(photographs),
        "Both, with noise": shifted(textures + photographs, NOISE),
        "Probes, at corners": rendered(shots, "raw", at_corners=True),
        "Probes, everywhere": rendered(shots, "raw", at_corners=False),
        "Denoised probes, everywhere": rendered(shots, "denoised", at_corners=False),
    }
