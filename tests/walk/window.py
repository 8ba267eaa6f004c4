"""The walk's part in Blender's window. Each step yields, so that the interface goes on drawing."""

import faulthandler
import hashlib
import json
import os
import subprocess
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import addon_utils
import bpy
from bl_ext.user_default.inbetween.extension import action, digest, jobs, panels, places, viewer

PYTHON, PART, FOLDER = *sys.argv[-3:-1], Path(sys.argv[-1])
PATIENCE_S = 900
ops = bpy.ops.inbetween


def say(text):
    print(f"walk: {text}", flush=True)


def main_window():
    return bpy.context.window_manager.windows[0]


def area(kind):
    return next(each for each in main_window().screen.areas if each.type == kind)


def press(operator, **arguments):
    with bpy.context.temp_override(window=main_window(), area=area("PROPERTIES")):
        return operator("INVOKE_DEFAULT", **arguments)


def until(condition):
    end = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < end
        yield 0.1


def finish(task, state="DONE"):
    yield from until(lambda: not task.is_running)
    assert task.state == state, task.log.read_text()
    yield 1


def screenshot(name):
    """From the X server, since Blender's own is black with a software OpenGL."""
    yield 1
    grab = "import sys; from PIL import ImageGrab; ImageGrab.grab().save(sys.argv[1])"
    subprocess.run([PYTHON, "-c", grab, FOLDER / f"{name}.png"], check=True)


def fit_image():
    editor = area("IMAGE_EDITOR")
    with bpy.context.temp_override(window=main_window(), area=editor, region=editor.regions[-1]):
        bpy.ops.image.view_all(fit_view=True)


def arrange():
    """An image editor, beside Render Properties with our panel alone and unfolded."""
    addon_utils.disable(places.PACKAGE)
    assert not any("inbetween" in each.__module__ for each in bpy.app.handlers.save_pre)
    panels.INBETWEEN_PT_trials.bl_options = panels.INBETWEEN_PT_control.bl_options = set()
    addon_utils.enable(places.PACKAGE)
    for panel in bpy.types.Panel.__subclasses__():
        if getattr(panel, "bl_context", "") == "render" and panel not in panels.CLASSES:
            panel.poll = classmethod(lambda cls, context: False)
    for kind in "OUTLINER", "PROPERTIES":
        with bpy.context.temp_override(window=main_window(), area=area(kind)):
            bpy.ops.screen.area_close()
        yield 0.5
    with bpy.context.temp_override(window=main_window(), area=area("VIEW_3D")):
        bpy.ops.screen.area_split(direction="VERTICAL", factor=0.72)
    yield 0.5
    halves = (each for each in main_window().screen.areas if each.type == "VIEW_3D")
    left, right = sorted(halves, key=lambda each: each.x)
    left.ui_type, right.ui_type = "IMAGE_EDITOR", "PROPERTIES"
    yield 0.5
    right.spaces.active.context = "RENDER"


def state_of_file():
    return list(digest.data_facts()), hashlib.sha256(Path(bpy.data.filepath).read_bytes()).digest()


def set_up():
    yield from arrange()
    yield from screenshot("01-not-set-up")
    area("IMAGE_EDITOR").ui_type = "PREFERENCES"
    bpy.context.preferences.active_section = "ADDONS"
    bpy.context.window_manager.addon_search = "Inbetween"
    bpy.ops.preferences.addon_expand(module=places.PACKAGE)
    started, task = time.monotonic(), places.engine_task()
    yield from screenshot("02-offline")
    system = bpy.context.preferences.system
    system.use_online_access = True
    press(ops.set_up)
    system.use_online_access = False
    yield from until(lambda: task.facts.get("done", 0) >= 0.1 or not task.is_running)
    yield from screenshot("02-setting-up")
    yield from finish(task)
    say(f"set up in {time.monotonic() - started:.0f} s: {task.facts['findings']}")
    assert not any(finding["fatal"] for finding in task.facts["findings"].values())
    press(ops.check)
    yield from finish(task)
    yield from screenshot("03-preferences")


