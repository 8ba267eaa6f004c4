"""Use the add-on as a pipeline would, for the benchmark to time."""

import sys
from importlib import import_module

import bpy


def main(
    archive: str = "",  # to install, and no more
    blend: str = "",
    flags: list[str] | None = None,  # for what `-c inbetween` runs; else the operator does
    end: int = 0,
    output: str = "",
) -> None:
    if archive:
        install = bpy.ops.extensions.package_install_files
        install(filepath=archive, repo="user_default", enable_on_install=True)
        bpy.ops.wm.save_userpref()
        return
    if bpy.app.module:  # which starts without the preferences, and so without extensions
        bpy.ops.wm.read_userpref()
    bpy.ops.wm.open_mainfile(filepath=blend)
    if flags:
        sys.exit(import_module("bl_ext.user_default.inbetween.extension.command").execute(flags))
    bpy.context.scene.frame_end, bpy.context.scene.render.filepath = end, output
    bpy.ops.inbetween.render()
