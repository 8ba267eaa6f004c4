"""How a job trades time for quality, and the sample counts that follow from that."""

import math
from dataclasses import dataclass

from blender_addon.messages import Layer, Shot
from engine.adaptive import LEAST_MEAN

# The added error that each quality allows, in dB below peak.
QUALITIES = {"draft": 38.0, "balanced": 43.0, "final": 48.0}
# With fewer, a probe and its denoising cost nearly as much as the frame.
FEWEST_SAMPLES = 16
# A matte comes from its own frame alone, and its edges need this many.
MATTE_SAMPLES = 32


@dataclass(frozen=True)
class Settings:
    quality: str = "balanced"
    budget: float | None = None  # a share of the full render's time, in place of the quality
    method: str = "adaptive"
    features_only: bool = False
    tile: int = 64
    time_each_tile: bool = False
    cycles_vectors: bool = False  # leaves them uncorrected

    def stock_reason(self, shot: Shot, layer: Layer) -> str | None:
        """Why every frame of a layer gets the full render, or None if it need not."""
        fewest = 2 * MATTE_SAMPLES if layer.mattes else FEWEST_SAMPLES
        if self.budget == 1:
            return "--budget is 1"
        if layer.samples < fewest:
            return f"the scene has fewer than {fewest} samples"
        return shot.stock_reason or layer.stock_reason

    def probe_samples(self, key_samples: int) -> int:
        wanted = key_samples / (16 if self.quality == "final" else 32)
        if self.budget is not None:
            wanted = key_samples * self.budget / 7
        # Cycles' sample patterns are at their best at powers of two.
        return int(min(max(2 ** round(math.log2(wanted)), 4), 32))

    def levels(self, key_samples: int, mattes: bool = False) -> list[int]:
        """The samples that a tile can have: the probe's, each reduced tile's, a key tile's."""
        probe = MATTE_SAMPLES if mattes else self.probe_samples(key_samples)
        more = [8, *(LEAST_MEAN * 2**power for power in range(6))]
        reduced = [probe + count for count in more if probe <= count <= 32 * probe]
        if self.features_only or self.method != "adaptive":
            reduced = []
        return [probe, *(count for count in reduced if count < 0.45 * key_samples), key_samples]
