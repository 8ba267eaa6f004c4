# mypy: disable-error-code="valid-type, misc"
"""The add-on's preferences, where the engine is set up and checked."""

import os
import sys
from typing import Any

import bpy
from bpy.props import StringProperty

from ..messages import InbetweenError
from . import installer, jobs, places
from .action import Action, faults
from .tasks import Task
from .wording import fault, paragraph


def set_up() -> Task:
    if not bpy.app.online_access:
        raise InbetweenError(
            "Set-up needs online access: allow it in Preferences > System, or with --online-mode."
        )
    if jobs.any_running():
        raise InbetweenError("A render is using the engine: wait for it, or cancel it.")
    task, paths = places.engine_task(), (installer.__file__, places.engine_folder(), places.WHEEL)
    # -I: its neighbours' names must not hide the standard library's.
    python = sys.executable, "-I", "-X", "utf8"
    task.start([*python, *map(str, paths), places.blender_flag(), os.environ.get("PATH", "")])
    return task


class INBETWEEN_OT_set_up(Action, bpy.types.Operator):
    """Download the engine's libraries, up to 3 GB, into a Python environment of its own"""

    bl_idname, bl_label, about_scene = "inbetween.set_up", "Set Up Engine", False

    def act(self, context: Any) -> None:
        task = set_up()
        if bpy.app.background:
            task.wait()


class INBETWEEN_OT_check(Action, bpy.types.Operator):
    """See which Blender, denoiser, device and kernels the engine uses"""

    bl_idname, bl_label, about_scene = "inbetween.check", "Check", False

    def act(self, context: Any) -> None:
        task = places.engine_task()
        task.start([places.checked_engine(), "doctor", places.blender_flag(), "--progress=json"])
        if bpy.app.background:
            task.wait()


class INBETWEEN_OT_cancel_set_up(Action, bpy.types.Operator):
    """Stop setting up or checking the engine"""

    bl_idname, bl_label, about_scene = "inbetween.cancel_set_up", "Cancel", False

    def act(self, context: Any) -> None:
        places.engine_task().cancel()


def engine_fault() -> str:
    try:
        places.find_engine()
    except InbetweenError as error:
        return str(error)
    return ""


def draw_set_up(layout: Any, context: Any) -> None:
    """The progress of a set-up, or its button."""
    task = places.engine_task()
    if task.is_running:
        row = layout.row(align=True)
        text = task.facts.get("step", "Checking the engine")
        row.progress(factor=task.facts.get("done", 0), text=f"{text}…")
        row.operator("inbetween.cancel_set_up", text="", icon="X")
    elif not places.shared_engine():
        row = layout.row()
        row.enabled = bpy.app.online_access
        text = "Set Up Engine" if engine_fault() else "Set Up Again"
        row.operator("inbetween.set_up", text=text, icon="IMPORT")
        if engine_fault() and not bpy.app.online_access:
            paragraph(layout, context, "Set-up needs online access.", "INTERNET_OFFLINE")
            if not bpy.app.online_access_override:
                layout.prop(context.preferences.system, "use_online_access")
    fault(layout, context, faults.get(None) or task.error)


def draw_findings(layout: Any, context: Any, findings: dict[str, Any]) -> None:
    for name, finding in findings.items():
        split = layout.split(factor=0.2)
        split.label(text=name)
        column, advice = split.column(align=True), finding["advice"]
        icon = "CANCEL" if finding["fatal"] else "INFO" if advice else "CHECKMARK"
        paragraph(column, context, finding["found"], icon, share=0.7)
        if advice:
            paragraph(column, context, advice, "BLANK1", share=0.7)


def forget_jobs(_preferences: Any, _context: Any) -> None:
    jobs.followed.clear()


class Preferences(bpy.types.AddonPreferences):
    bl_idname = places.PACKAGE

    engine: StringProperty(
        name="Shared Engine",
        description="Path of an inbetween command to use in place of the add-on's own."
        " The variable INBETWEEN_ENGINE overrides this",
        subtype="FILE_PATH",
    )
    engine_folder: StringProperty(
        name="Engine Folder",
        description="Where Set Up Engine installs. Empty for the extension's user folder",
        subtype="DIR_PATH",
    )
    jobs_folder: StringProperty(
        name="Jobs Folder",
        description="Where renders keep their snapshots and scratch files."
        " Empty for the extension's user folder",
        subtype="DIR_PATH",
        update=forget_jobs,
    )

    def draw(self, context: Any) -> None:
        layout, task, missing = self.layout, places.engine_task(), engine_fault()
        if not missing:
            paragraph(layout, context, f"Engine: {places.find_engine()}", "CHECKMARK")
        elif places.shared_engine():
            fault(layout, context, missing)
        elif not task.is_running:
            paragraph(layout, context, missing.partition(":")[0] + ".", "INFO")
        draw_set_up(layout, context)
        row = layout.row()
        check, log = row.row(), row.row()
        check.enabled, log.enabled = not (missing or task.is_running), task.state != "NONE"
        check.operator("inbetween.check", icon="FILE_REFRESH")
        log.operator("wm.path_open", text="Open Log", icon="TEXT").filepath = str(task.log)
        if "findings" in task.facts and not missing:
            draw_findings(layout.box(), context, task.facts["findings"])
        for message in task.messages:
            paragraph(layout, context, message, "INFO")
        column = layout.column()
        column.use_property_split = True
        for name in "engine", "engine_folder", "jobs_folder":
            column.prop(self, name)


CLASSES = (Preferences, INBETWEEN_OT_set_up, INBETWEEN_OT_check, INBETWEEN_OT_cancel_set_up)
