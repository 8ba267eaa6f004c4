# mypy: disable-error-code="valid-type, misc"
"""The operators. In a window they return at once; in the background mode they block."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from . import jobs, viewer
from .action import Action

REPORT_FORMATS = [
    ("HTML", "Web Page", "Charts and heat maps, in one file that works offline"),
    ("CSV", "CSV", "A row for each tile, for a spreadsheet"),
    ("JSON", "JSON", "Every figure, for scripts"),
]


class Run(Action):
    detach: BoolProperty(
        name="Detach",
        description="In the background mode too, work from a snapshot and return at once",
        options={"HIDDEN", "SKIP_SAVE"},
    )
    kind = "render"

    @property
    def blocks(self) -> bool:
        return bool(bpy.app.background and not self.detach)

    @classmethod
    def poll(cls: Any, context: Any) -> bool:
        if bpy.app.background or not jobs.running(context.scene):
            return True
        cls.poll_message_set("Inbetween is busy with this scene")
        return False

    def host(self, scene: Any, *more: str) -> None:
        # Imported here, since it brings in numpy and the worker.
        from .hosting import host_or_raise

        flags = jobs.flags(scene, self.kind, jobs.script_folder(scene, self.kind))
        host_or_raise(self.kind, [*flags, *more])

    def act(self, context: Any) -> None:
        if self.blocks:
            self.host(context.scene)
        else:
            with viewer.put_away():
                jobs.start(context.scene, self.kind)
            viewer.follow(self.kind)


class INBETWEEN_OT_render(Run, bpy.types.Operator):
    """Render the animation faster, to the scene's output path. It goes on if Blender is closed"""

    bl_idname, bl_label = "inbetween.render", "Render Animation"

    def invoke(self, context: Any, event: Any) -> Any:
        task = jobs.task(context.scene)
        if task.state == "STOPPED" or (task.state == "FAILED" and "stage" in task.facts):
            return context.window_manager.invoke_confirm(
                self,
                event,
                title="Start Again?",
                message="The unfinished render can then no longer be resumed.",
                confirm_text="Start Again",
            )
        return self.execute(context)


class INBETWEEN_OT_estimate(Run, bpy.types.Operator):
    """Try a few frames, and foresee the time of each quality beside the full render's"""

    bl_idname, bl_label, kind = "inbetween.estimate", "Estimate", "estimate"


class INBETWEEN_OT_test_range(Run, bpy.types.Operator):
    """Render a few frames aside, and the worst of them in full, to flip between the two"""

    bl_idname, bl_label, kind = "inbetween.test_range", "Test Range", "test-range"


class INBETWEEN_OT_resume(Run, bpy.types.Operator):
    """Go on with the unfinished render, from the scene as it was when that began"""

    bl_idname, bl_label = "inbetween.resume", "Resume"

    def act(self, context: Any) -> None:
        if self.blocks:
            self.host(context.scene)
        else:
            jobs.resume(context.scene)
            viewer.follow(self.kind)


class INBETWEEN_OT_repair(Run, bpy.types.Operator):
    """Replace this frame of the finished render with a full one, and refill its neighbours"""

    bl_idname, bl_label = "inbetween.repair", "Render This Frame in Full"
    frame: IntProperty(
        name="Frame", description="The current frame, if not given", options={"SKIP_SAVE"}
    )

    def act(self, context: Any) -> None:
        given = self.properties.is_property_set("frame")
        frame = self.frame if given else context.scene.frame_current
        if self.blocks:
            self.host(context.scene, f"--repair={frame}")
        else:
            jobs.repair(context.scene, frame)


class INBETWEEN_OT_cancel(Action, bpy.types.Operator):
    """Stop. What is done is kept, and a render can be resumed"""

    bl_idname, bl_label = "inbetween.cancel", "Cancel"

    def act(self, context: Any) -> None:
        for kind in jobs.KINDS:
            jobs.task(context.scene, kind).cancel()


class INBETWEEN_OT_clear(Action, bpy.types.Operator):
    """Delete this scene's snapshots, scratch files, test and report. Rendered frames stay"""

    bl_idname, bl_label = "inbetween.clear", "Clear Job"

    def invoke(self, context: Any, event: Any) -> Any:
        return context.window_manager.invoke_confirm(
            self,
            event,
            message="It can then be neither resumed nor repaired.",
            confirm_text="Clear",
        )

    def act(self, context: Any) -> None:
        jobs.clear(context.scene)
        viewer.refresh()


class INBETWEEN_OT_view(Action, bpy.types.Operator):
    """Show the frame in an image editor, where an overlay can show its tiles"""

    bl_idname, bl_label = "inbetween.view", "View Frame"

    def act(self, context: Any) -> None:
        context.window_manager.inbetween.source = "RENDER"
        viewer.open_editor(insist=True)


class INBETWEEN_OT_flip(Action, bpy.types.Operator):
    """Flip between the test's worst frame and its full render, in the image editor"""

    bl_idname, bl_label = "inbetween.flip", "Flip"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return "worst" in jobs.task(context.scene, "test-range").facts

    def act(self, context: Any) -> None:
        view = context.window_manager.inbetween
        worst = jobs.task(context.scene, "test-range").facts["worst"]
        view.source = "FULL" if (view.source, view.frame) == ("TEST", worst) else "TEST"
        view.frame = worst
        viewer.open_editor(insist=True)


def reported_folder(scene: Any) -> Path:
    own = jobs.script_folder(scene)
    return own if bpy.app.background and own.exists() else jobs.task(scene).folder


class INBETWEEN_OT_open_report(Action, bpy.types.Operator):
    """See in a web browser where the time went, and which frames are worth checking"""

    bl_idname, bl_label = "inbetween.open_report", "Open Report"

    def act(self, context: Any) -> None:
        page = reported_folder(context.scene) / "report.html"
        jobs.export_report(page.parent, str(page))
        bpy.ops.wm.url_open(url=page.as_uri())


class INBETWEEN_OT_export_report(Action, bpy.types.Operator):
    """Save the render's timing report as a web page, CSV or JSON"""

    bl_idname, bl_label = "inbetween.export_report", "Export Report"
    filepath: StringProperty(
        name="File Path",
        description="Its ending chooses the format",
        subtype="FILE_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
    )
    file_format: EnumProperty(name="Format", description="Kind of file", items=REPORT_FORMATS)
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default="*.html;*.csv;*.json", options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[str]:
        blend = Path(bpy.data.filepath or "untitled")
        self.filepath = str(blend.with_name(f"{blend.stem}_report.{self.file_format.lower()}"))
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: Any) -> bool:
        """The file browser calls this, to keep the name's ending in step with the format."""
        before, ending = self.filepath, f".{self.file_format.lower()}"
        if Path(before).suffix[1:].upper() in (name for name, _, _ in REPORT_FORMATS):
            self.filepath = str(Path(before).with_suffix(ending))
        self.filepath = bpy.path.ensure_ext(self.filepath, ending)
        return bool(self.filepath != before)

    def act(self, context: Any) -> None:
        path = bpy.path.abspath(self.filepath)
        jobs.export_report(reported_folder(context.scene), path)
        self.report({"INFO"}, f"Saved {path}")


CLASSES = (
    INBETWEEN_OT_render,
    INBETWEEN_OT_estimate,
    INBETWEEN_OT_test_range,
    INBETWEEN_OT_resume,
    INBETWEEN_OT_repair,
    INBETWEEN_OT_cancel,
    INBETWEEN_OT_clear,
    INBETWEEN_OT_view,
    INBETWEEN_OT_flip,
    INBETWEEN_OT_open_report,
    INBETWEEN_OT_export_report,
)
