import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.tiles import Grid, window

grids = st.builds(Grid, st.integers(1, 150), st.integers(1, 150), st.integers(16, 70))


@given(grids, st.integers(0, 999))
def test_merged_rectangles_cover_just_the_chosen_tiles(grid, seed):
    values = np.random.default_rng(seed).integers(0, 3, len(grid.rectangles()))
    wanted, covered = np.zeros((2, grid.height, grid.width), np.float32)
    for rectangle, value in zip(grid.rectangles(), values, strict=True):
        wanted[window(rectangle)] = value
    for rectangle, value in grid.merged(values):
        covered[window(rectangle)] += value
    assert (covered == wanted).all()
    np.testing.assert_allclose(grid.sums(wanted), values * grid.areas() * wanted.size)


def test_merging_takes_the_way_with_fewer_rectangles():
    assert Grid(100, 70, 32).merged(np.full(12, 5)) == [((0, 0, 100, 70), 5)]
    assert len(Grid(32, 48, 16).merged([1, 1, 1, 0, 1, 0])) == 2
    assert len(Grid(48, 48, 16).merged([1, 1, 1, 1, 1, 0, 1, 1, 0])) == 2


@given(st.lists(st.tuples(*[st.floats(-300, 300)] * 2, *[st.floats(0, 200)] * 2), max_size=4))
def test_boxes_touch_the_tiles_that_they_overlap(shapes):
    grid, boxes = Grid(100, 70, 16), [[x, y, x + w, y + h] for x, y, w, h in np.round(shapes, 2)]
    expected = [
        any(a - 4 < x + 16 and c + 4 >= x and b - 4 < y + 16 and d + 4 >= y for a, b, c, d in boxes)
        for x, y, _, _ in grid.rectangles()
    ]
    assert grid.touched(boxes, 4).tolist() == expected
