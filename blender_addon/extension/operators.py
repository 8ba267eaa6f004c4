# mypy: disable-error-code="valid-type, misc"
"""Start, stop and view jobs. In a window these return at once; without one they block."""

from typing import Any

import bpy
from bpy.props import BoolProperty, IntProperty

from . import jobs, viewer
from .action import Action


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
        for task in jobs.tasks(context.scene):
            task.cancel()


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
)
