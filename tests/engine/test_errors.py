"""Bad input gets one line that names the cause, before any rendering."""

import pytest

from engine.blender import explain_exit


def refused(studio, blend, *flags):
    done = studio.run(blend, *flags)
    assert done.returncode != 0
    assert not list(studio.folder.glob("out/*")) + list(studio.folder.glob("job/pixels/*"))
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--fast"], "--fast"),
        (["--budget", "0"], "--budget"),
        (["--budget", "nan"], "--budget"),
        (["--budget", "0.2", "--quality", "final"], "--quality"),
        (["-f", "5..2"], "5..2"),
        (["-P", "absent.py"], "absent.py"),
        (["--report", "report.txt"], "report.txt"),
        (["--blender", "4.5"], "4.5 is too old"),
        (["--blender", "/absent/blender"], "/absent/blender"),
        (["-S", "Finale"], "no scene 'Finale'"),
        (["-s", "5", "-e", "2"], "5 to 2"),
        (["-F", "GIFV"], "GIFV"),
        (["-e", "1000000"], "limit of 200,000"),
        (["--retake", "5-9"], "no frame 7"),
        (["-o", "/proc/frames/####"], "/proc/frames"),
    ],
)
def test_bad_flag(studio, shots, flags, cause):
    assert cause in refused(studio, shots["fixed"], *flags)


@pytest.mark.parametrize(
    "change, cause",
    [
        ("scene.camera = None", "no camera"),
        ("scene.render.engine = 'BLENDER_EEVEE'", "Cycles"),
        ("scene.render.resolution_x = scene.render.resolution_y = 65536", "300,000,000 pixels"),
        ("scene.render.save_output = False", "Output off"),
        ("1 / 0", "line 3: ZeroDivisionError"),
        (
            "scene.render.image_settings.media_type = 'VIDEO'\n"
            "scene.render.ffmpeg.codec, scene.render.resolution_x = 'H264', 71",
            "divisible by 2",
        ),
    ],
)
def test_bad_scene(studio, shots, change, cause):
    assert cause in refused(studio, shots["fixed"], "-P", studio.script(change))


def test_missing_file(studio):
    assert "absent.blend" in refused(studio, "absent.blend")


def test_truncated_file(studio, shots):
    (studio.folder / "cut.blend").write_bytes(shots["fixed"].read_bytes()[:2000])
    assert "cut.blend" in refused(studio, "cut.blend")


def test_old_executable(studio, shots):
    old = studio.folder / "blender"
    old.write_text("#!/bin/sh\necho Blender 3.4.1\n")
    old.chmod(0o755)
    assert "3.4.1 is too old" in refused(studio, shots["fixed"], "--blender", old)


def test_a_missing_system_library_is_named():
    said = "ImportError: libXi.so.6: cannot open shared object file: No such file or directory"
    assert "system library libXi.so.6" in str(explain_exit(said, 1))
