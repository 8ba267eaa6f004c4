"""What the panel does: a job of its own, from a snapshot."""

import json
from pathlib import Path

import pytest
from PIL import Image

STARTED = """
scene.render.filepath = "//{blend_name}/####"
scene.render.resolution_percentage = 50
bpy.ops.inbetween.render(detach=True)
"""


@pytest.mark.thorough
def test_a_render_has_unsaved_changes_outlives_blender_and_resumes(profile):
    before = profile.blend.read_bytes()
    (refused,) = profile.answers(f"{STARTED}answer(refusal(bpy.ops.inbetween.render, detach=True))")
    assert "running already" in refused
    states, facts, log = profile.answers(
        """
        task = wait(jobs.task(scene), lambda task: task.facts.get("frame") == 4)
        states = [task.state]
        bpy.ops.inbetween.cancel()
        states.append(wait(task).state)
        bpy.ops.inbetween.resume(detach=True)
        answer([*states, wait(task).state])
        answer(task.facts)
        answer(task.log.read_text())
        """
    )
    assert states == ["RUNNING", "STOPPED", "DONE"], log
    assert '"probe", "frame": 2' not in log
    assert (facts["frames_ready"], facts["frames"]) == (6, 6)
    frames = sorted(profile.folder.glob("shot/*"))
    assert [Image.open(frame).size for frame in frames] == [(36, 20)] * 6
    (preview,) = profile.folder.glob("profile/**/previews/6.json")
    assert json.loads(preview.read_text())["file"] == str(frames[-1])
    assert profile.blend.read_bytes() == before


@pytest.mark.thorough
def test_a_job_follows_save_as_and_is_repaired_from_its_snapshot(profile):
    profile.answers(
        f"{STARTED}wait(jobs.task(scene))\n"
        "bpy.ops.inbetween.export_report(filepath='//before.json')\n"
        "bpy.ops.wm.save_as_mainfile(filepath=str(Path('second.blend').absolute()))\n"
        "jobs.link_renamed()\n"
        "bpy.ops.inbetween.estimate(detach=True)\n"
        "wait(jobs.task(scene, 'estimate'))"
    )
    tiles = json.loads((profile.folder / "before.json").read_text())["tiles"]
    frame = next(tile["frame"] for tile in tiles if tile["action"] != "rendered")
    profile.blend = profile.folder / "second.blend"
    (state,) = profile.answers(
        f"""
        scene.render.resolution_percentage = 25
        bpy.ops.inbetween.repair(frame={frame}, detach=True)
        answer(wait(jobs.task(scene)).state)
        bpy.ops.inbetween.export_report(filepath="//after.json")
        bpy.ops.inbetween.clear()
        """
    )
    tiles = json.loads((profile.folder / "after.json").read_text())["tiles"]
    assert state == "DONE"
    assert {tile["action"] for tile in tiles if tile["frame"] == frame} == {"rendered"}
    assert Image.open(profile.folder / f"shot/{frame:04}.png").size == (36, 20)
    assert not list(profile.folder.glob("profile/**/snapshot"))


@pytest.mark.thorough
def test_an_estimate_and_a_test_range_leave_the_outputs_alone(profile):
    estimate, test, previews = profile.answers(
        """
        scene.render.filepath = "//out/"
        scene.render.image_settings.media_type = "VIDEO"
        tree = scene.compositing_node_group = bpy.data.node_groups.new("", "CompositorNodeTree")
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        kinds = "CompositorNodeRLayers", "CompositorNodeOutputFile", "NodeGroupOutput"
        layers, writer, result = map(tree.nodes.new, kinds)
        writer.directory, scene.render.compositor_device = "//out/", "CPU"
        writer.file_output_items.new("RGBA", "copy")
        for node in writer, result:
            tree.links.new(layers.outputs[0], node.inputs[0])
        bpy.ops.inbetween.estimate(detach=True)
        answer(wait(jobs.task(scene, "estimate")).facts["estimate"])
        bpy.ops.inbetween.test_range(detach=True)
        task = wait(jobs.task(scene, "test-range"))
        answer(task.facts)
        answer(str(task.folder / "test/previews"))
        """
    )
    assert list(estimate["seconds"]) == ["stock", "draft", "balanced", "final"]
    assert not list(profile.folder.glob("out/*"))
    assert Image.open(test["ours"]).size == Image.open(test["full"]).size == (72, 40)
    assert Path(test["ours"]).read_bytes() != Path(test["full"]).read_bytes()
    assert len(list(Path(test["ours"]).parent.glob("output1/*"))) == 6
    (tiles,) = json.loads(Path(previews, f"{test['worst']}.json").read_text())["tiles"].values()
    assert any(tile["predicted_error_db"] for tile in tiles)


@pytest.mark.thorough
def test_what_a_snapshot_would_get_wrong_is_refused(profile):
    by_hand, untitled = profile.answers(
        """
        def wiggle(*_):
            pass
        bpy.app.handlers.frame_change_pre.append(wiggle)
        answer(refusal(bpy.ops.inbetween.render, detach=True))
        bpy.ops.wm.read_homefile()
        scene = bpy.context.scene
        scene.render.engine, scene.render.filepath = "CYCLES", "//out/"
        scene.render.resolution_percentage, scene.frame_end = 1, 1
        bpy.ops.inbetween.render(detach=True)
        answer(wait(jobs.task(scene)).error)
        """
    )
    assert "wiggle() is from a script" in by_hand
    assert untitled.startswith("Save the file first")


@pytest.mark.thorough
def test_a_video_has_previews_and_a_failure_has_its_cause(profile):
    state, files, error = profile.answers(
        """
        scene.render.filepath = "//film"
        scene.render.image_settings.media_type = "VIDEO"
        bpy.ops.inbetween.render(detach=True)
        task = wait(jobs.task(scene))
        answer(task.state)
        previews = (task.folder / "previews").glob("*.json")
        answer([json.loads(path.read_text())["file"] for path in previews])
        bpy.ops.inbetween.repair(frame=2, detach=True)
        answer(wait(task).error)
        """
    )
    assert state == "DONE"
    assert [Image.open(file).size for file in files] == [(72, 40)] * 6
    assert "part of a video" in error


@pytest.mark.thorough
def test_a_farms_job_has_the_scenes_settings(profile):
    profile.answers(
        """
        scene.inbetween.quality = "DRAFT"
        bpy.ops.inbetween.export_farm(filepath="//job.yaml", chunk=3)
        bpy.ops.inbetween.export_farm(filepath="//job.js", scheduler="FLAMENCO")
        """
    )
    steps = json.loads((profile.folder / "job.yaml").read_text())["steps"]
    assert [step["name"] for step in steps] == ["scout", "key", "chunk", "finish"]
    assert "compileJob" in (profile.folder / "job.js").read_text()
    header = json.loads((profile.folder / "job.js.job/job.json").read_text())
    assert header["settings"]["quality"] == "draft"
