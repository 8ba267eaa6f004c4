"""Handlers and drivers run when, and as often as, they would in Blender."""

import os

import numpy as np
import pytest

LOGGER = """
import bpy, os
def log(event):
    def handler(scene, _=None):
        there = os.path.exists(scene.render.frame_path(frame=scene.frame_current))
        with open('../events', 'a') as file:
            print(event, *([] if event in ('init', 'complete') else [scene.frame_current, there]),
                  scene.render.engine, file=file)
        scene.render.stamp_note_text = event
    getattr(bpy.app.handlers, f'render_{event}').append(handler)
for event in 'init', 'pre', 'post', 'write', 'complete':
    log(event)
"""
MOVER = """
import bpy
def move(scene):
    if scene.frame_current >= 2:
        scene.objects['Sphere'].location.z = 0.5 * scene.frame_current
bpy.app.handlers.render_pre.append(move)
"""
# `hash` is beyond the simple expressions that run without Python.
DRIVER = "ball.driver_add('location', 2).driver.expression = 'hash(2)'\nscene.frame_end = 1"


def script(twins, text):
    path = twins.folder / "handlers.py"
    path.write_text(text)
    return path


def test_render_handlers_fire_once_a_frame(twins):
    twins.build("")
    twins.render_stock(LOGGER)
    events = twins.folder / "events"
    stock = events.read_text()
    events.unlink()
    report = twins.render("-P", script(twins, LOGGER))
    assert len(stock.splitlines()) == 14
    assert events.read_text() == stock
    assert not report["fallbacks"]


@pytest.mark.thorough
def test_a_handler_that_changes_the_scene_is_seen_in_the_frames(twins):
    twins.build("")
    twins.render_stock(MOVER)
    (fallback,) = twins.render("-P", script(twins, MOVER))["fallbacks"]
    assert fallback["frames"] == [2, 3, 4]
    assert "handler" in fallback["reason"]
    twins.assert_same_outputs()


@pytest.mark.thorough
@pytest.mark.parametrize("allowed", [None, "flag", "preference"])
def test_drivers_run_only_where_allowed(twins, allowed):
    twins.env = os.environ | {"BLENDER_USER_RESOURCES": str(twins.folder / "user")}
    (twins.folder / "user").mkdir()
    allow = "bpy.context.preferences.filepaths.use_scripts_auto_execute = True\n"
    twins.build(DRIVER + f"\n{allow}bpy.ops.wm.save_userpref()" * (allowed == "preference"))
    trusted, blocked = (twins.frames(twins.render_stock("", str(t), t)) for t in (True, False))
    twins.render(*["-y"] * (allowed == "flag"))
    gaps = [np.abs(twins.frames(twins.ours) - frames).mean() for frames in (trusted, blocked)]
    assert (gaps[0] < gaps[1]) == bool(allowed)
    assert ("Blocked without -y" in twins.said) != bool(allowed)
