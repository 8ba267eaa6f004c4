"""Passes in a multilayer file."""

import numpy as np
import pytest

KINDS, WAYS = ("Diffuse", "Glossy", "Transmission"), ("Direct", "Indirect")
MOVE = "animate(ball, 'location', {1: (1.5, -1, 0.7), 8: (-0.5, -1.5, 0.7)})\n"
LIGHT = """
kinds, ways = ('diffuse', 'glossy', 'transmission'), ('direct', 'indirect', 'color')
multilayer('emit', 'environment', 'ambient_occlusion', *(f'{k}_{w}' for k in kinds for w in ways))
shader(ball)[1]['Transmission Weight'].default_value = 0.6
shader(box)[1]['Emission Strength'].default_value = 0.3
for owner, name in (light, 'Lamp'), (scene.world, 'Sky'), (box, 'Glow'):
    owner.lightgroup = layer.lightgroups.add(name=name).name
"""
BLUR = "camera.data.dof.use_dof, camera.data.dof.aperture_fstop = True, 0.5"
DATA = """
multilayer('z', 'position', 'normal', 'vector', 'uv', 'mist', 'object_index', 'material_index')
layer.use_pass_cryptomatte_object = layer.use_pass_cryptomatte_material = True
layer.cycles.denoising_store_passes = True
ball.pass_index, box.active_material.pass_index = 3, 5
# It changes where the colour does not, so the colour's kernels could not follow it.
aov = layer.aovs.add()
aov.name, aov.type = 'Clock', 'VALUE'
clock = node(shader(box)[0], 'ShaderNodeOutputAOV')
clock.aov_name = 'Clock'
animate(clock.inputs['Value'], 'default_value', {1: -1, 2: 1, 3: -1})
"""


def rms(gap):
    return np.sqrt(np.square(gap).mean())


def test_light_passes_add_up_and_match_stock(twins):
    twins.both(MOVE + LIGHT, "--quality", "draft", "--tile", 32)
    assert twins.interpolated
    twins.assert_same_outputs(least_db=30)
    for frame in 1, 2, 3, 4:
        ours, stock = ({}, {})
        for folder, parts in (twins.ours, ours), (twins.stock, stock):

            def plane(name, folder=folder, frame=frame):
                return twins.plane(folder, name, "RGB", frame)

            parts |= {(k, w): plane(f"{k} {w}") * plane(f"{k} Color") for k in KINDS for w in WAYS}
            parts |= {name: plane(name) for name in ("Emission", "Environment")}
            groups = {name: plane(f"Combined_{name}") for name in ("Lamp", "Sky", "Glow")}
            for family in (parts, groups) if folder == twins.ours else ():
                total = sum(family.values())
                np.testing.assert_allclose(total, plane("Combined"), rtol=2e-3, atol=1e-4)
            parts |= groups | {name: plane(name) for name in ("Diffuse Color", "Ambient Occlusion")}
        errors = {name: rms(ours[name].clip(0, 1) - stock[name].clip(0, 1)) for name in stock}
        assert max(errors.values()) < 0.04, errors


@pytest.mark.thorough
def test_one_light_pass_needs_no_other(twins):
    twins.both(MOVE + "multilayer('diffuse_direct', 'environment')\nrender.film_transparent = True")
    twins.assert_same_outputs()
    for name in "Diffuse Direct", "Environment":
        ours, stock = (twins.plane(folder, name, "RGB") for folder in (twins.ours, twins.stock))
        assert rms((ours - stock)[stock > 0]) < 0.2 * rms(stock[stock > 0])
        assert ours.max() < 3 * stock.max()


def test_data_passes_are_the_frames_own(twins):
    twins.both(MOVE + DATA + BLUR, "--quality", "draft")
    assert twins.interpolated
    twins.assert_same_outputs(least_db=30)  # with the Cryptomatte manifests

    def pair(name, letters):
        return [twins.plane(folder, name, letters) for folder in (twins.ours, twins.stock)]

    for name, letters in {"Depth": "Z", "Position": "XYZ", "Object Index": "X"}.items():
        np.testing.assert_array_equal(*pair(name, letters))
    averaged = {"Normal": "XYZ", "Vector": "XYZW", "UV": "UVA", "Mist": "Z", "Clock": "X"}
    for name, letters in averaged.items():
        ours, stock = pair(name, letters)
        # At a silhouette, one sample that hits gives a pixel a whole vector.
        assert np.quantile(np.abs(ours - stock), 0.98) < 0.1 * rms(stock), name
    mattes = [
        np.dstack(ranks)
        for ranks in zip(*(pair(f"CryptoObject0{n}", "rgba") for n in "01"), strict=True)
    ]
    names = np.unique(mattes[1][..., ::2])
    assert len(names) > 3
    assert set(np.unique(mattes[0][..., ::2])) <= set(names)
    for name in names[names != 0]:
        ours, stock = ((m[..., 1::2] * (m[..., ::2] == name)).sum(-1) for m in mattes)
        assert rms(ours - stock) < 0.012


@pytest.mark.thorough
def test_the_brightest_values_are_kept(twins):
    twins.both(
        "multilayer()\nscene.view_settings.exposure = -17\nsky['Strength'].default_value = 4e5",
        *("--method", "fixed", "--budget", 0.001),
    )
    ours, stock = (twins.plane(f, "Combined", "RGB")[:4] for f in (twins.ours, twins.stock))
    assert stock.max() > 1e5
    np.testing.assert_allclose(ours, stock, rtol=0.1)
