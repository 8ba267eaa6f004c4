"""Describe an open scene to the engine."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import _cycles
import bpy
import cycles.engine

from .. import passes
from ..messages import InbetweenError, Layer, Request, Shot
from .contents import (
    animation_curves,
    compositor_nodes,
    files_read,
    frame_size,
    render_readers,
    rendered_layers,
    rendered_region,
)
from .outputs import use_range
from .simulations import simulated, writes_caches
from .staging import literal_folder
from .support import has_catcher, has_holdout, layer_reason, scene_reason, used_passes

MOST_PIXELS, MOST_FRAMES = 300_000_000, 200_000
FLOAT_FORMATS = {"OPEN_EXR", "OPEN_EXR_MULTILAYER", "HDR"}


def layer_samples(scene: Any, layer: Any) -> int:
    rule, samples = scene.cycles.use_layer_samples, int(scene.cycles.samples)
    if rule == "IGNORE" or not layer.samples:
        return samples
    return int(min(layer.samples, samples) if rule == "BOUNDED" else layer.samples)


def camera_at(scene: Any, frame: int) -> Any:
    """The camera that the markers choose, without evaluating the frame."""
    markers = [m for m in scene.timeline_markers if m.camera and not m.camera.hide_render]
    if not markers:
        return scene.camera
    passed = [marker for marker in markers if marker.frame <= frame]
    if passed:
        return max(passed, key=lambda marker: marker.frame).camera
    return min(markers, key=lambda marker: marker.frame).camera


def may_move(camera: Any) -> bool:
    # Not by recursion, since parents and constraints can form a loop.
    movers = [camera]
    for thing in movers:
        targets = [each.target for each in thing.constraints if getattr(each, "target", None)]
        if animation_curves(thing) or animation_curves(thing.data):
            return True
        if any(target.constraints for target in targets):
            return True
        movers += {thing.parent, *targets} - {None, *movers}
    return False


def chosen_frames(scene: Any, request: Request, step: int) -> list[int]:
    if request.frames is not None:
        return sorted(set(request.frames))
    start = scene.frame_start if request.start is None else request.start
    end = scene.frame_end if request.end is None else request.end
    if end < start:
        raise InbetweenError(f"The frame range {start} to {end} is empty: check -s and -e.")
    return list(range(start, end + 1, step))


def output_paths(scene: Any, frames: list[int]) -> list[str]:
    """Where each view has a file of its own, the first view's."""
    render = scene.render
    apart = render.use_multiview and render.image_settings.views_format == "INDIVIDUAL"
    view = next((view.name for view in render.views if apart and view.use), "")
    with ExitStack() as undo:
        use_range(undo, scene, frames[0], frames[-1])
        return [os.path.abspath(render.frame_path(frame=f, view=view)) for f in frames]  # noqa: PTH100


def output_folders(scene: Any, request: Request, outputs: list[str]) -> list[str]:
    own = dict.fromkeys(str(Path(path).parent) for path in outputs if scene.render.save_output)
    writers = compositor_nodes(scene, "OUTPUT_FILE")
    folders = [*own, *(literal_folder(scene, node.directory) for node in writers)]
    if not folders:
        raise InbetweenError(f"Scene {scene.name!r} has Output off, and no File Output node.")
    # The snapshot of an untitled file takes `//` for its own folder, which is scratch.
    scratch = Path(request.blend).parent.parent if request.snapshot and not request.aside else None
    if scratch and any(Path(folder).is_relative_to(scratch) for folder in folders):
        raise InbetweenError("Save the file first: an output path is relative to it.")
    return folders


def warnings() -> list[str]:
    """What will be absent from the frames, as it would be from stock Blender's."""
    missing = [path for path in files_read(caches=False) if not Path(path).exists()]
    found = [f"Missing file: {path}" for path in missing]
    if bpy.app.autoexec_fail:
        found.append(f"Blocked without -y: {bpy.app.autoexec_fail_message}")
    return found


def dependencies(scene: Any, outputs: list[str]) -> list[str]:
    """The files that the frames depend on, but for what the job itself writes."""
    found = {os.path.normpath(path) for path in files_read(caches=True)} - set(outputs)
    if simulated(scene, zones=False):  # Playing these may write to folders.
        found = set(filter(os.path.isfile, found))
    return sorted(found | set(filter(None, [os.environ.get("OCIO")])))


