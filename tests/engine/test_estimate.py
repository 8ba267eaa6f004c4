import re
import subprocess
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.estimate import MOST_WINDOWS, sample_chunks
from engine.job import Job
from engine.planner.forecast import Forecast
from engine.planner.stretch import stretched
from engine.settings import Settings
from tests.conftest import COMMAND
from tests.engine.test_job import SHOT


def estimate(studio, blend, change, *flags):
    command = [COMMAND, "estimate", blend, "-P", studio.script(change), "-o", "out/#", *flags]
    done = subprocess.run(command, cwd=studio.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not (studio.folder / "out").exists()
    return done.stdout


@given(st.integers(1, 3000), st.integers(0, 100))
def test_sample_chunks_are_distinct_and_within_the_allowance(count, wanted):
    frames = list(range(count))
    shot = replace(SHOT, frames=frames, cameras=["A"] * count)
    found = sample_chunks(Job(None, Settings(), shot, frames), wanted)
    assert 1 <= len({c.frames[0] for c in found}) == len(found) <= min(wanted or 1, MOST_WINDOWS)


@given(st.floats(0, 2), st.integers(5, 25))
def test_a_stretched_forecast_continues_a_power_law(power, length):
    def forecast(count):
        apart = np.abs(np.subtract.outer(range(count), range(count)))
        mismatch = (apart**power * (apart > 0))[:, None] * np.array([[1e-4], [1e-2]])
        cells = np.ones((count, 2))
        return Forecast(cells, mismatch, np.zeros(mismatch.shape, int), cells[0], cells)

    for actual, expected in zip(stretched(forecast(5), length), forecast(length), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-9)


def test_each_quality_gets_a_time_and_nothing_is_written(studio, shots):
    said = estimate(studio, shots["fixed"], "scene.cycles.samples = 1024", "-e", "8")
    assert re.findall(r"^(\w+) +\d+:\d\d", said, re.M) == ["stock", "draft", "balanced", "final"]
    assert re.search(r"Scratch disk: [\d.]+MB", said)


def test_a_shot_that_gains_nothing_says_why(studio, shots):
    said = estimate(studio, shots["fixed"], "scene.render.use_freestyle = True")
    assert said.endswith("This shot will gain nothing: the scene uses Freestyle.\n")
