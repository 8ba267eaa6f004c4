import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from blender_addon.passes import COLOUR_OF, LIGHT, riders
from engine import light


def render(rng, names):
    """Passes as Cycles gives them, with no diffuse surface in a corner."""
    passes = {name: rng.random((6, 6, 3), np.float32) + 0.2 for name in riders(LIGHT, False)}
    passes["Diffuse Color"][:3, :3] = 0
    total = sum(passes[name] * passes.get(COLOUR_OF.get(name), 1) for name in LIGHT)
    passes["Combined"] = np.dstack([total, np.ones((6, 6), np.float32)])
    return {name: passes[name] for name in (*names, "Combined")}


@given(st.integers(0, 99), st.sets(st.sampled_from(LIGHT), min_size=1))
def test_parts_come_back_as_the_passes(seed, wanted):
    names = riders(list(wanted), transparent=False)
    passes = render(np.random.default_rng(seed), names)
    parts = light.as_parts(passes, names)
    back = light.from_parts(parts, parts, names)
    for name in names:
        colour = passes.get(COLOUR_OF.get(name), 1)
        np.testing.assert_allclose(back[name] * colour, passes[name] * colour, rtol=2e-3)


@given(st.integers(0, 99))
def test_passes_add_up_to_the_filled_colour_whatever_the_fill_made_of_them(seed):
    rng, names = np.random.default_rng(seed), riders(LIGHT, transparent=False)
    own = light.as_parts(render(rng, names), names)
    filled = {name: pixels * rng.random(pixels.shape, np.float32) for name, pixels in own.items()}
    back = light.from_parts(filled, own, names)
    total = sum(back[name] * back.get(COLOUR_OF.get(name), 1) for name in LIGHT)
    np.testing.assert_allclose(total, filled["Combined"][..., :3], rtol=1e-4)