def first_day():
    yield from arrange()
    scene, view = bpy.context.scene, bpy.context.window_manager.inbetween
    assert scene.inbetween.tile == 16
    scene.view_settings.exposure += 1
    camera, scene.camera = scene.camera, None
    with viewer.put_away():
        before = state_of_file()

    press(ops.render)
    yield from finish(jobs.task(scene), "FAILED")
    yield from screenshot("04-error")
    with viewer.put_away():
        assert state_of_file() == before
        scene.camera = camera
        before = state_of_file()
    ops.clear()

    press(ops.estimate)
    yield from finish(jobs.task(scene, "estimate"))
    press(ops.test_range)
    yield from finish(test := jobs.task(scene, "test-range"))
    assert not (FOLDER / "window").exists()
    assert viewer.find_image().filepath == test.facts["ours"]
    fit_image()
    yield from screenshot("05-test")
    press(ops.flip)
    assert viewer.find_image().filepath == test.facts["full"]
    yield from screenshot("06-flipped")

    press(ops.render)
    task = jobs.task(scene)
    yield from until(lambda: task.facts.get("probed", 0) >= 3)
    press(ops.cancel)
    yield from finish(task, "STOPPED")
    assert viewer.shown["kind"] == "probe"
    yield from screenshot("07-cancelled")
    press(ops.resume)
    with viewer.put_away():
        assert state_of_file() == before
    assert view.source == "RENDER" and task.is_running and not any(action.faults.values())


def next_day():
    scene, task = bpy.context.scene, jobs.task(bpy.context.scene)
    say(f"on opening the file again, the render is {task.state}")
    assert task.state in ("RUNNING", "DONE")
    assert viewer.find_image() is None
    press(ops.view)
    yield from until(lambda: "stage" in task.facts)
    yield from screenshot("08-own-window")
    for window in bpy.context.window_manager.windows[1:]:
        with bpy.context.temp_override(window=window):
            bpy.ops.wm.window_close()
    yield from arrange()
    view = bpy.context.window_manager.inbetween
    press(ops.view)
    yield from until(lambda: task.facts["stage"] not in ("probe", "plan"))
    fit_image()
    yield from screenshot("09-rendering")
    yield from finish(task)
    assert '"probe", "frame": 1,' not in task.log.read_text()
    assert viewer.find_image().filepath == str(FOLDER / f"window/{scene.frame_end:04}.png")
    fit_image()

    def actions(frame):
        view.frame = frame
        return Counter(tile["action"] for tiles in viewer.shown["tiles"].values() for tile in tiles)

    frames = range(scene.frame_start, scene.frame_end + 1)
    frame = max(frames, key=lambda frame: (len(actions(frame)), actions(frame)["interpolated"]))
    scene.frame_set(frame)
    for view.overlay in "ERROR", "TIME", "TILES":
        yield from screenshot(f"10-{view.overlay.lower()}")
    assert view.frame == frame and set(actions(frame)) != {"rendered"}
    press(ops.repair, frame=frame)
    yield from finish(task)
    assert view.frame == frame and set(actions(frame)) == {"rendered"}
    area("IMAGE_EDITOR").spaces.active.show_region_ui = True
    yield 1
    sidebar = next(each for each in area("IMAGE_EDITOR").regions if each.type == "UI")
    sidebar.active_panel_category = "Inbetween"
    sidebar.tag_redraw()
    yield from screenshot("11-repaired")

    for ending in "html", "csv", "json":
        ops.export_report(filepath=f"//window.{ending}")
    assert json.loads((FOLDER / "window.json").read_text())["frames_written"] == len(frames)
    bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / "saved.blend"), copy=True)
    with bpy.data.libraries.load(str(FOLDER / "saved.blend")) as (stored, _):
        assert viewer.NAME not in stored.images
    with bpy.context.temp_override(window=main_window()):
        for step in bpy.ops.ed.undo_push, bpy.ops.ed.undo, bpy.ops.ed.redo:
            step()
            assert viewer.is_showing()
    os.environ["BROWSER"] = "echo"
    press(ops.open_report)
    press(bpy.ops.wm.call_menu, name="TOPBAR_MT_render")
    yield from screenshot("12-menu")
    press(bpy.ops.render.play_rendered_anim)  # The player ends with the X server.
    yield 6
    yield from screenshot("13-player")


def advance(steps=globals()[PART]()):  # noqa: B008
    try:
        return next(steps)
    except StopIteration:
        say("end")
        bpy.ops.wm.quit_blender()
    except Exception:
        traceback.print_exc()
        os._exit(1)


faulthandler.enable()
bpy.app.timers.register(advance, first_interval=2, persistent=True)
