"""Passes in multilayer EXR files, named as Blender names them."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import OpenEXR
from numpy.typing import NDArray

from engine.files import atomic

type Passes = dict[str, NDArray[np.float32]]  # each [H, W, C], rows from the top

# Any other pass is a colour. Blender finds a pass's channels by these letters.
CHANNELS = {
    "Debug Sample Count": "X",
    "Depth": "Z",
    "Denoising Depth": "Z",
    "Denoising Normal": "XYZ",
    "Denoising Roughness": "X",
    "Render Time": "X",
    "Samples": "X",
    "Vector": "XYZW",
}


def read_passes(path: Path) -> tuple[Passes, dict[str, object]]:
    """The passes of a file that holds one view layer, and its header."""
    planes: dict[str, dict[str, NDArray[np.float32]]] = defaultdict(dict)
    with OpenEXR.File(str(path), separate_channels=True) as file:
        for full_name, channel in file.channels().items():
            *_, name, letter = full_name.split(".")
            planes[name][letter] = channel.pixels
        passes = {
            name: np.stack([found[letter] for letter in letters], axis=-1, dtype=np.float32)
            for name, found in planes.items()
            if (letters := [c for c in CHANNELS.get(name, "RGBA") if c in found])
        }
        return passes, dict(file.header())


def write_passes(path: Path, passes: Passes, layer: str | None = None) -> None:
    """Name a view layer if Blender is to read the file."""
    channels = {
        f"{layer or 'Layer'}.{name}.{letter}": np.ascontiguousarray(plane)
        for name, pixels in passes.items()
        for letter, plane in zip(
            CHANNELS.get(name, "RGBA"), pixels.transpose(2, 0, 1), strict=False
        )
    }
    # Zstandard is the quicker, but Blender's OpenEXR does not have it.
    compression = OpenEXR.ZIP_COMPRESSION if layer else OpenEXR.ZSTD_COMPRESSION
    header = {"compression": compression, "type": OpenEXR.scanlineimage}
    with atomic(path) as partial:
        OpenEXR.File(header, channels).write(str(partial))
