"""`blender -b`, where the running Blender is the engine's worker."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from PIL import Image

DOCS = Path(__file__).parents[2] / "docs" / "addon.md"
# All that can be set in the file, as the add-on's own hash reads it.
WATCHED = """
scene.render.image_settings.file_format = "PNG"  # Blender fills in a blank colour space for good.
from bl_ext.user_default.inbetween.extension.digest import data_facts
def changes(before=list(data_facts())):
    assert not (scene.rigidbody_world and scene.rigidbody_world.point_cache.is_baked)
    now = list(data_facts())
    return [repr(pair) for pair in zip(before, now) if pair[0] != pair[1]][:9] + now[len(before):]
"""
AWKWARD = """
scene.timeline_markers.new("cut", frame=2).camera = scene.camera
scene.render.image_settings.color_depth = "16"
bpy.ops.mesh.primitive_cube_add(size=0.1, location=(0, 0, 2))
bpy.ops.rigidbody.object_add()
for frame in 1, 2, 3, 4:
    scene.frame_set(frame)
"""


def test_the_example_in_the_docs_renders_and_leaves_the_scene_as_it_was(profile):
    (example,) = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)
    settings, call, rest = example.partition("bpy.ops.inbetween.render()")
    handler = "bpy.app.handlers.render_write.append(lambda scene: answer(scene.frame_current))\n"
    before = profile.blend.read_bytes()
    *written, changes = profile.answers(
        f"{AWKWARD}{handler}{settings}{WATCHED}{call}{rest}answer(changes())"
    )
    assert (written, changes) == ([1, 2, 3, 4, 5, 6], [])
    assert profile.blend.read_bytes() == before

    frames = sorted(profile.folder.glob("preview/*.png"))
    assert [Image.open(frame).size for frame in frames] == [(36, 20)] * 6
    assert re.findall(r"Saved: '(.*)'", profile.done.stdout) == list(map(str, frames))
    assert re.search(
        r"^Fra:2 \| probe \| Remaining:[\d:]+ \| Progress: \d+%$", profile.done.stdout, re.M
    )
    report = json.loads((profile.folder / "preview/report.json").read_text())
    actions = {tile["frame"]: tile["action"] for tile in report["tiles"]}
    assert (report["settings"]["quality"], actions[3]) == ("draft", "rendered")
    assert set(actions.values()) != {"rendered"}


def test_a_failure_ends_the_script_and_leaves_the_scene_as_it_was(profile):
    done = profile.run(
        f"scene.camera = None\nscene.render.use_single_layer = True{WATCHED}"
        "try:\n    bpy.ops.inbetween.render()\nfinally:\n    answer(changes())"
    )
    assert done.returncode == 1
    assert "has no camera: add one" in done.stderr
    assert "answer:[]" in done.stdout


@pytest.mark.thorough
def test_the_hash_sees_what_a_script_may_change(profile):
    changes = [
        "pass",
        "scene.cycles.samples += 1",
        "scene['quality'] = [1, 2]",
        "max(bpy.data.meshes, key=lambda mesh: len(mesh.vertices)).vertices[40].co.x += 1",
        "scene.world.node_tree.nodes['Background'].inputs[1].default_value += 1",
        "bpy.data.actions[0].layers[0].strips[0].channelbags[0].fcurves[0].mute = True",
    ]
    script = "from bl_ext.user_default.inbetween.extension.digest import digest\n"
    script += "".join(f"{change}\nanswer(digest())\n" for change in changes)
    hashes = profile.answers(script)
    assert len(set(hashes)) == len(changes)
    assert profile.answers(script) == hashes


@pytest.mark.thorough
def test_flags_override_the_scene_for_a_while_even_if_the_render_fails(profile):
    (profile.folder / "out/0004.exr").mkdir(parents=True)  # in the way of a frame
    flags = ["-o", "out/####", "-F", "EXR", "-t", "1", "--quality", "draft", "--job", "job"]
    status, changes = profile.answers(
        f"{AWKWARD}scene.inbetween.mode, scene.inbetween.tile = 'BUDGET', 32{WATCHED}"
        f"answer(command.execute({flags} + ['--camera', scene.camera.name]))\nanswer(changes())"
    )
    assert (status, changes) == (1, [])
    assert "0004.exr" in profile.done.stderr
    assert (profile.folder / "out/0003.exr").is_file()
    settings = json.loads((profile.folder / "job/job.json").read_text())["settings"]
    assert (settings["quality"], settings["budget"], settings["tile"]) == ("draft", None, 32)


@pytest.mark.thorough
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_script_resumes_and_gives_the_commands_frames(profile, studio, how):
    script = "scene.render.filepath = '//ours/####'\nbpy.ops.inbetween.render()"
    arguments = {"cwd": profile.folder, "env": profile.env, "text": True}
    with subprocess.Popen(profile.command(script), stdout=subprocess.PIPE, **arguments) as process:
        next(line for line in process.stdout if line.startswith("Fra:5 | probe"))
        process.send_signal(how)
    assert process.returncode == -how
    profile.answers(script)
    assert "Fra:2 | probe" not in profile.done.stdout
    assert studio.psnr(studio.frames("ours"), studio.stock(profile.blend)) > 33


@pytest.mark.thorough
def test_a_script_can_estimate_test_and_repair(profile):
    (changes,) = profile.answers(
        f"scene.render.filepath, scene.inbetween.test_length = '//out/####', 4{WATCHED}"
        "ops = bpy.ops.inbetween\n"
        "ops.check(), ops.estimate(), ops.test_range(), ops.render(), ops.repair(frame=3)\n"
        "ops.export_report(filepath='//report.json')\n"
        "answer(changes())"
    )
    assert changes == []
    assert "Estimates for 6 frames" in profile.done.stdout
    assert "predicted to be the worst" in profile.done.stdout
    tiles = json.loads((profile.folder / "report.json").read_text())["tiles"]
    assert {tile["action"] for tile in tiles if tile["frame"] == 3} == {"rendered"}


@pytest.mark.thorough
def test_a_scene_that_was_never_saved_renders_with_its_scripts_handlers(profile):
    profile.answers(
        """
        bpy.ops.wm.read_homefile()
        scene, render = bpy.context.scene, bpy.context.scene.render
        render.engine, render.filepath, render.resolution_percentage = "CYCLES", "out/#", 2
        scene.frame_end, scene.cycles.samples = 4, 32
        def flash(scene, _):
            sky = scene.world.node_tree.nodes["Background"].inputs[1]
            sky.default_value = 20 if scene.frame_current == 3 else 1
        bpy.app.handlers.frame_change_pre.append(flash)
        bpy.ops.inbetween.render()
        """
    )
    corners = [Image.open(profile.folder / f"out/{n}.png").getpixel((0, 0))[0] for n in (2, 3, 4)]
    assert corners[1] > 2 * max(corners[0], corners[2])
