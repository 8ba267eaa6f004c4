# mypy: disable-error-code="valid-type, misc"
"""Export the saved file as a job for a render farm."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from ..messages import InbetweenError
from . import places, snapshot
from .action import Action
from .settings import saved_flags

SCHEDULERS = [
    ("OPENJD", "Open Job Description", "A template, for AWS Deadline Cloud and others"),
    ("FLAMENCO", "Flamenco", "A job type, for the manager's scripts folder"),
]
ENDINGS = {"OPENJD": ".yaml", "FLAMENCO": ".js"}


class INBETWEEN_OT_export_farm(Action, bpy.types.Operator):
    """Write a job for a render farm, from the file as it is saved. Choose shared storage"""

    bl_idname, bl_label = "inbetween.export_farm", "Export for Farm"
    filepath: StringProperty(
        name="File Path",
        description="The job's folder is made beside it",
        subtype="FILE_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
    )
    scheduler: EnumProperty(name="Scheduler", description="What runs the farm", items=SCHEDULERS)
    chunk: IntProperty(
        name="Chunk", description="Frames in a task. Short chunks gain less", default=24, min=2
    )
    check_existing: BoolProperty(default=True, options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[str]:
        blend = Path(bpy.data.filepath or "untitled")
        self.filepath = str(blend.with_suffix(ENDINGS[self.scheduler]))
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: Any) -> bool:
        """The file browser calls this, to keep the name's ending in step with the scheduler."""
        before, ending = self.filepath, ENDINGS[self.scheduler]
        if Path(before).suffix in ENDINGS.values():
            self.filepath = str(Path(before).with_suffix(ending))
        self.filepath = bpy.path.ensure_ext(self.filepath, ending)
        return bool(self.filepath != before)

    def act(self, context: Any) -> None:
        # Without a window, Blender does not keep track of changes.
        if not bpy.data.is_saved or (bpy.data.is_dirty and not bpy.app.background):
            raise InbetweenError("Save the file first: the farm renders it as it is saved.")
        flags = saved_flags(context.scene, "render") + ["--enable-autoexec"] * snapshot.is_trusted()
        flags += [f"--chunk={self.chunk}", f"--to={bpy.path.abspath(self.filepath)}"]
        command = "farm", self.scheduler.lower(), bpy.data.filepath, places.blender_flag()
        self.report({"INFO"}, places.ask(places.checked_engine(), *command, *flags))
