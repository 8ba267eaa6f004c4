"""Refine matches with linear predictors, and say how far each can be trusted."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from engine.motion.windows import Reader
from triton_kernels.predictors import Predictors, train
from triton_kernels.predictors.sampling import pattern
from triton_kernels.predictors.terms import Terms

RADIUS, STRIDE = 8, 2  # of the lattice pattern, which has 9 x 9 samples
MARGIN = RADIUS + 1  # all that the training warps touch
STEPS = 4  # each of a pixel at most, as far as the training warps go
UNKNOWN = float(RADIUS)  # the error, in pixels, of a match that says nothing
DAMPING = 0.1  # of a step, in a direction that the predictor hardly answers to
BLIND = 0.9  # of the warps' variance: where training leaves more, a direction is flat
# A hard edge's staircase passes for texture along it. Its mark is that moving each sample by a
# pixel at random would move the match by more than this; in an even texture, by far less.
SHAKY = 1.3
DOUBT = 1.5  # standard deviations of a predictor's response that may be luck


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


def product(left: Tensor, right: Tensor) -> Tensor:  # [N, 2, 2], [N, 2, k]
    """As `@`, which on a CPU makes a call for each pair of matrices."""
    return torch.addcmul(left[..., :1] * right[:, :1], left[..., 1:], right[:, 1:])


def trained(patches: Tensor) -> Predictors:
    """Allow for noise about as large as the warps' own changes, whatever the picture's unit."""
    across, down = (patches.diff(dim=axis).flatten(1) for axis in (2, 1))
    noise = (across.norm(dim=1).square() + down.norm(dim=1).square()) / (4 * across.shape[1])
    matrices, covariances = train(patches, noise, translation_terms())
    # Without its mean, a predictor ignores a change of brightness.
    return Predictors(matrices - matrices.mean(2, keepdim=True), covariances)


def unexplained(predictors: Predictors) -> Tensor:  # [N, 2, 2], as a share of the warps' variance
    return predictors.covariances / float(translation_terms().spread[0, 0])


def judge(
    predictors: Predictors,
    residuals: Tensor,  # [N, n], the image at the match less the template
    image_slopes: Tensor,  # [N, 2, n]
) -> tuple[Tensor, Tensor]:  # as in Matches
    """Training knows the template alone, and takes its noise for texture. So ask the image too.

    The error is the residuals' noise as the predictor passes it on, plus the step that is still
    left, over the predictor's response to a shift of the image. Only what both pictures show
    adds to that response.
    """
    response = (predictors.matrices[:, :, None] * image_slopes[:, None]).sum(3)
    xx, xy, yx, yy = response.flatten(1).T
    angle = torch.atan2(xy + yx, xx - yy).nan_to_num() / 2
    axes = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    weights = product(axes.mT, predictors.matrices)

    def along(matrix: Tensor) -> Tensor:  # [N, 2, 2] -> [N, 2]
        return (axes * product(matrix, axes)).sum(1)

    def passed_on(variances: Tensor) -> Tensor:  # [N, n] -> [N, 2], standard deviations
        return (weights.square() * variances[:, None]).sum(2).sqrt()

    squares = (residuals - residuals.mean(1, keepdim=True)).square()
    # A render is noisier at its edges, but one residual says little about its own noise.
    scatter = passed_on((squares + squares.mean(1, keepdim=True)) / 2)
    left = (weights * residuals[:, None]).sum(2)
    sure_response = along(response) - DOUBT * scatter
    blind = along(unexplained(predictors)) > BLIND
    shaky = passed_on(image_slopes.square().sum(1)) > SHAKY * along(response)
    errors = torch.where(
        blind | shaky | (sure_response <= 0), UNKNOWN, scatter.hypot(left) / sure_response
    )
    return axes, errors.nan_to_num(UNKNOWN).clamp(max=UNKNOWN)


def align(own: Reader, other: Reader, points: Tensor, guesses: Tensor) -> Matches:
    patches = own.samples(points, 1)
    samples, predictors = patches[:, 1::STRIDE, 1::STRIDE].flatten(1), trained(patches)
    # Training shrinks an answer by the share of the warps that it leaves unexplained.
    gain = (1 + DAMPING) * torch.eye(2, device=points.device) - unexplained(predictors)
    stepper, found = product(torch.linalg.inv_ex(gain).inverse, predictors.matrices), guesses
    residuals = other.samples(found, STRIDE).flatten(1) - samples
    for _ in range(STEPS):
        found = found - (stepper * residuals[:, None]).sum(2).nan_to_num().clamp(-1, 1)
        residuals = other.samples(found, STRIDE).flatten(1) - samples
    axes, errors = judge(predictors, residuals, other.slopes(found, STRIDE))
    room = torch.cat([points, own.last - points, found, other.last - found], 1)
    whole = room.amin(1, keepdim=True) >= MARGIN
    return Matches(torch.where(whole, found, guesses), axes, torch.where(whole, errors, UNKNOWN))


def batches(points: Tensor, guesses: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Of even size, and on a CPU small enough to stay in the cache."""
    count = len(points) // (1024 if points.is_cpu else 16384) + 1
    return zip(points.tensor_split(count), guesses.tensor_split(count), strict=True)


def track(template: Tensor, image: Tensor, points: Tensor, guesses: Tensor) -> Matches:
    """As `refine`, with the error in each direction."""
    own, other = Reader(template, MARGIN), Reader(image, RADIUS)
    found = [align(own, other, *batch) for batch in batches(points.float(), guesses.float())]
    return Matches(*(torch.cat(parts) for parts in zip(*found, strict=True)))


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
