# mypy: disable-error-code="misc"
"""The panels in Render Properties and the image editor, and the entries of the Render menu."""

from typing import Any

import bpy

from . import jobs, places, viewer
from .action import faults
from .preferences import draw_set_up, engine_fault
from .tasks import Task
from .wording import STAGES, clock, fault, for_artists, paragraph

MOST_MESSAGES = 4  # The rest are in the log.


def figure(layout: Any, name: str, value: str) -> None:
    """A line that is aligned like a property."""
    split = layout.split(factor=0.4)
    left = split.row()
    left.alignment = "RIGHT"
    left.label(text=name)
    split.label(text=value, translate=False)


def draw_progress(layout: Any, task: Task, opening: str) -> None:
    facts, row = task.facts, layout.split(factor=0.72, align=True)
    text = opening
    if task.state == "STOPPING":
        text = "Stopping…"
    elif "stage" in facts:
        text = f"{facts['done']:.0%}  {STAGES[facts['stage']]} frame {facts['frame']}"
    row.progress(factor=facts.get("done", 0), text=text)
    row.operator("inbetween.cancel", icon="X")


def draw_notes(layout: Any, context: Any, task: Task) -> None:
    """What went wrong, and what the engine had to say."""
    fault(layout, context, for_artists(task.error))
    for message in task.messages[:MOST_MESSAGES]:
        paragraph(layout, context, for_artists(message), "INFO")
    if task.error or len(task.messages) > MOST_MESSAGES:
        layout.operator("wm.path_open", text="Open Log", icon="TEXT").filepath = str(task.log)


def draw_times(layout: Any, task: Task) -> None:
    facts, column = task.facts, layout.column(align=True)
    if task.notes.get("repair") is not None:
        figure(
            column,
            "Repaired" if task.state == "DONE" else "Repair",
            f"Frame {task.notes['repair']}",
        )
    elif "frames" in facts:
        figure(column, "Frames", f"{facts['frames_ready']} of {facts['frames']}")
    if task.is_running and facts.get("left_s") is not None:
        figure(column, "Time Left", clock(facts["left_s"]))
    elif task.state == "STOPPED":
        figure(column, "Cancelled At", f"{facts.get('done', 0):.0%}")
    elif task.state == "DONE" and "spent_s" in facts:
        figure(column, "Time Taken", clock(facts["spent_s"]))
    if (saved := facts.get("saved_s")) is not None:
        figure(column, "Time Saved" if saved >= 0 else "Time Lost", clock(abs(saved)))


def draw_estimate(layout: Any, context: Any, estimate: dict[str, Any]) -> None:
    settings, seconds = context.scene.inbetween, estimate["seconds"]
    column = layout.column(align=True)
    figure(column, "Full Render", f"{clock(seconds['stock'])}  ({estimate['frames']} frames)")
    if settings.mode == "BUDGET":
        figure(column, "Budget", clock(settings.budget * seconds["stock"]))
    for quality, gain in estimate["gains"].items():
        row = column.row()
        row.active = settings.mode == "QUALITY" and settings.quality == quality.upper()
        remark = f"{gain:.1f}x faster" if gain else "no gain"
        figure(row, quality.title(), f"{clock(seconds[quality])}  ({remark})")
    figure(column, "Scratch Disk", f"{estimate['scratch_bytes'] / 1e6:,.0f} MB")
    if estimate["reason"]:
        paragraph(layout, context, f"This shot will gain nothing: {estimate['reason']}.", "INFO")


def draw_repair(layout: Any, context: Any) -> None:
    view, row = context.window_manager.inbetween, layout.row()
    row.enabled = jobs.is_finished(jobs.task(context.scene))
    row.operator("inbetween.repair", icon="RENDER_STILL").frame = view.frame


class Properties:
    bl_space_type, bl_region_type, bl_context = "PROPERTIES", "WINDOW", "render"
    layout: Any

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(context.engine == "CYCLES" or jobs.running(context.scene))

    def split_layout(self) -> Any:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        return self.layout


class INBETWEEN_PT_render(Properties, bpy.types.Panel):
    bl_label = "Inbetween"

    def draw(self, context: Any) -> None:
        layout, scene = self.split_layout(), context.scene
        settings, task, missing = scene.inbetween, jobs.task(scene), engine_fault()
        layout.row().prop(settings, "mode", expand=True)
        layout.prop(settings, settings.mode.lower())
        if missing and places.shared_engine():
            fault(layout, context, missing)
        elif missing or places.engine_task().is_running:
            draw_set_up(layout.column(), context)
        elif task.is_running:
            draw_progress(layout, task, "Loading the scene…")
        else:
            row = layout.row(align=True)
            row.scale_y = 1.4
            row.operator("inbetween.render", icon="RENDER_ANIMATION")
            if task.is_unfinished:
                row.operator("inbetween.resume", icon="PLAY")
        draw_times(layout, task)
        fault(layout, context, faults.get(scene.session_uid, ""))
        draw_notes(layout, context, task)


