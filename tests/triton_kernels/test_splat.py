from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from shots.peers import splat_by_index_add
from triton_kernels.backends import backend
from triton_kernels.splat import reference, splat, trial

KERNEL = splat
few = settings(max_examples=8, derandomize=True, deadline=None)
seeds, sizes = st.integers(0, 2**31), st.integers(1, 20)


def inputs(seed, height, width, channels=3, batch=1):
    rng = torch.Generator().manual_seed(seed)
    image = 50 * torch.rand(batch, channels, height, width, generator=rng)  # HDR
    flow = 3 * torch.randn(batch, 2, height, width, generator=rng)  # Some leave the frame.
    return image, flow, 2 * torch.randn(batch, height, width, generator=rng)


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (19, 45, 7, 2), (40, 3, 33, 1), (2, 300, 8, 1)])
def test_matches_reference(twin, shape):
    arguments = inputs(7, *shape)
    torch.testing.assert_close(twin(*arguments), reference.splat(*arguments), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("squeeze", [0.5, 1.0])
def test_many_pixels_may_land_on_one(twin, squeeze):
    image, flow, importance = inputs(3, 12, 17)
    flow[0] = 3.3 - squeeze * torch.stack(
        torch.meshgrid(*map(torch.arange, (17, 12)), indexing="xy")
    )
    expected = reference.splat(image, flow, importance)
    torch.testing.assert_close(twin(image, flow, importance), expected, rtol=1e-5, atol=1e-4)


def test_importance_may_span_more_than_a_float_s_range(twin):
    image, flow, importance = inputs(5, 18, 9, channels=9)
    expected = reference.splat(image, flow, 50 * importance)
    torch.testing.assert_close(twin(image, flow, 50 * importance), expected, rtol=1e-4, atol=1e-3)


def test_weights_are_bilinear_times_importance(twin):
    image = torch.tensor([2.0, 10.0, 7.0]).view(1, 1, 1, 3)
    flow = torch.tensor([[0.25, -1.0, 9.0], [0, 0, 0]]).view(1, 2, 1, 3)
    out, reached = twin(image, flow, torch.tensor([[[1.0, 3.0, 1.0]]]).log())
    assert reached.flatten().tolist() == [True, True, False]
    assert out.flatten().tolist() == pytest.approx([(0.75 * 2 + 3 * 10) / 3.75, 2, 0])


@few
@given(seeds, sizes, sizes, st.sampled_from([1.0, 1e4, -1e4]))
def test_a_constant_stays_that_constant(twin, seed, height, width, scale):
    image, flow, importance = inputs(seed, height, width)
    out, reached = twin(torch.full_like(image, 0.7), flow, scale * importance.abs())
    torch.testing.assert_close(out, 0.7 * reached[:, None].expand_as(out))


@few
@given(seeds, sizes, sizes, st.sampled_from([3.0, 1e4, -1e4]))
def test_a_constant_added_to_importance_changes_nothing(twin, seed, height, width, constant):
    image, flow, importance = inputs(seed, height, width)
    importance = (importance * 8).round() / 8  # exact in float32 beside 1e4
    torch.testing.assert_close(
        twin(image, flow, importance + constant),
        twin(image, flow, importance),
        rtol=1e-5,
        atol=1e-4,
    )


@few
@given(seeds)
def test_a_weight_of_1e_12_keeps_its_colour(twin, seed):
    image, flow, importance = inputs(seed, 4, 4)
    flow[:] = 100
    flow[0, :, 1, 1] = 1e-6
    out, reached = twin(image, flow, importance)
    assert reached[0, 2, 2]
    torch.testing.assert_close(out[0, :, 2, 2], image[0, :, 1, 1])


@few
@given(seeds, sizes, sizes)
def test_a_kernel_of_zero_makes_no_nan(twin, seed, height, width):
    image, flow, importance = inputs(seed, height, width)
    arguments = [tensor.requires_grad_() for tensor in (image, flow.round(), importance)]
    assert twin(*(tensor.detach() for tensor in arguments))[0].isfinite().all()
    splat(*arguments)[0].sum().backward()
    assert all(tensor.grad.isfinite().all() for tensor in arguments)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -1e30])
def test_a_broken_vector_lands_nowhere(twin, bad):
    image, flow, importance = inputs(1, 5, 6)
    broken, away = flow.clone(), flow.clone()
    broken[0, 1, 2, 3], away[0, 1, 2, 3] = bad, 100
    torch.testing.assert_close(twin(image, broken, importance), twin(image, away, importance))


def test_the_benchmark_s_peer_does_the_same_work():
    arguments = inputs(4, 19, 45)
    torch.testing.assert_close(splat_by_index_add(*arguments), splat(*arguments), rtol=0, atol=1e-3)


@pytest.mark.parametrize("fault", [None, "wrong", "broken"])
def test_a_triton_kernel_is_tried_once_before_it_is_trusted(monkeypatch, recwarn, fault):
    gpu, calls = pytest.importorskip("triton_kernels.splat.gpu"), []

    def kernel(image, *others):
        calls.append(image)
        if fault == "broken":
            raise OSError("no compiler")
        return reference.splat(image * (1.1 if fault else 1), *others)

    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr(gpu, "splat", kernel)
    fresh = partial(trial)  # The verdict is kept for each trial.
    twins = {backend(splat.__module__, torch.ones(1), trial=fresh) for _ in range(2)}
    assert twins == {reference if fault else gpu}
    assert len(calls) == 1
    assert sum("plain torch runs" in str(warning.message) for warning in recwarn) == bool(fault)


def test_reference_gradients_are_right():
    arguments = [tensor.double().requires_grad_() for tensor in inputs(2, 4, 5, channels=2)]
    assert torch.autograd.gradcheck(lambda *parts: reference.splat(*parts)[0], arguments)
