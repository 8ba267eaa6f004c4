"""Save a copy of a .blend as a benchmark shot: Cycles on the CPU, denoised, writing PNG files."""

from typing import Any

import bpy

from blender_addon.messages import Request
from blender_addon.worker.contents import animation_curves, compositor_nodes, rendered_layers
from blender_addon.worker.opening import load, set_format
from blender_addon.worker.survey import layer_samples


def main(blend: str, copy: str, changes: dict[str, Any]) -> None:
    """`changes` are to the scene, by paths such as "cycles.samples"."""
    load(Request(blend))
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.device = "CYCLES", "CPU"
    scene.render.threads_mode, scene.render.use_overwrite = "AUTO", True
    scene.render.use_file_extension, scene.frame_step = True, 1
    set_format(scene.render.image_settings, "PNG")
    scene.render.image_settings.color_depth = "8"
    nodes = compositor_nodes(scene)
    for node in nodes:
        node.mute = node.type == "OUTPUT_FILE"
    if not any(node.type == "DENOISE" for node in nodes):
        scene.cycles.use_denoising, scene.cycles.denoiser = True, "OPENIMAGEDENOISE"
    for layer in rendered_layers(scene)[:1]:
        # Or the sweep and the truth could not change the count.
        scene.cycles.samples, scene.cycles.use_layer_samples = layer_samples(scene, layer), "IGNORE"
    change(scene, changes)
    bpy.ops.wm.save_as_mainfile(filepath=copy, copy=True)


def change(scene: Any, changes: dict[str, Any]) -> None:
    for curve in animation_curves(scene):
        curve.mute |= curve.data_path in changes
    for path, value in changes.items():
        owner, _, name = path.rpartition(".")
        setattr(scene.path_resolve(owner) if owner else scene, name, value)
