import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import avg_pool2d

from engine.fill import filler
from engine.fill.frame import Frame, Setting
from engine.fill.tracks import follow, pixel_grid
from engine.networks.colour import decode, encode
from engine.networks.weights import INTERPOLATOR, INTERVAL, load_interpolator

SETTING = Setting(key_samples=256, same_seed=False, denoised=True, features_only=False)


def panning(height, width, setting=SETTING, gains=(1, 1, 1, 1, 1), keys=(0, 4)):
    """A texture that moves a pixel to the right on each frame; its frames, and the true ones."""
    rng = torch.Generator().manual_seed(3)
    texture = avg_pool2d(torch.rand(3, height + 2, width + 7, generator=rng), 3, 1).permute(1, 2, 0)
    ones, frames, truths = torch.ones(height, width, 1), [], []
    for index, gain in enumerate(gains):
        albedo = texture[:, 5 - index : 5 - index + width]
        truth = torch.cat([albedo * gain, ones], 2)
        grain = torch.cat([gain * torch.randn(height, width, 3, generator=rng), 0 * ones], 2)
        key = index in keys
        passes = {
            "Combined": (truth + grain * (0.01 if key else 0.1)).clamp(min=0),
            "Denoised": truth + grain * (0 if key else 0.02),
            "Denoised Probe": truth + grain * 0.02,
            "Denoising Albedo": albedo,
            "Denoising Normal": ones * torch.tensor([0, 0, 1.0]),
            "Depth": ones,
            "Vector": ones * torch.tensor([-1.0, 0, -1, 0]),
            "Samples": ones * (256 if key else 8),
        }
        frames.append(Frame.from_passes(passes, setting))
        truths.append(truth)
    return frames, truths


def filled(frames, index, setting=SETTING):
    return filler.to_linear(filler.fill(load_interpolator(), frames, index, setting), 1)


@given(st.floats(-1, 6e4))
def test_extended_srgb_has_an_inverse(value):
    assert decode(encode(torch.tensor(value))).item() == pytest.approx(value, rel=1e-4, abs=1e-6)


def test_extended_srgb_is_smooth_at_one():
    linear = torch.tensor([0.9999, 1.0001, 0.18], dtype=torch.float64, requires_grad=True)
    encode(linear).sum().backward()
    assert encode(linear).tolist() == pytest.approx([1, 1, 0.46136], abs=1e-4)
    assert linear.grad[0].item() == pytest.approx(linear.grad[1].item(), rel=1e-3)


def test_a_track_is_not_carried_off_by_what_passes_in_front():
    motions = torch.zeros(4, 2, 2, 1, 9)
    motions[1, :, 0, 0, 4] = torch.tensor([-3.0, 3.0])
    *_, last = follow(list(motions), 0, 1, pixel_grid(motions))
    assert last.points[0, 0].tolist() == list(range(9))
    assert last.worst_miss[0, 0].tolist() == [0, 0, 0, 0, 3, 0, 0, 0, 0]


def test_the_fill_beats_the_denoised_probe():
    frames, truths = panning(48, 64)
    own = filler.to_linear(frames[2].colour, 1)
    assert (filled(frames, 2) - truths[2]).square().mean() < (own - truths[2]).square().mean() / 3


def test_a_flash_between_keyframes_survives():
    frames, truths = panning(48, 64, gains=(1, 1, 4, 1, 1))
    assert filled(frames, 2).mean().item() == pytest.approx(truths[2].mean().item(), rel=0.03)


def test_features_only_sees_no_probe_colour():
    setting = Setting(256, same_seed=False, denoised=True, features_only=True)
    plain, flashing = (panning(20, 30, setting, (1, 1, gain, 1, 1))[0] for gain in (1, 4))
    assert (filled(plain, 2, setting) == filled(flashing, 2, setting)).all()


@pytest.mark.parametrize("size", [(1, 1), (3, 17), (33, 2)])
@pytest.mark.parametrize("gain", [0, 5e4])
def test_any_size_and_brightness_stays_finite_and_opaque(size, gain):
    result = filled(panning(*size, gains=[gain] * 5)[0], 1)
    assert result.shape == (*size, 4)
    assert result.isfinite().all()
    assert (result[..., 3] == 1).all()


def test_strips_leave_no_seam(monkeypatch):
    frames, _ = panning(130, 24)
    whole = filled(frames, 2)
    monkeypatch.setattr(filler, "STRIP", 48)
    torch.testing.assert_close(filled(frames, 2), whole, rtol=0, atol=1e-3)


def test_midpoints_come_after_both_their_ends():
    assert list(filler.midpoints(panning(2, 2)[0])) == [0, 4, 2, 1, 3]


def test_weights_stay_small():
    assert INTERPOLATOR.stat().st_size + INTERVAL.stat().st_size < 10e6
