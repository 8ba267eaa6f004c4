"""Keep the interface up to date with the tasks, from a timer."""

import shutil
from contextlib import ExitStack
from typing import Any

import bpy
from bpy.app.handlers import persistent

from . import action, jobs, places, viewer

INTERVAL_S = 0.5
# What each thing that the view follows was at the last tick.
last: dict[str, Any] = {}
saving = ExitStack()


def has_changed(name: str, value: Any) -> bool:
    changed, last[name] = last.get(name) != value, value
    return bool(changed)


def follow_frames(scene: Any) -> None:
    view = bpy.context.window_manager.inbetween
    render, test = jobs.task(scene), jobs.task(scene, "test-range")
    if has_changed("timeline", (scene.session_uid, scene.frame_current)):
        view.frame = scene.frame_current
    for source, task in ("TEST", test), ("RENDER", render):
        latest = task.facts.get("ready", task.facts.get("probed"))
        if has_changed(source, (task.state, latest)) and view.source == source:
            # A repair stays on its frame, so that the change can be seen.
            frames = task.facts.get("worst"), task.notes.get("repair"), latest, view.frame
            view.frame = next(frame for frame in frames if frame is not None)
    # Once, for a file that is opened while its render runs.
    if has_changed("scene", scene.session_uid) and render.is_running:
        viewer.show_in(viewer.free_editors()[:1])


def tick() -> float:
    # Blender's own render may be reading the data.
    if bpy.app.is_job_running("RENDER"):
        return INTERVAL_S
    scenes = {window.scene for window in bpy.context.window_manager.windows}
    tasks = [places.engine_task(), *(task for scene in scenes for task in jobs.tasks(scene))]
    for task in filter(lambda task: task.poll(), tasks):
        action.redraw()
        if task.folder.name != "render" and not task.is_running:
            shutil.rmtree(task.folder / "snapshot", ignore_errors=True)
    follow_frames(bpy.context.scene)
    return INTERVAL_S


@persistent
def before_saving(*_: Any) -> None:
    saving.enter_context(viewer.put_away())


@persistent
def after_saving(*_: Any) -> None:
    saving.close()
    jobs.link_renamed()


@persistent
def after_loading(*_: Any) -> None:
    for memory in last, jobs.followed, action.faults, viewer.shown:
        memory.clear()


@persistent
def before_undo(*_: Any) -> None:
    last["showing"] = viewer.is_showing()


@persistent
def after_undo(*_: Any) -> None:
    """The image is in no undo step, or in one with another frame."""
    if last.get("showing") and not viewer.is_showing():
        viewer.show_in(viewer.free_editors()[:1])
    viewer.refresh()


def watch(undo: ExitStack) -> None:
    events = {"save_pre": before_saving, "save_post": after_saving, "save_post_fail": after_saving}
    events |= {"load_post": after_loading, "undo_post": after_undo, "redo_post": after_undo}
    events |= {"undo_pre": before_undo, "redo_pre": before_undo}
    for event, handler in events.items():
        getattr(bpy.app.handlers, event).append(handler)
        undo.callback(getattr(bpy.app.handlers, event).remove, handler)
    bpy.app.timers.register(tick, first_interval=INTERVAL_S, persistent=True)
    undo.callback(stop)


def stop() -> None:
    # Blender drops a timer that has raised an error.
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)
    if image := viewer.find_image():
        bpy.data.images.remove(image)
