from functools import cache

import pytest
import torch

from triton_kernels.predictors import classic, cpu, flattened, reference, train, trial
from triton_kernels.predictors.sampling import PARAMETERS, PATTERNS, pattern, random_warps, warped
from triton_kernels.predictors.terms import Terms

KERNEL = train


@cache
def setup(warp="translation", name="lattice", radius=2, reach=1.0):
    offsets, warps = pattern(name, radius), random_warps(warp, 200, reach, seed=3)
    return offsets, warps, Terms.build(offsets, warps)


def some_patches(count, terms):
    side = 2 * terms.radius + 1
    return 5 + torch.rand(count, side, side, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("warp, count", [("translation", 131), ("affine", 1)])
def test_matches_reference(twin, warp, count):
    terms = setup(warp, reach=0.6)[2]
    inputs = flattened(some_patches(count, terms), torch.linspace(1e-3, 1e-1, count))
    for actual, expected in zip(twin(*inputs, terms), reference.train(*inputs, terms), strict=True):
        torch.testing.assert_close(actual, expected, rtol=0, atol=2e-4)


def test_the_trial_tells_a_right_twin_from_a_wrong_one():
    device = torch.device("cpu")
    expected = trial(reference, device)
    torch.testing.assert_close(trial(cpu, device), expected, rtol=1e-3, atol=1e-3)
    assert not torch.allclose(expected[0], expected[0].roll(1, 0), atol=0.1)


def test_flat_broken_and_no_patches_spoil_nothing(twin):
    terms = setup(reach=0.6)[2]
    patches = some_patches(3, terms)
    patches[0], patches[1, 2, 2] = 7, torch.nan
    matrices, explained = twin(*flattened(patches, torch.zeros(3)), terms)
    assert not matrices[0].any() and not explained[0].any()
    assert matrices[2].isfinite().all() and explained[2].trace() > 0.9 * terms.spread.trace()
    assert twin(*flattened(patches[:0], torch.zeros(0)), terms)[0].shape == (0, 2, 9)


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("warp", PARAMETERS)
def test_equals_classic_training_and_predicts_its_own_error(warp, name):
    offsets, warps, terms = setup(warp, name, reach=1.5)
    patches, noise = some_patches(4, terms), torch.tensor([1e-3, 1e-3, 1e-2, 1e-1])
    found = train(patches, noise, terms)
    changes, warps = classic.differences(patches.double(), offsets, warps.double()), warps.double()
    gram = changes @ changes.mT + len(warps) * noise.view(4, 1, 1) * torch.eye(len(offsets))
    expected = ((changes @ warps).mT @ gram.inverse()).float()
    torch.testing.assert_close(found.matrices, expected, rtol=0, atol=2e-4)
    resampled = classic.train(patches, noise, offsets, warps.float())
    torch.testing.assert_close(resampled, expected, rtol=0, atol=2e-4)

    # What it misses these warps by, and what it makes of white noise.
    missed = (found.matrices.double() @ changes - warps.T).square().sum(1).mean(1)
    measured = (missed + noise * found.matrices.square().sum((1, 2))).sqrt()
    torch.testing.assert_close(found.errors, measured.float(), rtol=1e-3, atol=0)


def test_an_edge_leaves_the_warps_along_it_unexplained():
    terms = setup()[2]
    edge = torch.arange(7.0).sub(3).tanh().expand(1, 7, 7)
    found = train(edge, torch.zeros(1), terms)
    across, along = found.covariances[0].diag() / terms.spread.diag()
    assert across < 0.01 and along > 0.95
    assert found.errors > 0.5


def test_patterns_thin_out_and_affine_warps_act_at_the_rim():
    assert [len(pattern(name, 4)) for name in PATTERNS] == [81, 41, 25]
    offsets, turn = torch.tensor([[4, 0], [0, 2]]), torch.tensor([[0.5, 0, 0, -1, 1, 0]])
    assert warped(offsets, turn)[:, 0].tolist() == [[4.5, 1], [0, 2]]


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: pattern("spiral", 3), "spiral"),
        (lambda: pattern("dense", 0), "radius"),
        (lambda: random_warps("projective", 9), "projective"),
        (lambda: Terms.build(pattern("dense", 1), torch.zeros(9, 3)), r"\[9, 3\]"),
        (lambda: train(torch.zeros(2, 5, 5), torch.zeros(2), setup()[2]), r"\[N, 7, 7\]"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
