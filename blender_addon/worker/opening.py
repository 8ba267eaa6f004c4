"""Open a .blend and apply the command's flags to its scene."""

import runpy
import traceback
from contextlib import ExitStack
from typing import Any

import bpy

from ..messages import InbetweenError, Request
from .borrow import borrow
from .contents import compositor_nodes
from .keeping import keep, keep_format
from .staging import escaped

# Blender's -F takes these names in place of the setting's own.
FORMAT_NAMES = {
    "TGA": "TARGA",
    "RAWTGA": "TARGA_RAW",
    "EXR": "OPEN_EXR",
    "MULTILAYER": "OPEN_EXR_MULTILAYER",
    "MPEG": "FFMPEG",
    "JP2": "JPEG2000",
}
MEDIA_TYPES = {"OPEN_EXR_MULTILAYER": "MULTI_LAYER_IMAGE", "FFMPEG": "VIDEO"}


def named(items: Any, name: str, kind: str, request: Request) -> Any:
    for item in items:
        if item.name == name:
            return item
    known = ", ".join(repr(item.name) for item in items) or "none"
    raise InbetweenError(f"{request.blend} has no {kind} {name!r}; it has {known}.")


def set_format(settings: Any, name: str) -> None:
    file_format = FORMAT_NAMES.get(name.upper(), name.upper())
    settings.media_type = MEDIA_TYPES.get(file_format, "IMAGE")
    try:
        settings.file_format = file_format
    except TypeError:
        raise InbetweenError(f"-F {name}: this Blender has no such output format.") from None


def set_cycles_device(scene: Any, name: str, undo: ExitStack | None = None) -> None:
    undo = undo or ExitStack()
    kind, _, extra = name.partition("+")
    borrow(undo, scene.cycles, device="CPU" if kind == "CPU" else "GPU")
    if kind == "CPU":
        return
    preferences = bpy.context.preferences.addons["cycles"].preferences
    known = kind in {entry[0] for entry in preferences.get_device_types(bpy.context)}
    devices = preferences.get_devices_for_type(kind) if known else []
    if not any(device.type == kind for device in devices):
        raise InbetweenError(f"--cycles-device {name}: Blender finds no such device.")
    borrow(undo, preferences, compute_device_type=kind)
    for device in devices:
        borrow(undo, device, use=device.type in (kind, extra))


def set_aside(undo: ExitStack, scene: Any, folder: str) -> None:
    """Keep a test away from the scene's real outputs."""
    render, folder = scene.render, escaped(folder)
    if render.is_movie_format:
        keep_format(undo, render.image_settings)
        set_format(render.image_settings, "PNG")
    borrow(undo, render, filepath=f"{folder}/####", use_overwrite=True, use_file_extension=True)
    for index, node in enumerate(compositor_nodes(scene, "OUTPUT_FILE"), 1):
        borrow(undo, node, directory=f"{folder}/output{index}/")


def run_script(path: str) -> None:
    try:
        runpy.run_path(path, run_name="__main__")
    except (Exception, SystemExit) as error:
        steps = traceback.extract_tb(error.__traceback__)
        place = "".join([f" at line {step.lineno}" for step in steps if step.filename == path][-1:])
        raise InbetweenError(f"The script {path} failed{place}: {error!r}") from error


def load_preferences() -> None:
    """The `bpy` module starts without the user's devices, add-ons and auto-run rule."""
    if bpy.app.module:
        bpy.ops.wm.read_userpref()


def load(request: Request) -> None:
    # Without the argument, Blender follows the user's own auto-run preference.
    # A snapshot has its session's word, which may be stricter.
    trust = {"use_scripts": request.auto_run} if request.auto_run or request.snapshot else {}
    read = bpy.ops.wm.recover_auto_save if request.snapshot else bpy.ops.wm.open_mainfile
    try:
        read(filepath=request.blend, **trust)
    except RuntimeError as error:
        cause = " ".join(str(error).removeprefix("Error: ").split())
        raise InbetweenError(f"Blender cannot open {request.blend}: {cause}") from None


def refresh_image_sequences(undo: ExitStack) -> None:
    """Without Auto Refresh, persistent data keeps the first image that it loads."""
    owners = *bpy.data.materials, *bpy.data.worlds, *bpy.data.lights
    for tree in (*bpy.data.node_groups, *(owner.node_tree for owner in owners)):
        for node in tree.nodes if tree and tree.type == "SHADER" else ():
            if hasattr(node, "image_user"):
                borrow(undo, node.image_user, use_auto_refresh=True)


def apply_flags(undo: ExitStack, scene: Any, request: Request) -> None:
    render = scene.render
    if request.view_layer is not None:
        chosen = named(scene.view_layers, request.view_layer, "view layer", request)
        for layer in scene.view_layers:
            borrow(undo, layer, use=layer == chosen)
    if request.camera is not None:
        cameras = [thing for thing in scene.objects if thing.type == "CAMERA"]
        borrow(undo, scene, camera=named(cameras, request.camera, "camera", request))
        for marker in scene.timeline_markers:
            borrow(undo, marker, camera=None)
    if request.full_collection is not None:
        named(bpy.data.collections, request.full_collection, "collection", request)
    if request.output is not None:
        borrow(undo, render, filepath=request.output)
    if request.file_format is not None:
        keep_format(undo, render.image_settings)
        set_format(render.image_settings, request.file_format)
    if request.aside is not None:
        set_aside(undo, scene, request.aside)
    if request.threads is not None:
        # In this order, since an automatic count hides the stored one.
        borrow(undo, render, threads_mode="FIXED", threads=request.threads)
        borrow(undo, render, threads_mode="FIXED" if request.threads else "AUTO")
    if request.cycles_device is not None:
        set_cycles_device(scene, request.cycles_device, undo)
    if request.retake is not None or request.repair is not None:
        borrow(undo, render, use_overwrite=True)


def open_scene(request: Request, context: ExitStack) -> Any:
    """Return the scene to render, which is the context's scene until `context` closes."""
    if not request.host:
        load(request)
    if request.scene is not None:
        scene = named(bpy.data.scenes, request.scene, "scene", request)
        context.enter_context(bpy.context.temp_override(scene=scene))
    for script in request.scripts:
        run_script(script)
    scene = bpy.context.scene
    if request.host:
        keep(context, scene)
    render = scene.render
    if render.engine != "CYCLES":
        raise InbetweenError(
            f"Scene {scene.name!r} renders with {render.engine}: set its engine to Cycles."
        )
    apply_flags(context, scene, request)
    # `blender -b` ignores this, but the render operator does not.
    borrow(context, render, use_single_layer=False)
    return scene
