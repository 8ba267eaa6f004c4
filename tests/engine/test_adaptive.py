import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_addon.messages import Request
from engine import adaptive
from engine.blender import Worker
from engine.render import spread
from engine.settings import Settings


@given(st.floats(0.02, 0.12), st.floats(2, 3), st.sampled_from([24, 48, 96]))
def test_the_threshold_settles_on_the_planned_mean(right, steepness, wanted):
    trials, least = [], adaptive.fewest(wanted)
    for _ in range(12):
        noise = adaptive.threshold(wanted, trials[-8:])
        taken = least + (wanted - least) * (right / noise) ** steepness
        trials.append(adaptive.Trial(wanted, noise, taken, 100))
    assert trials[-1].taken == pytest.approx(wanted, rel=0.1)


@given(st.integers(16, 2**16), st.floats(0.01, 0.99))
def test_no_reduced_tile_passes_for_a_key(samples, budget):
    probe, *reduced, key = Settings(budget=budget).levels(samples)
    assert all(probe < probe + adaptive.worth(count - probe) < key for count in reduced)


def test_cycles_gives_every_pixel_the_sure_samples_and_noisy_ones_more(blender, shots):
    with Worker(blender) as worker:
        worker.open(Request(str(shots["slow"])))
        for wanted in 24, 48:
            lax, strict = (
                spread(worker, 1, wanted, 64, [adaptive.Trial(wanted, noise, wanted, 1)])[1]
                for noise in (0.1, 0.02)
            )
            # A wrong idea of the fewest would scale the counts off Cycles' steps of 16.
            assert set(np.unique(strict.round())) == set(range(adaptive.fewest(wanted), 65, 16))
            assert lax.mean() < strict.mean()
