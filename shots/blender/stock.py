"""Render frames with stock Cycles: the full render, a peer with fewer samples, or the truth."""

import runpy

import bpy

# Any value works that no shot uses as its own.
TRUTH_SEED = 7919


def main(
    blend: str,
    script: str | None,
    runs: list[tuple[int, int]],  # first and last frame of each run
    output: str,
    samples: int | None,
    truth: bool,
) -> None:
    bpy.ops.wm.open_mainfile(filepath=blend, use_scripts=False)
    if script:
        runpy.run_path(script, run_name="__main__")
    scene = bpy.context.scene
    scene.render.use_persistent_data = True
    scene.render.filepath = output
    scene.cycles.samples = samples or scene.cycles.samples
    if truth:
        scene.cycles.samples *= 4
        scene.cycles.use_adaptive_sampling = False
        scene.cycles.seed = TRUTH_SEED
    for first, last in runs:
        scene.frame_start, scene.frame_end = first, last
        bpy.ops.render.render(animation=True)
