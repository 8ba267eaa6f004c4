"""Refine matches with linear predictors, and say how far each can be trusted."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from engine.motion.windows import TAIL, Squares, read, slopes
from triton_kernels.predictors import Predictors, train
from triton_kernels.predictors.sampling import pattern
from triton_kernels.predictors.terms import Terms

RADIUS, STRIDE = 8, 2  # of the lattice pattern, which has 9 x 9 samples
MARGIN = RADIUS + 1  # all that the training warps touch
STEPS = 4  # each of a pixel at most, as far as the training warps go
UNKNOWN = float(RADIUS)  # the error, in pixels, of a match that says nothing
DAMPING = 0.1  # of a step, in a direction that the predictor hardly answers to
# Training calls a direction blind if this share of the warps' variance remains. Straight edges
# leave more, even with the staircase of a hard one, and nearly all textures less.
BLIND = 1 / 3
DOUBT = 1.5  # standard deviations of a predictor's response that may be luck
# Patches at once: on a CPU, few enough to stay in the cache.
CPU_BATCH, GPU_BATCH = 512, 16384


class Matches(NamedTuple):
    positions: Tensor  # [N, 2]
    axes: Tensor  # [N, 2, 2], whose columns are two directions at right angles
    errors: Tensor  # [N, 2], in pixels along each; an edge is sure of one and not the other


@cache
def translation_terms() -> Terms:
    # Evenly spaced, so without the bias of a random draw. Along one axis at a time, since that
    # takes a quarter of the terms that diagonal shifts do, and tracks as well.
    shifts = (torch.arange(16)[:, None] - 7.5) / 8
    return Terms.build(pattern("lattice", RADIUS), torch.block_diag(shifts, shifts))


def trained(patches: Tensor) -> Predictors:
    """Allow for noise as large as a one-pixel shift's change, whatever the picture's unit."""
    change = sum(patches.diff(dim=axis).square().mean((1, 2)) for axis in (1, 2))
    matrices, covariances = train(patches, torch.as_tensor(change / 4), translation_terms())
    # Without its mean, a predictor ignores a change of brightness.
    return Predictors(matrices - matrices.mean(2, keepdim=True), covariances)


def unexplained(predictors: Predictors) -> Tensor:  # [N, 2, 2], as a share of the warps' variance
    return predictors.covariances / float(translation_terms().spread[0, 0])


def judge(
    predictors: Predictors,
    residuals: Tensor,  # [N, n], the image at the match less the template
    image_slopes: Tensor,  # [N, n, 2]
) -> tuple[Tensor, Tensor]:  # as in Matches
    """Training knows the template alone, and takes its noise for texture. So ask the image too.

    The error is the residuals' noise as the predictor passes it on, plus the step that is still
    left, over the predictor's response to a shift of the image. Only what both pictures show
    adds to that response.
    """
    response = predictors.matrices @ image_slopes
    xx, xy, yx, yy = response.flatten(1).T
    angle = torch.atan2(xy + yx, xx - yy).nan_to_num() / 2
    axes = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)

    def along(matrix: Tensor) -> Tensor:  # [N, 2, 2] -> [N, 2]
        return (axes * (matrix @ axes)).sum(1)

    squares = (residuals - residuals.mean(1, keepdim=True)).square()
    # A render is noisier at its edges, but one residual says little about its own noise.
    noise = (squares + squares.mean(1, keepdim=True)) / 2
    weights = axes.mT @ predictors.matrices
    scatter = (weights.square() * noise[:, None]).sum(2).sqrt()
    left = (weights * residuals[:, None]).sum(2)
    sure_response = along(response) - DOUBT * scatter
    blind = along(unexplained(predictors)) > BLIND
    errors = torch.where((sure_response > 0) & ~blind, scatter.hypot(left) / sure_response, UNKNOWN)
    return axes, errors.nan_to_num(UNKNOWN).clamp(max=UNKNOWN)


def inside(points: Tensor, image: Tensor) -> Tensor:  # [N, 2] -> [N], bool
    last = points.new_tensor([image.shape[1] - 1, image.shape[0] - 1])
    return ((points >= MARGIN) & (points <= last - MARGIN)).all(1)


def align(
    own: Tensor,  # [K, K, N], around the points
    other: Tensor,  # [L, L, N], around the guesses
    phases: Tensor,  # [N, 2], each point from its window's centre
    start: Tensor,  # [N, 2], each guess from its
) -> Matches:  # from the centres of `other`
    # A flat patch must read as exactly zero, or rounding would give it a texture.
    own, other = own - own[:1, :1], other - other[:1, :1]
    patches = read(own, phases, MARGIN, 1)
    samples, predictors = patches[:, 1::STRIDE, 1::STRIDE].flatten(1), trained(patches)
    # Training shrinks an answer by the share of the warps that it leaves unexplained.
    gain = (1 + DAMPING) * torch.eye(2, device=own.device) - unexplained(predictors)
    stepper, shifts = torch.linalg.inv_ex(gain).inverse @ predictors.matrices, start
    residuals = read(other, shifts, RADIUS, STRIDE).flatten(1) - samples
    for _ in range(STEPS):
        step = (stepper * residuals[:, None]).sum(2).nan_to_num().clamp(-1, 1)
        shifts = shifts - step
        residuals = read(other, shifts, RADIUS, STRIDE).flatten(1) - samples
    return Matches(shifts, *judge(predictors, residuals, slopes(other, shifts, RADIUS, STRIDE)))


def track(template: Tensor, image: Tensor, points: Tensor, guesses: Tensor) -> Matches:
    """As `refine`, with the error in each direction."""
    own, other = Squares(template, MARGIN + TAIL), Squares(image, RADIUS + STEPS + TAIL)
    size = CPU_BATCH if points.device.type == "cpu" else GPU_BATCH
    points, guesses = points.float(), guesses.float()
    found = [
        align(own[here.round()], other[there.round()], here - here.round(), there - there.round())
        for here, there in zip(points.split(size), guesses.split(size), strict=True)
    ]
    shifts, axes, errors = (torch.cat(parts) for parts in zip(*found, strict=True))
    positions = guesses.round() + shifts
    whole = (inside(points, template) & inside(positions, image))[:, None]
    return Matches(
        torch.where(whole, positions, guesses), axes, torch.where(whole, errors, UNKNOWN)
    )


def check(template: Tensor, image: Tensor, points: Tensor, guesses: Tensor) -> None:
    named = {"template": template, "image": image, "points": points, "guesses": guesses}
    for name, tensor in named.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}.")
        if tensor.device != template.device:
            raise ValueError(f"{name} is on {tensor.device}, but template on {template.device}.")
        shape = list(tensor.shape)
        if name in ("template", "image"):
            if len(shape) != 2 or 0 in shape:
                raise ValueError(f"{name} must be a grey picture [H, W], not {shape}.")
        elif shape[1:] != [2] or shape[0] != len(points):
            raise ValueError(f"{name} must be [N, 2], one x and y for each point, not {shape}.")
        elif not tensor.float().isfinite().all():
            raise ValueError(f"{name} must be finite.")


@torch.no_grad()
def refine(
    template: Tensor,  # [H, W], grey
    image: Tensor,  # [H, W]
    points: Tensor,  # [N, 2], x and y in the template; whole numbers are pixels' centres
    guesses: Tensor,  # [N, 2], where they are in the image, to a pixel or two
) -> tuple[Tensor, Tensor]:  # [N, 2]; [N]
    """Find the points in the image. Return where, and the predicted error of that in pixels."""
    check(template, image, points, guesses)
    matches = track(template, image, points, guesses)
    return matches.positions, matches.errors.norm(dim=1).clamp(max=UNKNOWN)