class Folded(Properties):
    bl_parent_id, bl_options = "INBETWEEN_PT_render", {"DEFAULT_CLOSED"}


class INBETWEEN_PT_result(Properties, bpy.types.Panel):
    bl_label, bl_parent_id = "Result", "INBETWEEN_PT_render"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return jobs.task(context.scene).state != "NONE"

    def draw_header_preset(self, context: Any) -> None:
        self.layout.operator("inbetween.clear", text="", icon="TRASH", emboss=False)

    def draw(self, context: Any) -> None:
        layout = self.split_layout()
        row = layout.row(align=True)
        row.operator("inbetween.view", icon="IMAGE")
        row.operator("render.play_rendered_anim", text="View Animation", icon="PLAY")
        for name in "frame", "overlay":
            layout.prop(context.window_manager.inbetween, name)
        draw_repair(layout, context)
        row = layout.row(align=True)
        row.operator("inbetween.open_report", icon="URL")
        row.operator("inbetween.export_report", text="Export Report...", icon="EXPORT")


class INBETWEEN_PT_trials(Folded, bpy.types.Panel):
    bl_label = "Estimate and Test"

    def draw(self, context: Any) -> None:
        layout, scene = self.split_layout(), context.scene
        layout.enabled = not engine_fault()
        estimate, test = jobs.task(scene, "estimate"), jobs.task(scene, "test-range")
        if estimate.is_running:
            draw_progress(layout, estimate, "Estimating…")
        else:
            layout.operator("inbetween.estimate", icon="TIME")
        if "estimate" in estimate.facts:
            draw_estimate(layout, context, estimate.facts["estimate"])
        draw_notes(layout, context, estimate)
        layout.separator()
        layout.prop(scene.inbetween, "test_length")
        if test.is_running:
            draw_progress(layout, test, "Loading the scene…")
        else:
            row = layout.row(align=True)
            row.operator("inbetween.test_range", icon="PREVIEW_RANGE")
            if "worst" in test.facts:
                text = f"Flip Frame {test.facts['worst']}"
                row.operator("inbetween.flip", text=text, icon="ARROW_LEFTRIGHT")
        draw_notes(layout, context, test)


class INBETWEEN_PT_control(Folded, bpy.types.Panel):
    bl_label = "Always in Full"

    def draw(self, context: Any) -> None:
        layout, settings = self.split_layout(), context.scene.inbetween
        layout.prop(settings, "full_frames", placeholder="1, 24, 50-60")
        layout.prop(settings, "full_collection")


class INBETWEEN_PT_advanced(Folded, bpy.types.Panel):
    bl_label = "Advanced"

    def draw(self, context: Any) -> None:
        layout = self.split_layout()
        for name in "tile", "device", "time_each_tile":
            layout.prop(context.scene.inbetween, name)
        layout.operator("inbetween.export_farm", text="Export for Farm...", icon="EXPORT")


class INBETWEEN_PT_image(bpy.types.Panel):
    bl_space_type, bl_region_type = "IMAGE_EDITOR", "UI"
    bl_label = bl_category = "Inbetween"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return viewer.is_ours(context.space_data)

    def draw(self, context: Any) -> None:
        layout, view = self.layout, context.window_manager.inbetween
        layout.row().prop(view, "source", expand=True)
        layout.prop(view, "frame")
        layout.row().prop(view, "overlay", expand=True)
        if view.source == "RENDER":
            draw_repair(layout, context)
        else:
            layout.operator("inbetween.flip", icon="ARROW_LEFTRIGHT")


def draw_menu(menu: Any, context: Any) -> None:
    layout, task = menu.layout, jobs.task(context.scene)
    layout.separator()
    layout.operator("inbetween.render", text="Render with Inbetween", icon="RENDER_ANIMATION")
    if jobs.running(context.scene):
        layout.operator("inbetween.cancel", text="Cancel Inbetween")
    elif task.is_unfinished:
        layout.operator("inbetween.resume", text="Resume Inbetween")
    if task.state != "NONE":
        layout.operator("inbetween.open_report", text="Open Inbetween Report")


CLASSES = (
    INBETWEEN_PT_render,
    INBETWEEN_PT_result,
    INBETWEEN_PT_trials,
    INBETWEEN_PT_control,
    INBETWEEN_PT_advanced,
    INBETWEEN_PT_image,
)
