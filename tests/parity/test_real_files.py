"""Other people's files, as they saved them but small."""

import pytest

SMALL = """
bpy.ops.wm.open_mainfile(filepath={path!r}, use_scripts=False)
scene = bpy.context.scene
render = scene.render
render.engine, scene.cycles.device, render.compositor_device = 'CYCLES', 'CPU', 'CPU'
render.resolution_percentage = round(100 * 72 / max(render.resolution_x, render.resolution_y))
render.filepath, render.use_persistent_data, scene.cycles.samples = '//out/####', True, 128
if render.is_movie_format:
    render.image_settings.media_type = 'IMAGE'
    render.image_settings.file_format = 'PNG'
for tree in bpy.data.node_groups:
    for node in tree.nodes:
        if node.type == 'OUTPUT_FILE':
            node.directory = f'//side/{{node.name}}/'
scene.frame_end, scene.frame_start = {first} + 3, {first}
"""
FIRST_FRAMES = {"pottery": 50, "bridges": 399, "subway": 60, "flower": 100, "rubik": 1, "hair": 1}


@pytest.mark.thorough
@pytest.mark.parametrize("name", FIRST_FRAMES)
def test_real_file(twins, scenes, name):
    twins.build("", SMALL.format(path=str(scenes / f"{name}.blend"), first=FIRST_FRAMES[name]))
    twins.render_stock()
    report = twins.render()
    frame, block = twins.added_errors()
    assert twins.files(twins.ours) == twins.files(twins.stock)
    assert not report["fallbacks"]
    assert frame >= 38
    assert block >= 26


@pytest.mark.thorough
def test_real_view_layers(twins, scenes):
    twins.build("", SMALL.format(path=str(scenes / "view_layers.blend"), first=1))
    twins.render_stock()
    twins.render()
    assert len(twins.interpolated) == 3
    twins.assert_same_outputs(least_db=30)
