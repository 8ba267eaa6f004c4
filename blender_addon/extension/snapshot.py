"""A copy of the open file as it is now, for another Blender to render."""

import os
import shutil
from inspect import isfunction
from pathlib import Path
from typing import Any

import bpy

from ..messages import InbetweenError


def save(folder: Path) -> Path:
    """An autosave, because it remembers where the file is, and holds unsaved painting too.

    So `//`, path templates, stamps and caches mean what they mean in the file itself.
    """
    name = Path(bpy.data.filepath).name
    prefix = f"{name[: -len('.blend')]}_" if name else ""
    autosave = Path(bpy.app.tempdir).parent / f"{prefix}{os.getpid()}_autosave.blend"
    try:
        bpy.ops.wm.save_auto_save()
    except RuntimeError as error:
        raise InbetweenError(f"Cannot save a copy of the file: {str(error).strip()}") from None
    folder.mkdir(parents=True, exist_ok=True)
    # The autosave stays, since it has taken the place of the one that the artist may need.
    return Path(shutil.copyfile(autosave, folder / (name or "untitled.blend")))


def check_complete() -> None:
    """What a script added when it was run by hand is not saved, so the picture would lack it."""
    events = "frame_change_pre", "frame_change_post", "render_init", "render_pre"
    handlers = (each for event in events for each in getattr(bpy.app.handlers, event))
    registered = {text.name for text in bpy.data.texts if text.use_module}
    for function in *handlers, *bpy.app.driver_namespace.values():
        by_hand = isfunction(function) and function.__module__ == "__main__"
        if by_hand and Path(function.__code__.co_filename).name not in registered:
            raise InbetweenError(
                f"{function.__name__}() is from a script that was run by hand, and the render would"
                " lack it: keep the script as a text in this file, with Register ticked."
            )


def has_scripts() -> bool:
    blocks = list(bpy.data.user_map())
    blocks += [getattr(block, "node_tree", None) for block in blocks]
    animations: list[Any] = [getattr(block, "animation_data", None) for block in blocks]
    drivers = (curve.driver for each in animations if each for curve in each.drivers)
    return any(text.use_module for text in bpy.data.texts) or any(
        driver.type == "SCRIPTED" and not driver.is_simple_expression for driver in drivers
    )


def is_trusted() -> bool:
    """Whether this session runs the file's scripts, perhaps after Allow Execution."""
    if bpy.app.version >= (5, 3):
        return bool(bpy.app.autoexec)
    # Blender 5.2 does not say, so try a driver. One that is blocked brings up a warning.
    if bpy.app.autoexec_fail or not has_scripts():
        return False
    scene = bpy.data.scenes.new("Inbetween")
    try:
        scene.driver_add("audio_volume").driver.expression = "len(__import__('sys').__name__)"
        scene.view_layers[0].update()
        return bool(scene.evaluated_get(scene.view_layers[0].depsgraph).audio_volume == len("sys"))
    finally:
        bpy.data.scenes.remove(scene)


def session_flags(scene: Any) -> list[str]:
    """What this session knows, and a Blender that reads the saved preferences does not."""
    flags = ["--snapshot"] + ["--enable-autoexec"] * is_trusted()
    cycles = bpy.context.preferences.addons["cycles"].preferences
    if bpy.context.preferences.is_dirty and scene.cycles.device == "GPU":
        kind = cycles.compute_device_type
        used = {device.type for device in cycles.devices if device.use}
        # The flag would turn on a card that the artist keeps free.
        if cycles.has_active_device() and all(d.use for d in cycles.devices if d.type == kind):
            flags.append(f"--cycles-device={kind}{'+CPU' * ('CPU' in used)}")
    return flags
