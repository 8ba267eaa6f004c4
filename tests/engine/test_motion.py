import math

import pytest
import torch

from engine.motion import refine
from engine.motion.windows import TAPS, filtered, plain_filtered

SIZE = 96
Y, X = torch.meshgrid(torch.arange(SIZE + 0.0), torch.arange(SIZE + 0.0), indexing="ij")
SHIFT = torch.tensor([0.37, -0.81])
POINTS = 14 + 67 * torch.rand(150, 2, generator=torch.Generator().manual_seed(0))


def texture(shift=(0, 0), seed=1):
    """A sum of waves, which can be shifted exactly."""
    rng = torch.Generator().manual_seed(seed)
    across, down, phase = torch.rand(3, 80, 1, 1, generator=rng) * 2 - 1
    return 0.5 + (across * (X - shift[0]) + down * (Y - shift[1]) + 9 * phase).sin().sum(0) / 40


def noise(seed):
    return torch.randn(SIZE, SIZE, generator=torch.Generator().manual_seed(seed))


def run(template, image, guesses=POINTS):
    """The true and the predicted errors."""
    positions, predicted = refine(template, image, POINTS, guesses)
    assert positions.isfinite().all() and predicted.isfinite().all()
    return (positions - POINTS - SHIFT).norm(dim=1), predicted


@pytest.mark.parametrize("gain, lift", [(1, 0), (1e-6, 0), (1e6, 0), (1, 100)])
def test_finds_a_shift_in_any_unit_through_a_change_of_brightness(gain, lift):
    true, predicted = run(gain * texture() + lift, gain * (texture(SHIFT) + 0.1) + lift)
    assert true.max() < 0.01 and predicted.max() < 0.02


def test_follows_rough_guesses_a_long_way_in_bytes():
    template, image = ((255 * texture(s)).clamp(0, 255).byte() for s in ((0, 0), (-20.3, 11.6)))
    points = torch.tensor([[40, 30], [70, 55]])
    positions, _ = refine(template, image, points, points + torch.tensor([-19, 13]))
    torch.testing.assert_close(positions, points + torch.tensor([-20.3, 11.6]), rtol=0, atol=0.03)


def test_predicted_error_has_the_rank_and_size_of_the_true_one():
    level = 0.2 * (X / SIZE) ** 3
    true, predicted = run(texture() + level * noise(2), texture(SHIFT) + level * noise(3))
    ranks = torch.stack([true, predicted]).argsort().argsort()
    assert ranks.float().corrcoef()[0, 1] > 0.7
    assert 0.5 < (true / predicted).median() < 1.2


@pytest.mark.parametrize("grain", [0, 0.002, 0.05])
@pytest.mark.parametrize("softness", [1e-3, 0.5, 30, 1e12], ids=["hard", "soft", "ramp", "flat"])
def test_edges_and_flat_patches_are_not_trusted(softness, grain):
    for angle in 0, 0.1, 0.45, math.pi / 4, 2:
        template, image = (
            (((X - 48 - x) * math.cos(angle) + (Y - 48 - y) * math.sin(angle)) / softness).sigmoid()
            for x, y in ((0, 0), SHIFT)
        )
        assert run(template + grain * noise(2), image + grain * noise(3))[1].min() > 0.5


def test_noise_and_wrong_matches_are_not_trusted():
    assert run(noise(2), noise(3))[1].min() > 1
    assert run(texture(), texture(seed=2))[1].min() > 0.5
    true, predicted = run(texture(), texture(SHIFT), POINTS + 3 * noise(4).view(-1, 2)[:150])
    assert (true > 1).sum() > 20
    assert predicted[true > 1].min() > 0.5


def test_off_the_border_the_guess_stands():
    points = torch.tensor([[0, 0], [3, 50], [50, 95], [-40, 50], [1e20, 50], [50, 50], [50, 50]])
    guesses = points + 0.25
    guesses[-2:] = torch.tensor([[94, 50], [50, -1e20]])
    positions, predicted = refine(texture(), texture(SHIFT), points, guesses)
    assert (positions == guesses).all() and (predicted == 8).all()
    assert refine(torch.ones(1, 1), torch.ones(2, 3), points, guesses)[1].min() == 8


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e30])
@pytest.mark.parametrize("which", [0, 1])
def test_a_broken_pixel_spoils_only_its_surroundings(bad, which):
    pictures = [texture(), texture(SHIFT)]
    pictures[which][48, 48] = bad
    true, predicted = run(*pictures)
    assert true[(POINTS - 48).abs().amax(1) > 16].max() < 0.01
    assert (true > 0.5).any() and predicted[true > 0.5].min() > 0.5


def test_any_number_of_points_gives_the_same_answers():
    pictures, many = (texture(), texture(SHIFT)), POINTS.repeat(7, 1)
    alone = refine(*pictures, POINTS[-1:], POINTS[-1:])
    torch.testing.assert_close([part[-1:] for part in refine(*pictures, many, many)], list(alone))
    assert [part.shape for part in refine(*pictures, many[:0], many[:0])] == [(0, 2), (0,)]


@pytest.mark.parametrize("count, stride", [(1, 1), (19, 1), (9, 2)])
def test_the_quick_filter_matches_the_plain_one(count, stride):
    rng, furthest = torch.Generator().manual_seed(5), SIZE - (count - 1) * stride - TAPS
    corners = torch.tensor([[0, 0], [31, 8], [furthest, furthest]])
    arguments = noise(1), corners, torch.randn(3, 2, TAPS, generator=rng), count, stride
    torch.testing.assert_close(filtered(*arguments), plain_filtered(*arguments), rtol=0, atol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_agrees():
    inputs = texture(), texture(SHIFT) + 0.02 * noise(2), POINTS, POINTS
    inputs[0][48, 48] = math.nan
    found = [part.cpu() for part in refine(*(part.cuda() for part in inputs))]
    torch.testing.assert_close(found, list(refine(*inputs)), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    "name, value",
    [
        ("template", torch.zeros(3, 9, 9)),
        ("image", torch.zeros(0, 9)),
        ("image", torch.zeros(9, 9, device="meta")),
        ("points", torch.zeros(2)),
        ("points", [[1, 2]]),
        ("guesses", torch.zeros(3, 2)),
        ("guesses", POINTS * math.nan),
    ],
)
def test_bad_input_is_named(name, value):
    arguments = {"template": X, "image": X, "points": POINTS, "guesses": POINTS} | {name: value}
    with pytest.raises((TypeError, ValueError), match=f"^{name} "):
        refine(**arguments)
