"""Installing the extension, and finding an engine."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.conftest import COMMAND

# Saved by Blender 5.2. Never write it again: a new format gets a sample of its own.
SAMPLE = Path(__file__).parents[1] / "samples/settings-1.blend"
IN_SAMPLE = {
    "format_version": 1,
    "mode": "BUDGET",
    "quality": "FINAL",
    "budget": 0.375,
    "full_frames": "1, 24, 50-60",
    "full_collection": "Hero",
    "test_length": 5,
    "tile": 32,
    "device": "CPU",
    "time_each_tile": True,
}


def test_the_zip_is_valid_and_disabling_it_leaves_nothing(profile, archive):
    status, loaded, enabled, left = profile.answers(
        f"""
        import addon_utils
        from bl_pkg.cli import blender_ext
        def registered():
            types = bpy.types
            names = [name for name in dir(types) if "inbetween" in name.lower()]
            owners = types.Scene, types.WindowManager
            names += [each.__name__ for each in owners if "inbetween" in each.bl_rna.properties]
            menu = [each.__module__ for each in types.TOPBAR_MT_render._dyn_ui_initialize()]
            return names + dir(bpy.ops.inbetween) + [name for name in menu if "inbetween" in name]
        answer(blender_ext.main(["validate", {str(archive)!r}]))
        answer([name for name in sys.modules if name == "torch" or "inbetween.worker" in name])
        answer(registered())
        addon_utils.disable(places.PACKAGE)
        answer(registered())
        """
    )
    assert (status, loaded, left) == (0, [], [])
    assert {"INBETWEEN_PT_render", "Scene", "WindowManager", "render"} <= set(enabled)


def test_what_cannot_start_is_refused_in_an_artists_words(profile):
    other = profile.folder / "other"
    other.write_text("#!/bin/sh\necho 99.0\n")
    other.chmod(0o755)
    said = profile.answers(
        f"""
        import os
        render, engine = bpy.ops.inbetween.render, os.environ.pop("INBETWEEN_ENGINE")
        answer(refusal(render))
        answer(refusal(bpy.ops.inbetween.set_up))
        places.preferences().engine = {str(other)!r}
        answer(refusal(render))
        os.environ["INBETWEEN_ENGINE"] = "/absent"
        answer(refusal(render))
        os.environ["INBETWEEN_ENGINE"] = engine
        answer(refusal(bpy.ops.inbetween.export_report, filepath="report.csv"))
        scene.inbetween.full_frames = "1, two"
        answer(refusal(render))
        scene.inbetween.format_version = 2
        answer(refusal(render))
        scene.render.engine = "BLENDER_EEVEE"
        answer(refusal(render))
        """
    )
    causes = "Set Up Engine", "online access", "version 99.0", "INBETWEEN_ENGINE is /absent"
    causes += "no render", "Always in Full: 'two'", "newer Inbetween", "needs Cycles"
    for text, cause in zip(said, causes, strict=True):
        assert cause in text


def test_settings_become_flags_and_the_kept_sample_opens_whole(profile):
    untouched, version, flags, test, kept = profile.answers(
        f"""
        answer(scene.inbetween.format_version)
        settings = scene.inbetween
        settings.mode, settings.budget, settings.full_frames = "BUDGET", 0.3, "-2, 4 - 6 9"
        settings.full_collection = bpy.data.collections.new("-y 'hero'")
        scene.frame_current, settings.test_length = 5, 4
        bpy.ops.wm.save_mainfile()
        bpy.ops.wm.revert_mainfile()
        scene = bpy.context.scene
        answer(scene.inbetween.format_version)
        answer(jobs.flags(scene, "render", Path()))
        answer(jobs.flags(scene, "test-range", Path()))
        bpy.ops.wm.open_mainfile(filepath={str(SAMPLE)!r})
        values = (getattr(bpy.context.scene.inbetween, name) for name in {list(IN_SAMPLE)})
        answer([getattr(value, "name", value) for value in values])
        """
    )
    assert (untouched, version) == (0, 1)
    assert {"--budget=0.3", "--full-frames=-2,4..6,9", "--full-collection=-y 'hero'"} <= set(flags)
    assert {"--frame-start=3", "--frame-end=6"} <= set(test)
    assert dict(zip(IN_SAMPLE, kept, strict=True)) == IN_SAMPLE


def test_the_file_browser_keeps_an_exports_ending_in_step(profile):
    # No browser opens without a window, so a script's call stands in for it.
    said = profile.answers(
        """
        from bl_ext.user_default.inbetween.extension import exports
        def browse(operator, context):
            operator.check(context)
            answer(operator.filepath)
        exports.INBETWEEN_OT_export_report.act = exports.INBETWEEN_OT_export_farm.act = browse
        bpy.ops.inbetween.export_report(filepath="//shot.v2.html", file_format="CSV")
        bpy.ops.inbetween.export_report(filepath="//reports/")
        bpy.ops.inbetween.export_farm(filepath="job")
        bpy.ops.inbetween.export_farm(filepath="job.yaml", scheduler="FLAMENCO")
        """
    )
    assert said == ["//shot.v2.csv", "//reports/", "job.yaml", "job.js"]
    assert "Warning" not in profile.done.stderr


@pytest.mark.parametrize("trusted", [False, True])
def test_a_snapshot_runs_scripts_only_if_the_session_does(profile, trusted):
    (flags,) = profile.answers(
        f"""
        bpy.data.texts.new("rig.py").use_module = True
        bpy.ops.wm.save_mainfile()
        bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath, use_scripts={trusted})
        answer(jobs.snapshot.session_flags(bpy.context.scene))
        """
    )
    assert ("--enable-autoexec" in flags) == trusted


def test_doctor_names_what_is_in_use(blender):
    said = subprocess.run([COMMAND, "doctor", "--device=cpu"], capture_output=True, text=True)
    assert said.returncode == 0, said.stderr
    found = {line[:10].strip(): line[10:] for line in said.stdout.splitlines()}
    assert found["Blender"].startswith("5.")
    assert "OpenImageDenoise" in found["Denoiser"]
    assert (found["Device"][:3], found["Kernels"]) == ("cpu", "numba")


@pytest.mark.thorough
def test_doctor_says_what_to_do_without_a_blender():
    env = os.environ | {"INBETWEEN_BLENDER": "/absent"}
    said = subprocess.run([COMMAND, "doctor", "--progress=json"], capture_output=True, env=env)
    finding = json.loads(said.stdout)["findings"]["Blender"]
    assert said.returncode == 1
    assert "/absent" in finding["found"]
    assert "Install Blender 5.2" in finding["advice"]
