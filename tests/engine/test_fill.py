from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import avg_pool2d

from engine.fill import filler, resampling
from engine.fill.frame import Frame, Setting
from engine.fill.sources import Sources, gather
from engine.fill.tracks import follow, pixel_grid, plain_fetch
from engine.networks.colour import decode, encode
from engine.networks.interpolator import plain_bands
from engine.networks.planes import either, halve
from engine.networks.weights import INTERPOLATOR, INTERVAL, load_interpolator
from shots.made_up import made_up_frames

SETTING = Setting(key_samples=256, same_seed=False, denoised=True, features_only=False)
CPU = torch.device("cpu")
SIZES = [(1, 1), (2, 7), (19, 45), (8, 4)]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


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


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("mode", resampling.FILTERS)
def test_resampling_matches_grid_sample(size, mode):
    rng = torch.Generator().manual_seed(1)
    image = torch.rand(3, *size, generator=rng)
    points = (2 * torch.rand(2, 30, 31, generator=rng) - 0.5) * max(size)  # Many are outside.
    expected = plain_fetch(image, points, mode)
    torch.testing.assert_close(
        resampling.resample(image, points, mode), expected, rtol=0, atol=2e-5
    )


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -1e30])
def test_resampling_at_a_broken_point_stays_in_the_image(bad):
    result = resampling.resample(torch.ones(2, 9, 9), torch.full((2, 1, 40), bad), "bicubic")
    assert (result == 1).all()


@pytest.mark.parametrize("size", SIZES)
def test_quick_halving_matches_plain_torch(size):
    planes = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(1))
    torch.testing.assert_close(resampling.split_bands(planes), plain_bands(planes))
    assert torch.equal(either(planes > 0.8), halve((planes > 0.8).float()) > 0)


@pytest.fixture(scope="module")
def crossing():
    """Discs, with key tiles in the middle frame, and a neighbour that moves beyond any margin."""
    frames = made_up_frames(99, CPU, 5)
    frames[1].motion[1, :, :50] += 60
    frames[2].key[:, :64, :70] = frames[2].key[:, 93:] = True
    return frames


@pytest.mark.parametrize("features_only", [False, True])
def test_pieces_equal_the_whole_frame_as_training_sees_it(crossing, monkeypatch, features_only):
    network, own = load_interpolator(), crossing[2]
    setting = replace(SETTING, features_only=features_only)
    whole = network(Sources(*(part[None] for part in gather(crossing, 2, setting))))[0]
    whole = whole if features_only else whole.clamp(*filler.plausible(own))
    monkeypatch.setattr(filler, "STRIP", 9000)
    monkeypatch.setattr(filler, "has_bfloat16", lambda _: False)
    pieces = filler.fill_in_pieces(network, crossing, 2, setting, 50 * 90)
    torch.testing.assert_close(pieces, torch.where(own.key, own.colour, whole), rtol=0, atol=1e-5)


def test_half_precision_costs_under_a_twentieth_of_a_decibel(monkeypatch):
    (frames, truths), errors = panning(48, 64), []
    for half in False, True:
        monkeypatch.setattr(filler, "has_bfloat16", lambda _, half=half: half)
        errors.append((filled(frames, 2) - truths[2]).square().mean().item())
    assert errors[0] != errors[1] and max(errors) < errors[0] * 10**0.005


def test_only_what_changed_since_a_key_tile_is_filled():
    (key, _, probe, *_), network, seen = panning(160, 200)[0], load_interpolator(), []
    key = replace(key, motion=0 * key.motion)
    own = replace(key, colour=key.probe.clone(), samples=probe.samples, key=probe.key)
    own.colour[:3, 100:110, 130:140] += 0.2
    own = replace(own, probe=own.colour, raw=decode(own.colour))
    network.trunk.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].shape[2:]))
    result = filler.fill(network, [key, own], 1, replace(SETTING, same_seed=True)).clone()
    assert seen == [(16 + 2 * filler.MARGIN,) * 2]
    assert (result - key.colour)[:3, 102:108, 132:138].mean() > 0.15
    result[:, 96:112, 128:144] = key.colour[:, 96:112, 128:144]
    assert torch.equal(result, key.colour)


@pytest.mark.parametrize("room, tries", [(filler.PIECE // 4, 2), (0, 3)])
def test_a_lack_of_memory_loses_nothing(room, tries):
    frames, network = panning(20, 30)[0], load_interpolator()
    expected, asked = filler.fill(network, frames, 2, SETTING), []

    def refuse(*_):
        asked.append(filler.PIECE // 4 ** len(asked))
        if asked[-1] > room:
            raise torch.OutOfMemoryError

    network.trunk.register_forward_pre_hook(refuse)
    torch.testing.assert_close(filler.fill(network, frames, 2, SETTING), expected)
    assert len(asked) == tries


def test_other_errors_are_not_taken_for_a_lack_of_memory():
    network = load_interpolator()
    network.trunk.register_forward_pre_hook(lambda *_: torch.ones(2) + torch.ones(3))
    with pytest.raises(RuntimeError, match="must match"):
        filler.fill(network, panning(4, 4)[0], 2, SETTING)


@needs_gpu
@pytest.mark.parametrize("room, device", [(60e9, "cuda"), (7e8, "cuda"), (2e7, "cpu")])
def test_a_gpu_fills_as_the_cpu_does_however_little_room_it_has(room, device):
    frames = made_up_frames(540, CPU, 3)
    expected = filler.fill(load_interpolator(), frames, 1, SETTING)
    network, frames = (
        load_interpolator().cuda(),
        [frame.mapped(torch.Tensor.cuda) for frame in frames],
    )
    torch.cuda.empty_cache()
    share = (torch.cuda.memory_reserved() + room) / torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(min(share, 1.0))
    try:
        actual = filler.fill(network, frames, 1, SETTING)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert actual.device.type == device
    assert (actual.cpu() - expected).square().mean() < 1e-7  # 70 dB


def test_midpoints_come_after_both_their_ends():
    assert list(filler.midpoints(panning(2, 2)[0])) == [0, 4, 2, 1, 3]


def test_weights_stay_small():
    assert INTERPOLATOR.stat().st_size + INTERVAL.stat().st_size < 10e6
