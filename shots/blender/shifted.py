"""A generated shot that stands still while the lens shifts, so that its motion is known exactly."""

from typing import Any

import bpy

from .generate import Recipe, build


def main(recipe: dict[str, Any], shifts: list[list[float]]) -> None:
    """`shifts` moves the picture of each frame, right and down, in pixels."""
    shot = Recipe(**recipe)
    build(shot)
    for action in list(bpy.data.actions):
        bpy.data.actions.remove(action)
    lens, side = bpy.context.scene.camera.data, max(shot.width, shot.height)
    for frame, (right, down) in enumerate(shifts, 1):
        lens.shift_x, lens.shift_y = -right / side, down / side
        for name in "shift_x", "shift_y":
            lens.keyframe_insert(name, frame=frame)
    bpy.ops.wm.save_as_mainfile(filepath=shot.path)
