# mypy: disable-error-code="valid-type, misc"
"""The operators that write a file: the timing report, and a job for a render farm."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ..messages import InbetweenError
from . import jobs, places, snapshot
from .action import Action
from .settings import saved_flags

REPORT_FORMATS = [
    ("HTML", "Web Page", "Charts and heat maps, in one file that works offline"),
    ("CSV", "CSV", "A row for each tile, for a spreadsheet"),
    ("JSON", "JSON", "Every figure, for scripts"),
]
SCHEDULERS = [
    ("OPENJD", "Open Job Description", "A template, for AWS Deadline Cloud and others"),
    ("FLAMENCO", "Flamenco", "A job type, for the manager's scripts folder"),
]


class Export(Action, ExportHelper):
    """A mix-in that asks for a path in the file browser, and keeps `filename_ext` at its end."""

    # Not remembered, or the next shot would be offered this one's path.
    filepath: StringProperty(
        name="File Path",
        description="The file to write",
        subtype="FILE_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE", "SKIP_SAVE"},
    )


def reported_folder(scene: Any) -> Path:
    own = jobs.script_folder(scene)
    return own if bpy.app.background and own.exists() else jobs.task(scene).folder


def write_report(place: Path, path: str) -> None:
    if not (place / "job" / "job.json").exists():
        raise InbetweenError("This scene has no render to report on.")
    places.ask(places.checked_engine(), "report", str(place / "job"), f"--output={path}")


class INBETWEEN_OT_open_report(Action, bpy.types.Operator):
    """See in a web browser where the time went, and which frames are worth checking"""

    bl_idname, bl_label = "inbetween.open_report", "Open Report"

    def act(self, context: Any) -> None:
        page = reported_folder(context.scene) / "report.html"
        write_report(page.parent, str(page))
        bpy.ops.wm.url_open(url=page.as_uri())


class INBETWEEN_OT_export_report(Export, bpy.types.Operator):
    """Save the render's timing report as a web page, CSV or JSON"""

    bl_idname, bl_label = "inbetween.export_report", "Export Report"
    file_format: EnumProperty(name="Format", description="Kind of file", items=REPORT_FORMATS)
    filter_glob: StringProperty(default="*.html;*.csv;*.json", options={"HIDDEN"})

    @property
    def filename_ext(self) -> str:
        return f".{self.file_format.lower()}"

    def act(self, context: Any) -> None:
        path = bpy.path.abspath(self.filepath)
        write_report(reported_folder(context.scene), path)
        self.report({"INFO"}, f"Saved {path}")


class INBETWEEN_OT_export_farm(Export, bpy.types.Operator):
    """Write a farm's job for the saved file, with its folder beside it. Choose shared storage"""

    bl_idname, bl_label = "inbetween.export_farm", "Export for Farm"
    scheduler: EnumProperty(name="Scheduler", description="What runs the farm", items=SCHEDULERS)
    chunk: IntProperty(
        name="Chunk", description="Frames in a task. Short chunks gain less", default=24, min=2
    )

    @property
    def filename_ext(self) -> str:
        return {"OPENJD": ".yaml", "FLAMENCO": ".js"}[self.scheduler]

    def act(self, context: Any) -> None:
        # Without a window, Blender does not keep track of changes.
        if not bpy.data.is_saved or (bpy.data.is_dirty and not bpy.app.background):
            raise InbetweenError("Save the file first: the farm renders it as it is saved.")
        flags = saved_flags(context.scene, "render") + ["--enable-autoexec"] * snapshot.is_trusted()
        flags += [f"--chunk={self.chunk}", f"--to={bpy.path.abspath(self.filepath)}"]
        command = "farm", self.scheduler.lower(), bpy.data.filepath, places.blender_flag()
        self.report({"INFO"}, places.ask(places.checked_engine(), *command, *flags))


CLASSES = (INBETWEEN_OT_open_report, INBETWEEN_OT_export_report, INBETWEEN_OT_export_farm)
