"""Passes in multilayer EXR files, named as Blender names them."""

from collections import defaultdict
from io import BytesIO
from pathlib import Path

import numpy as np
import OpenEXR
from numpy.typing import NDArray

from blender_addon.messages import Layer
from engine.timesheet import doing

type Passes = dict[str, NDArray[np.float32]]  # each [H, W, C], rows from the top

# The letters of any pass's channels come in this order.
LETTERS = "RGBUVAXYZWrgba"


@doing("io")
def read_passes(path: Path) -> tuple[Passes, dict[str, object]]:
    """The passes of a file that holds one view layer, and its header."""
    planes: dict[str, dict[str, NDArray[np.float32]]] = defaultdict(dict)
    with OpenEXR.File(str(path), separate_channels=True) as file:
        for full_name in list(channels := file.channels()):
            *_, name, letter = full_name.split(".")
            planes[name][letter] = channels.pop(full_name).pixels
        header = dict(file.header())
    passes = {}
    for name in list(planes):
        found = planes.pop(name)  # so that a large frame is never held twice
        passes[name] = np.stack([found[c] for c in LETTERS if c in found], -1, dtype=np.float32)
    return passes, header


@doing("io")
def encode_passes(passes: Passes, layer: Layer | None = None) -> bytes:
    """A file's contents. Give its view layer if Blender is to read it: 5.2 goes by the letters."""
    prefix, letters = (layer.name, layer.letters) if layer else ("Layer", {})
    channels = {
        f"{prefix}.{name}.{letter}": np.ascontiguousarray(plane)
        for name, pixels in passes.items()
        for letter, plane in zip(letters.get(name, "RGBA"), pixels.transpose(2, 0, 1), strict=False)
    }
    # Zstandard is the quicker, but Blender's OpenEXR does not have it.
    compression = OpenEXR.ZIP_COMPRESSION if layer else OpenEXR.ZSTD_COMPRESSION
    contents = BytesIO()
    OpenEXR.File({"compression": compression, "type": OpenEXR.scanlineimage}, channels).write(
        contents
    )
    return contents.getvalue()
