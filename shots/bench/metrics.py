"""How far a render's frames are from the truth, on display-referred pixels."""

import math
from dataclasses import dataclass
from pathlib import Path

import flip_evaluator
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import map_coordinates
from skimage.metrics import structural_similarity

type Picture = NDArray[np.float32]  # [H, W, 3], from 0 to 1

NO_ERROR = 1e-10  # 100 dB


@dataclass(frozen=True)
class Scores:
    errors: list[float]  # each frame's mean squared error
    ssim: float
    flip: float
    flickers: list[float]  # each pair's

    @property
    def psnr(self) -> float:
        return decibels(np.mean(self.errors))

    @property
    def worst(self) -> float:
        return decibels(max(self.errors))

    @property
    def flicker(self) -> float:
        return float(np.sqrt(np.mean(np.square(self.flickers))))


def decibels(error: float | np.floating) -> float:
    return -10 * math.log10(max(float(error), NO_ERROR))


def over_black(path: Path) -> Image.Image:
    """So that what is transparent counts for as little as it shows."""
    image = Image.open(path).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")


def read_picture(folder: Path, frame: int) -> Picture:
    return np.asarray(over_black(folder / f"{frame}.png"), np.float32) / np.float32(255)


def flicker(first: Picture, second: Picture, vectors: NDArray[np.float32]) -> float:
    """The RMS change, along the motion, between two frames' differences from the truth."""
    rows, columns = np.indices(first.shape[:2])
    places = [rows + vectors[..., 3], columns - vectors[..., 2]]
    # Cubic, because a blurred fetch would hide the noise that flickers.
    followed = [map_coordinates(plane, places, cval=np.nan) for plane in np.moveaxis(second, 2, 0)]
    return float(np.sqrt(np.nanmean(np.square(np.dstack(followed) - first))))


def score(
    folder: Path,
    truth: Path,
    pairs: list[tuple[int, int]],
    vectors: NDArray[np.float32],  # [pairs, H, W, 4], Cycles' pass for each first frame
) -> Scores:
    frames = sorted({frame for pair in pairs for frame in pair})
    both = [(read_picture(truth, frame), read_picture(folder, frame)) for frame in frames]
    gaps = {frame: seen - true for frame, (true, seen) in zip(frames, both, strict=True)}
    # The window of Wang et al. 2004.
    window = {"gaussian_weights": True, "use_sample_covariance": False}
    ssims = [structural_similarity(*two, channel_axis=2, data_range=1, **window) for two in both]
    return Scores(
        errors=[float(np.square(gap).mean()) for gap in gaps.values()],
        ssim=float(np.mean(ssims)),
        flip=float(np.mean([flip_evaluator.evaluate(*two, "LDR")[1] for two in both])),
        flickers=[flicker(gaps[a], gaps[b], v) for (a, b), v in zip(pairs, vectors, strict=True)],
    )
