"""Small pictures of filled frames, for the report's page."""

from io import BytesIO

import numpy as np
import torch
from PIL import Image

from engine.alpha import Pixels
from engine.networks.colour import displayed, encode

SIDE = 192  # A thousand of them take about 5 MB.


def thumbnail(colour: Pixels, exposure: float) -> bytes:
    """A JPEG of scene-linear pixels, under a view transform like Blender's."""
    stride = max(max(colour.shape[:2]) // (2 * SIDE), 1)
    linear = torch.from_numpy(np.nan_to_num(colour[::stride, ::stride, :3]) * np.float32(exposure))
    image = Image.fromarray((displayed(encode(linear)).clamp(0, 1) * 255).byte().numpy())
    image.thumbnail((SIDE, SIDE))
    image.save(contents := BytesIO(), "JPEG", quality=70, optimize=True)
    return contents.getvalue()
