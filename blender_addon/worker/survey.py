"""Describe an open scene to the engine."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import _cycles
import bpy

from ..messages import InbetweenError, Request, Shot
from .contents import files_read
from .outputs import use_range
from .support import animation_curves, rendered_layers, stock_reason, used_passes


def frame_size(scene: Any) -> tuple[int, int]:
    render = scene.render
    percent = render.resolution_percentage
    return render.resolution_x * percent // 100, render.resolution_y * percent // 100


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


def may_move(thing: Any) -> bool:
    if thing is None:
        return False
    targets = [getattr(constraint, "target", None) for constraint in thing.constraints]
    owners = [thing, thing.data] if thing.data else [thing]
    return (
        any(animation_curves(owner) for owner in owners)
        or may_move(thing.parent)
        or any(target and (target.constraints or may_move(target)) for target in targets)
    )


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
        return [render.frame_path(frame=frame, view=view) for frame in frames]


def warnings() -> list[str]:
    """What will be absent from the frames, as it would be from stock Blender's."""
    missing = [path for path in files_read(caches=False) if not Path(path).exists()]
    found = [f"Missing file: {path}" for path in missing]
    if bpy.app.autoexec_fail:
        found.append(f"Blocked without -y: {bpy.app.autoexec_fail_message}")
    return found


def survey(scene: Any, request: Request) -> Shot:
    layers = rendered_layers(scene)
    if not layers:
        raise InbetweenError(f"Scene {scene.name!r} has no view layer that is used for rendering.")
    step = 1 if request.frames is not None else request.step or scene.frame_step
    frames = chosen_frames(scene, request, step)
    cameras = [camera_at(scene, frame) for frame in frames]
    if None in cameras:
        raise InbetweenError(f"Scene {scene.name!r} in {request.blend} has no camera.")
    width, height = frame_size(scene)
    return Shot(
        blender=bpy.app.version_string,
        scene=scene.name,
        view_layers=[layer.name for layer in layers],
        width=width,
        height=height,
        samples=layer_samples(scene, layers[0]),
        seed=scene.cycles.seed,
        exposure=2**scene.view_settings.exposure,
        frames=frames,
        step=step,
        cameras=[camera.name for camera in cameras],
        outputs=output_paths(scene, frames),
        is_video=scene.render.is_movie_format,
        overwrite=scene.render.use_overwrite,
        fixed_camera=not any(may_move(camera) for camera in set(cameras)),
        denoises=scene.cycles.use_denoising and layers[0].cycles.use_denoising,
        has_denoiser=_cycles.with_openimagedenoise,
        passes=used_passes(scene, layers[0]),
        dependencies=files_read(caches=True),
        stock_reason=stock_reason(scene),
    )
