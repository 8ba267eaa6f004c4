import math

import pytest
import torch

from shots.peers import synthesise_by_unfold
from triton_kernels.synthesis import reference, synthesise

KERNEL = synthesise


def inputs(batch, sources, channels, axes, height, width):
    rng = torch.Generator().manual_seed(5)

    def normal(*shape):
        return torch.randn(batch, *shape, height, width, generator=rng)

    values, mask = 50 * normal(sources, channels), normal(sources) > -0.5
    return values, mask, normal(axes), normal(sources, axes), normal(sources), 4 * normal(sources)


@pytest.mark.parametrize("window", [1, 3, 5])
@pytest.mark.parametrize("shape", [(1, 1, 1, 1, 1, 1), (2, 3, 4, 3, 7, 23), (1, 2, 19, 12, 9, 2)])
def test_matches_reference(twin, shape, window):
    arguments = *inputs(*shape), window
    expected = reference.synthesise(*arguments)
    torch.testing.assert_close(twin(*arguments), expected, rtol=1e-4, atol=2e-3)


def test_follows_the_formula(twin):
    values, mask, queries, keys, scales, biases = arguments = inputs(1, 2, 1, 3, 3, 3)
    total = weighted = 0
    for source, y, x in mask[0].nonzero():
        distance = (queries[0, :, 1, 1] - keys[0, source, :, y, x]).square().sum()
        weight = math.exp(biases[0, source, y, x] - scales[0, source, 1, 1] ** 2 * distance)
        total, weighted = total + weight, weighted + weight * values[0, source, 0, y, x].item()
    assert twin(*arguments, 3)[0, 0, 1, 1].item() == pytest.approx(weighted / total, rel=1e-4)


def test_huge_logits_keep_a_constant_and_no_source_gives_zero(twin):
    values, mask, queries, keys, scales, biases = inputs(1, 3, 2, 2, 6, 9)
    mask[:] = True
    mask[..., :3] = False
    out = twin(torch.full_like(values, 8e4), mask, queries, keys, 100 * scales, 1e4 * biases, 3)
    assert (out[..., :2] == 0).all()
    torch.testing.assert_close(out[..., 2:], torch.full_like(out[..., 2:], 8e4))


def test_the_benchmark_s_peer_does_the_same_work():
    arguments = *inputs(2, 3, 4, 3, 7, 23), 3
    expected = reference.synthesise(*arguments)
    torch.testing.assert_close(synthesise_by_unfold(*arguments), expected, rtol=1e-4, atol=2e-3)


def test_reference_gradients_are_right():
    values, mask, *others = inputs(1, 2, 2, 2, 3, 3)
    arguments = [tensor.double().requires_grad_() for tensor in (values, *others)]
    assert torch.autograd.gradcheck(lambda v, *o: reference.synthesise(v, mask, *o, 3), arguments)