def highest_exposure(scene: Any, frames: list[int]) -> float:
    """Errors show most where the view is brightest."""
    curves = [c for c in animation_curves(scene) if c.data_path == "view_settings.exposure"]
    keyed = [curve.evaluate(frame) for curve in curves if not curve.driver for frame in frames]
    return float(max(keyed, default=scene.view_settings.exposure))


def output_formats(scene: Any) -> set[str]:
    settings = [scene.render.image_settings] if scene.render.save_output else []
    for node in compositor_nodes(scene, "OUTPUT_FILE"):
        settings += [node.format]
        settings += [item.format for item in node.file_output_items if item.override_node_format]
    return {each.file_format for each in settings}


def check_limits(scene: Any, frames: list[int]) -> None:
    width, height = frame_size(scene)
    if width * height > MOST_PIXELS:
        raise InbetweenError(f"{width}x{height} is over the limit of {MOST_PIXELS:,} pixels.")
    if len(frames) > MOST_FRAMES:
        raise InbetweenError(f"{len(frames):,} frames are over the limit of {MOST_FRAMES:,}.")
    if min(rendered_region(scene)[2:]) < 1:
        raise InbetweenError(f"Scene {scene.name!r} has no pixels: check its size and border.")


def describe(scene: Any, layer: Any) -> Layer:
    used, transparent = used_passes(scene, layer), scene.render.film_transparent
    riders = passes.riders(used, transparent)
    own = set(used) - set(riders)
    return Layer(
        name=layer.name,
        samples=layer_samples(scene, layer),
        denoises=scene.cycles.use_denoising and layer.cycles.use_denoising,
        passes=used,
        letters={name: ids for name, ids, _ in cycles.engine.list_render_passes(scene, layer)},
        riders=riders,
        mattes=transparent or has_holdout(scene, layer) or any(map(passes.is_matte, own)),
        catcher=transparent and has_catcher(scene),
        stock_reason=layer_reason(scene, layer),
    )


def survey(scene: Any, request: Request, has_handlers: bool) -> Shot:
    render, layers = scene.render, rendered_layers(scene)
    if not layers:
        raise InbetweenError(f"Scene {scene.name!r} has no view layer that is used for rendering.")
    step = 1 if request.frames is not None else request.step or scene.frame_step
    frames = chosen_frames(scene, request, step)
    check_limits(scene, frames)
    cameras = [camera_at(scene, frame) for frame in frames]
    if None in cameras:
        raise InbetweenError(f"Scene {scene.name!r} in {request.blend} has no camera.")
    outputs = output_paths(scene, frames)
    folders = output_folders(scene, request, outputs)
    x, y, width, height = rendered_region(scene)
    return Shot(
        blender=bpy.app.version_string,
        scene=scene.name,
        layers=[describe(scene, layer) for layer in layers],
        width=width,
        height=height,
        seed=scene.cycles.seed,
        exposure=2 ** highest_exposure(scene, frames),
        frames=frames,
        step=step,
        cameras=[camera.name for camera in cameras],
        outputs=outputs,
        is_video=render.is_movie_format and render.save_output,
        overwrite=render.use_overwrite or render.is_movie_format or not render.save_output,
        fixed_camera=not any(may_move(camera) for camera in set(cameras)),
        has_denoiser=_cycles.with_openimagedenoise,
        dependencies=dependencies(scene, outputs),
        stock_reason=scene_reason(scene, has_handlers),
        corner=(0, 0) if render.use_crop_to_border else (x, y),
        placeholders=render.use_placeholder,
        folders=folders,
        graded=bool(output_formats(scene) & FLOAT_FORMATS),
        animated_seed=scene.cycles.use_animated_seed
        or any(curve.data_path == "cycles.seed" for curve in animation_curves(scene)),
        has_handlers=has_handlers,
        scripts_blocked=bpy.app.autoexec_fail,
        other_scenes=sorted({node.scene.name for node in render_readers(scene)} - {scene.name}),
        full_frames=sorted(set(frames) & {request.repair, *(request.full_frames or ())}),
        full_collection=request.full_collection,
        writes_caches=writes_caches(scene),
    )
