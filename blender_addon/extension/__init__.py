"""The extension: preferences, panels, operators and the command. It never imports the engine."""

from contextlib import ExitStack

import bpy

from . import command, exports, operators, overlay, panels, preferences, settings, viewer, watcher

CLASSES = (
    settings.Settings,
    viewer.View,
    *preferences.CLASSES,
    *operators.CLASSES,
    *exports.CLASSES,
    *panels.CLASSES,
)
# Undoes all that `register` did.
registered = ExitStack()


def register() -> None:
    types = bpy.types
    with ExitStack() as undo:
        for each in CLASSES:
            bpy.utils.register_class(each)
            undo.callback(bpy.utils.unregister_class, each)
        for owner, group in (types.Scene, settings.Settings), (types.WindowManager, viewer.View):
            owner.inbetween = bpy.props.PointerProperty(type=group)
            undo.callback(delattr, owner, "inbetween")
        types.TOPBAR_MT_render.append(panels.draw_menu)
        undo.callback(types.TOPBAR_MT_render.remove, panels.draw_menu)
        handle = bpy.utils.register_cli_command("inbetween", command.execute)
        undo.callback(bpy.utils.unregister_cli_command, handle)
        if not bpy.app.background:
            watcher.watch(undo)
            editor = types.SpaceImageEditor
            handle = editor.draw_handler_add(overlay.draw, (), "WINDOW", "POST_PIXEL")
            undo.callback(editor.draw_handler_remove, handle, "WINDOW")
        registered.push(undo.pop_all())


def unregister() -> None:
    registered.close()
