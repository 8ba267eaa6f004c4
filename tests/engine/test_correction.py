import pytest
import torch

from engine.fill.frame import Frame
from engine.motion import correction, field
from engine.motion.correction import corrected, needs_correcting
from engine.motion.field import dense_motion
from tests.engine.test_motion import SIZE, X, noise, texture

EVERYWHERE = torch.ones(1, SIZE, SIZE, dtype=torch.bool)
STILL = torch.zeros(2, SIZE, SIZE)


def shot(pictures, speed=(0.0, 0.0)):
    """Frames whose vectors all claim this speed. The first and the last are keyframes."""
    frames = []
    for index, picture in enumerate(pictures):
        colour, ones = picture.expand(4, -1, -1), torch.ones_like(picture)[None]
        onward = torch.tensor(speed).view(2, 1, 1) * ones
        key = ones.bool() & (index in (0, len(pictures) - 1))
        motion = torch.stack([-onward, onward])
        frames.append(Frame(colour, colour, colour, ones.expand(7, -1, -1), motion, ones, key))
    return frames


def test_the_field_reaches_beyond_the_predictors_and_leaves_the_rest():
    wanted = (X < 48)[None]
    motion, error = dense_motion(texture(), texture((5.3, -4.4)), STILL, wanted)
    inner = motion[:, 24:-24, 12:42] - torch.tensor([5.3, -4.4]).view(2, 1, 1)
    assert inner.abs().max() < 0.02 and error[:, 24:-24, 12:42].max() < 0.1
    assert not motion[..., 60:].any() and error[..., 60:].min() > 3


def test_an_edge_moves_across_itself_and_keeps_the_given_motion_along():
    given = STILL + torch.tensor([0, 0.7]).view(2, 1, 1)
    motion, _ = dense_motion((X - 48).tanh(), (X - 50.5).tanh(), given, EVERYWHERE)
    assert motion[:, 48, 48].tolist() == pytest.approx([2.5, 0.7], abs=0.05)


def test_only_the_half_that_scrolls_gets_new_vectors():
    frames = shot([torch.where(X < 48, texture((0, 1.3 * f)), texture()) for f in range(4)])
    motion = corrected(frames, 1).motion
    expected = torch.tensor([[0, -1.3], [0, 1.3]]).view(2, 2, 1, 1)
    assert (motion - expected)[..., 20:-20, :24].abs().max() < 0.03
    assert not motion[..., 54:].any() and not frames[1].motion.any()
    assert not corrected(frames, 0).motion[0].any() and corrected(frames, 0).motion[1].any()


def test_right_vectors_cost_no_matching(monkeypatch):
    monkeypatch.delattr(correction, "dense_motion")
    pictures = [texture((0.6 * f, 0)) + 0.01 * noise(f) for f in range(4)]
    frames = shot(pictures, speed=(0.6, 0))
    assert corrected(frames, 2) is frames[2]


@pytest.mark.parametrize(
    "picture",
    [
        lambda f: texture() + 0.2 * f,
        lambda f: texture() + 0.1 * noise(f),
        lambda f: texture(seed=f),
        lambda f: texture((2 * (f % 2), 0)),
        lambda f: texture((f, 0))[:5, :17],
    ],
    ids=["flash", "noise", "cut", "jitter", "tiny"],
)
def test_a_change_that_is_no_steady_motion_keeps_the_vectors(picture):
    frames = shot([picture(f) for f in range(3)])
    assert correction.disagreement(frames, 1).float().mean() > 0.5
    assert corrected(frames, 1).motion.any(1).float().mean() < 0.02


def test_a_large_picture_is_searched_further(monkeypatch):
    def miss():
        motion, _ = dense_motion(texture(), texture((9.4, 0)), STILL, EVERYWHERE)
        return (motion[0, 36:-36, 30:-42] - 9.4).abs().max()

    assert miss() > 1
    monkeypatch.setattr(field, "TALLEST", SIZE - 1)
    assert miss() < 0.05


@pytest.mark.parametrize("speed, needs", [((0.0, 0.0), True), ((0.0, 1.3), False)])
def test_a_chunk_is_corrected_only_if_its_vectors_are_wrong(speed, needs):
    assert needs_correcting(shot([texture((0, 1.3 * f)) for f in range(4)], speed)) == needs
