import json
import signal
import subprocess
import time
from pathlib import Path

import psutil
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


@pytest.mark.thorough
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


def test_a_changed_script_reuses_nothing(studio, shots):
    script = Path(studio.script(""))
    stop_at(studio, shots["slow"], ["-P", script], "plan", 1, signal.SIGTERM)
    stale = dates(studio)
    script.write_text("import bpy\nbpy.context.scene.cycles.film_exposure = 0")
    studio.render(shots["slow"], "-P", script)
    assert stale
    assert not stale.items() & dates(studio).items()
    assert studio.frames()[..., :3].max() < 0.02


def test_a_stop_ends_a_wrapped_blender_and_leaves_no_partial_output(studio, shots, blender):
    wrapper = studio.folder / "blender"
    wrapper.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo Blender 5.3 && exit\n'
        f'shift 4\n{" ".join(blender)} "$@"\nexit\n'
    )
    wrapper.chmod(0o755)
    endless = studio.script("scene.cycles.samples, scene.cycles.use_adaptive_sampling = 2**20, 0")
    command = studio.command(shots["slow"], "--blender", wrapper, "--budget", 1, "-P", endless)
    with subprocess.Popen(command, cwd=studio.folder) as process:
        while not (studio.folder / "job/.outputs").exists():
            assert process.poll() is None
            time.sleep(0.05)
        started = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
    _, left = psutil.wait_procs(started, timeout=3)
    assert len(started) >= 2
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)
    assert not list(studio.folder.glob("out/*"))
