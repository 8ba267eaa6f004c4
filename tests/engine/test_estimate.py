import re
import subprocess
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from engine.estimate import MOST_WINDOWS, windows
from engine.job import Job
from engine.settings import Settings
from tests.conftest import COMMAND
from tests.engine.test_job import SHOT


def estimate(studio, blend, change, *flags):
    command = [COMMAND, "estimate", blend, "-P", studio.script(change), "-o", "out/#", *flags]
    done = subprocess.run(command, cwd=studio.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not (studio.folder / "out").exists()
    return done.stdout


@given(st.integers(1, 3000), st.integers(6, 1000))
def test_windows_are_rows_of_the_shots_frames_within_the_allowance(count, probes):
    frames = list(range(count))
    shot = replace(SHOT, frames=frames, cameras=["A"] * count)
    found = [chunk.frames for chunk in windows(Job(None, Settings(), shot, frames), probes)]
    assert 1 <= len(found) <= MOST_WINDOWS
    assert sum(map(len, found)) <= probes
    assert all(row == frames[row[0] : row[-1] + 1] for row in found)


def test_each_quality_gets_a_time_and_nothing_is_written(studio, shots):
    said = estimate(studio, shots["fixed"], "scene.cycles.samples = 1024", "-e", "8")
    assert re.findall(r"^(\w+) +\d+:\d\d", said, re.M) == ["stock", "draft", "balanced", "final"]
    assert re.search(r"Scratch disk: [\d.]+MB", said)


def test_a_shot_that_gains_nothing_says_why(studio, shots):
    said = estimate(studio, shots["fixed"], "scene.render.use_freestyle = True")
    assert said.endswith("This shot will gain nothing: the scene uses Freestyle.\n")
