import json
import signal
import subprocess
from pathlib import Path

import pytest


def stop_at(studio, blend, flags, stage, frame, how):
    """Stop the command as it reaches a step. Return its status, and its Blender's process."""
    command = studio.command(blend, *flags, "--progress", "json")
    with subprocess.Popen(command, cwd=studio.folder, stdout=subprocess.PIPE) as process:
        for step in map(json.loads, process.stdout):
            if (step.get("stage"), step.get("frame")) == (stage, frame):
                child = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
                process.send_signal(how)
                return process.wait(), Path("/proc", child.split()[0])
    pytest.fail(f"the run never reached {stage} {frame}")


def dates(studio):
    return {path: path.stat().st_mtime_ns for path in studio.folder.glob("job/records/[a-z]*")}


def test_ctrl_c_stops_both_processes_and_the_same_command_resumes(studio, shots):
    flags = "--method", "fixed", "--budget", 0.001  # a plan that no timing can change
    status, blender = stop_at(studio, shots["slow"], flags, "tiles", 6, signal.SIGINT)
    assert status == 130
    assert not blender.exists()
    kept = dates(studio)
    assert {"probe.6.json", "plan.6.json", "tiles.1.json"} <= {path.name for path in kept}

    studio.render(shots["slow"], *flags)
    assert kept.items() <= dates(studio).items()
    studio.render(shots["slow"], *flags, "-o", "unbroken/####")
    assert (studio.frames() == studio.frames("unbroken")).all()


def test_a_damaged_fill_never_becomes_a_frame(studio, shots):
    flags = "--budget", 0.001
    stop_at(studio, shots["slow"], flags, "finish", 1, signal.SIGINT)
    damaged = studio.folder / "job/pixels/fill.6.exr"
    damaged.write_bytes(damaged.read_bytes()[:-500])
    done = studio.run(shots["slow"], *flags)
    assert done.returncode == 1
    assert str(damaged) in done.stderr.splitlines()[-1]
    assert len(studio.frames()) == 5
    damaged.unlink()
    studio.render(shots["slow"], *flags)
    assert studio.psnr(*studio.frames()[-2:]) > 20


def test_a_changed_script_reuses_nothing(studio, shots):
    script = Path(studio.script(""))
    stop_at(studio, shots["slow"], ["-P", script], "plan", 1, signal.SIGTERM)
    stale = dates(studio)
    script.write_text("import bpy\nbpy.context.scene.cycles.film_exposure = 0")
    studio.render(shots["slow"], "-P", script)
    assert stale
    assert not stale.items() & dates(studio).items()
    assert studio.frames()[..., :3].max() < 0.02
