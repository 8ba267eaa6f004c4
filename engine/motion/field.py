"""A dense motion field between two grey pictures, from a coarse search and the predictors."""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from engine.fill.tracks import pixel_grid
from engine.motion.tracking import MARGIN, RADIUS, STRIDE, UNKNOWN, batches, track
from engine.motion.windows import Reader
from engine.networks.planes import blurred, double, either, halve

CELL = 6  # pixels between matches, so that a patch overlaps its neighbours' centres
SEARCH = 6  # pixels each way from the given motion
TALLEST = 400  # pixels; in a larger picture, the search starts from one of half the size
RELUCTANCE = 0.05  # the share that a pixel of distance adds to a coarse match's cost
BEST_ERROR = 0.05  # pixels; a patch's motion is never quite even, so no match counts for more
GIVEN_ERROR = 3.0  # pixels: the given motion counts only in a direction that no match can tell


def coarse_matches(template: Tensor, image: Tensor, points: Tensor, guesses: Tensor) -> Tensor:
    """The whole pixel [N, 2] near each guess whose surroundings are most like its point's."""
    own, other = (
        Reader(blurred(picture[None], 1)[0], radius)
        for picture, radius in ((template, RADIUS), (image, RADIUS + SEARCH))
    )
    side, found = 2 * SEARCH + 1, []
    offsets = pixel_grid(template.new_empty(side, side)).flatten(1).T - SEARCH  # [side * side, 2]
    reluctance = 1 + RELUCTANCE * offsets.norm(dim=1, keepdim=True)
    for here, there in batches(points, guesses.round()):
        # Side by side in memory, so that the search is vector operations.
        patches = own.pixels(here).permute(1, 2, 0).contiguous()
        windows = other.pixels(there).permute(1, 2, 0).contiguous()
        # Above zero, so that the nearest of several perfect matches wins.
        costs = patches.new_full((side, side, len(here)), 1e-9)
        for y, x in product(range(0, len(patches), STRIDE), repeat=2):
            gap = windows[y : y + side, x : x + side] - patches[y, x]
            costs.addcmul_(gap, gap)
        found.append(there + offsets[(costs.flatten(0, 1) * reluctance).argmin(0)])
    return torch.cat(found)


def dense_motion(
    template: Tensor,  # [H, W]
    image: Tensor,  # [H, W]
    given: Tensor,  # [2, H, W], a first guess at the motion from the one to the other
    wanted: Tensor,  # [1, H, W], bool: where to match
) -> tuple[Tensor, Tensor]:  # [2, H, W]; [1, H, W], its predicted error in pixels
    """Average the matches around each pixel, each weighted in each direction by its error."""
    (height, width), start = template.shape, given
    if min(height, width) > TALLEST:
        small = halve(torch.cat([template[None], image[None], given / 2]))
        rough, error = dense_motion(small[0], small[1], small[2:], either(wanted))
        start = given + double(2 * (rough - small[2:])[None] * (error < GIVEN_ERROR), given)[0]
    cells = avg_pool2d(torch.cat([pixel_grid(template), wanted.float()]), CELL, ceil_mode=True)
    needed = cells[2] > 0
    # A cell on the border borrows the nearest patch that is whole.
    last = template.new_tensor([width - 1, height - 1])
    points = cells[:2, needed].T.round().minimum(last - MARGIN - 1).clamp(min=MARGIN + 1)
    x, y = points.minimum(last).long().T
    guesses = coarse_matches(template, image, points, points + start[:, y, x].T)
    matches = track(template, image, points, guesses)
    weights = (matches.errors < UNKNOWN) / (matches.errors.square() + BEST_ERROR**2)
    information = matches.axes * weights[:, None] @ matches.axes.mT  # [N, 2, 2]
    votes = information @ (matches.positions - points)[..., None]
    sums = cells.new_zeros(6, *needed.shape)
    sums[:, needed] = torch.cat([information.flatten(1), votes[..., 0]], 1).T
    sums = interpolate(blurred(sums, 1)[None], scale_factor=CELL, mode="bilinear")[0]
    xx, xy, _, yy, x, y = sums[:, :height, :width]
    prior = GIVEN_ERROR**-2
    xx, yy, x, y = xx + prior, yy + prior, x + prior * given[0], y + prior * given[1]
    determinant = xx * yy - xy * xy
    motion = torch.stack([yy * x - xy * y, xx * y - xy * x]) / determinant
    return motion, ((xx + yy) / determinant).sqrt()[None]
