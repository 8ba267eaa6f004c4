"""What all the operators share: a fault becomes a message, or a failed script."""

import atexit
import os
import shutil
import sys
from typing import Any

import bpy

from ..messages import InbetweenError
from .wording import for_artists

# The last fault of each place that shows one: a scene's session_uid, or the preferences' None.
faults: dict[int | None, str] = {}


def exit_with_failure() -> None:
    shutil.rmtree(bpy.app.tempdir, ignore_errors=True)
    for stream in sys.stdout, sys.stderr:
        stream.flush()
    os._exit(1)


def fail_unless_caught() -> None:
    """Blender exits with 0 after a script's error, and a farm would take that for success."""
    earlier = sys.excepthook

    def hook(*error: Any) -> None:
        earlier(*error)
        atexit.register(exit_with_failure)

    if not (bpy.app.module or "--python-exit-code" in sys.argv):
        sys.excepthook = hook


class Action:
    """A mix-in for an operator, which gives `act` in place of `execute`."""

    report: Any
    about_scene = True

    def act(self, context: Any) -> None:
        raise NotImplementedError

    def execute(self, context: Any) -> set[str]:
        place = context.scene.session_uid if self.about_scene else None
        faults.pop(place, None)
        try:
            self.act(context)
        except (InbetweenError, OSError) as error:
            faults[place] = for_artists(str(error))
            if bpy.app.background:
                fail_unless_caught()
            self.report({"ERROR"}, faults[place])
            return {"CANCELLED"}
        finally:
            redraw()
        return {"FINISHED"}


def redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type in ("PROPERTIES", "IMAGE_EDITOR", "PREFERENCES"):
                area.tag_redraw()
