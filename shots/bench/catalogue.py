"""The benchmark's shots and settings."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blender_addon.messages import InbetweenError

# Training takes seeds from 1000 on.
BUILT_IN: dict[str, dict[str, Any]] = {
    "character": {"seed": 21, "camera": "fixed", "extras": ["walker"]},
    "flythrough": {"seed": 9, "camera": "slow", "frames": 96},
    "fast": {"seed": 14, "camera": "fast"},
    "lights": {"seed": 31, "camera": "fixed", "extras": ["roving_lights"]},
    "turntable": {"seed": 0, "camera": "turntable"},
}
# For `--motion`: each moves in a way that Cycles' vectors miss.
VECTORLESS: dict[str, dict[str, Any]] = {
    name: {"seed": seed, "camera": "fixed", "extras": [extra], "width": 192, "height": 108} | more
    for name, seed, extra, more in (
        ("scroll", 51, "conveyor", {}),
        ("shadow", 52, "canopy", {}),
        ("mirror", 53, "mirror", {}),
        ("remesh", 54, "blob", {"bounces": 1, "width": 128, "height": 72}),
    )
}
# For `--speed`. Most have few bounces, to be affordable.
SCALES: dict[str, dict[str, Any]] = {
    "small": {"seed": 61, "camera": "slow"},
    "large": {
        "seed": 62,
        "camera": "slow",
        "width": 960,
        "height": 540,
        "frames": 12,
        "bounces": 1,
    },
    "wide": {
        "seed": 63,
        "camera": "slow",
        "width": 960,
        "height": 540,
        "samples": 16,
        "bounces": 0,
    },
    "huge": {
        "seed": 63,
        "camera": "slow",
        "width": 3840,
        "height": 2160,
        "samples": 16,
        "bounces": 0,
    },
    "long": {
        "seed": 64,
        "camera": "fixed",
        "width": 64,
        "height": 36,
        "frames": 1000,
        "samples": 32,
    },
}
SPEED_PARTS = "kernels", "overheads", "headline", "length", "memory", "interfaces", "gpu-costs"
FEWEST_FRAMES = 10  # for the truth's four pairs to be apart
LOOPS = ("turntable",)
USUAL = {"width": 256, "height": 144, "frames": 24, "samples": 256}


def picture(width: int, height: int, samples: int) -> dict[str, Any]:
    sizes = {"resolution_x": width, "resolution_y": height, "resolution_percentage": 100}
    return {f"render.{name}": value for name, value in sizes.items()} | {"cycles.samples": samples}


# Two public files, known by their names, are cut to the built-in shots' size.
REAL_FILES = {
    name: picture(256, 144, 256) | {"frame_start": first, "frame_end": first + 23}
    for name, first in (("subway", 60), ("pottery", 50))
}
PRESETS = {
    "quick": picture(128, 72, 256),
    "paper": picture(1920, 804, 1024)
    | {
        "render.use_motion_blur": False,
        "cycles.tile_size": 64,
        "cycles.use_adaptive_sampling": True,
        "cycles.adaptive_min_samples": 32,
        "cycles.adaptive_threshold": 0.01,
        "cycles.use_denoising": True,
        "cycles.denoiser": "OPENIMAGEDENOISE",
    },
}

BUDGETS = (0.2, 0.14, 0.33)
# Our command's runs, and their flags.
OURS = (
    {f"budget-{share}": f"--budget {share}" for share in BUDGETS}
    | {"balanced": "", "draft": "--quality draft", "final": "--quality final"}
    | {"even-0.2": "--budget 0.2 --method even"}
    | {f"paper-{share}": f"--budget {share} --method fixed --features-only" for share in BUDGETS}
)
QUICK_SHOTS, QUICK_RUNS = ["character", "fast"], ["budget-0.2", "balanced", "paper-0.2"]


@dataclass(frozen=True)
class Entry:
    """A shot to measure."""

    name: str
    source: Path | dict[str, Any]  # a .blend, or a recipe for the generator
    changes: dict[str, Any]  # to its scene
    folder: Path  # for its renders

    @property
    def blend(self) -> Path:
        return self.folder / "shot.blend"

    @property
    def loops(self) -> bool:
        whole = "frame_end" not in self.changes
        return whole and not isinstance(self.source, Path) and self.name in LOOPS


def find_shot(name: str, changes: dict[str, Any], cache: Path) -> Entry:
    source: Path | dict[str, Any]
    if recipe := (BUILT_IN | VECTORLESS | SCALES).get(name):
        source = USUAL | recipe
        contents = json.dumps(source).encode()
    elif (source := Path(name).absolute()).is_file():
        with source.open("rb") as file:
            contents = hashlib.file_digest(file, "sha256").digest()
        name, changes = source.stem, REAL_FILES.get(source.stem, {}) | changes
    else:
        raise InbetweenError(f"{name} is neither a file nor one of {', '.join(BUILT_IN)}.")
    key = hashlib.sha256(contents + json.dumps(changes, sort_keys=True).encode()).hexdigest()
    return Entry(name, source, changes, cache / f"{name}-{key[:8]}")
