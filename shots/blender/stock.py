"""Render frames with stock Cycles and persistent data, and time each."""

import json
import time
from pathlib import Path
from typing import Any

import bpy

from blender_addon.messages import Request
from blender_addon.worker.opening import load, set_cycles_device

from .prepare import change


def main(blend: str, frames: list[int], folder: str, changes: dict[str, Any], device: str) -> None:
    """Frames that the folder has already are kept."""
    load(Request(blend))
    scene, seconds = bpy.context.scene, []
    set_cycles_device(scene, device)
    scene.render.use_persistent_data = True
    change(scene, changes)
    for frame in frames:
        path = Path(folder, f"{frame}.png")
        if not path.exists():
            started = time.perf_counter()
            scene.frame_set(frame)
            bpy.ops.render.render()
            result = next(image for image in bpy.data.images if image.type == "RENDER_RESULT")
            result.save_render(f"{folder}/partial.png", scene=scene)
            path.with_stem("partial").replace(path)
            seconds.append(time.perf_counter() - started)
    Path(folder, "frames.json").write_text(json.dumps(seconds))
