"""What the user asks to have rendered in full is."""

import numpy as np
import pytest


def keys(report, frame):
    """The corners of a frame's key tiles."""
    tiles = (tile for tile in report["tiles"] if tile["frame"] == frame)
    return {(tile["x"], tile["y"]) for tile in tiles if tile["action"] == "rendered"}


HERO = """
render.resolution_x, render.resolution_y = 96, 64
hero = bpy.data.collections.new('Hero')
scene.collection.children.link(hero)
star = add('uv_sphere', (0, 0, 0), 0.3, Emission_Color=(0, 1, 0, 1), Emission_Strength=1)
{change}
animate(mover, 'location', {{1: (-2, -1, 1.5), 4: (2, -1, 1.5)}})
"""
MOVERS = {
    "hidden in the viewport": "hero.objects.link(star)\nmover = star\nstar.hide_viewport = True",
    "instanced": """
source, mover = bpy.data.collections.new('Source'), bpy.data.objects.new('Instance', None)
scene.collection.objects.unlink(star)
source.objects.link(star)
mover.instance_type, mover.instance_collection = 'COLLECTION', source
hero.objects.link(mover)
render.use_motion_blur, render.motion_blur_shutter = True, 1
scene.view_settings.view_transform = 'Standard'
render.use_border, render.use_crop_to_border, render.border_min_x = True, True, 0.1
""",
}


@pytest.mark.parametrize(
    "name", ["hidden in the viewport", pytest.param("instanced", marks=pytest.mark.thorough)]
)
def test_a_collection_and_a_frame_are_in_key_tiles(twins, name):
    twins.build(HERO.format(change=MOVERS[name]))
    flags = "--full-collection", "Hero", "--full-frames", "2,900", "--tile", 16
    report = twins.render(*flags, "--budget", 0.05)
    every = {(tile["x"], tile["y"]) for tile in report["tiles"]}
    assert keys(report, 2) == every
    for frame in 1, 3, 4:
        red, green, blue = np.moveaxis(twins.frames(twins.ours)[frame - 1, ..., :3], -1, 0)
        rows, columns = np.nonzero(green > np.maximum(red, blue) + 0.1)
        seen = set(zip(columns // 16 * 16, rows // 16 * 16, strict=True))
        assert set() < seen <= keys(report, frame) < every


def test_an_unknown_collection_is_named(twins):
    twins.build("")
    assert "has no collection 'Hero'" in twins.run("--full-collection", "Hero").stderr


@pytest.mark.thorough
def test_a_repair_renders_a_frame_in_full_and_refills_its_chunk_alone(twins):
    twins.build("""
scene.frame_end, render.use_overwrite = 8, False
scene.timeline_markers.new('a', frame=1).camera = camera
scene.timeline_markers.new('b', frame=6).camera = new_camera((3, -7, 2.5), (1.33, 0, 0.4))
""")
    assert not keys(twins.render("--budget", 0.05), 3)
    before, stock = twins.frames(twins.ours), twins.frames(twins.render_stock())
    report = twins.render("--budget", 0.05, "--repair", 3)
    after = twins.frames(twins.ours)
    assert keys(report, 3)
    assert np.abs(after[2] - stock[2]).max() < 1.5 / 255
    assert all(
        np.square(after - stock)[i].mean() < np.square(before - stock)[i].mean() for i in (1, 3)
    )
    assert (after[5:] == before[5:]).all()
    report = twins.render("--repair", 5)
    assert report["settings"]["budget"] == 0.05
    assert keys(report, 3)
    assert keys(report, 5)
    assert "--repair: the job has no frame 9" in twins.run("--repair", 9).stderr
