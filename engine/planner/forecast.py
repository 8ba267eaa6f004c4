"""Ask the interval network about every pair of frames in a chunk."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.networks.interval import CELL, Digest, IntervalNetwork, adjacent, pair_features, tracks
from engine.networks.planes import halve
from engine.planner.hazards import Hazards
from engine.threads import Mapper
from engine.tiles import Grid

POINTS_AT_ONCE = 2**19  # at about 300 bytes each


class Forecast(NamedTuple):
    own: NDArray[np.float32]  # [T, cells, 3]: noise, falloff and pooling, as in OwnError
    mismatch: NDArray[np.float32]  # [T, cells, T], with a key tile in each other frame
    lands: NDArray[np.int32]  # [T, cells, T], the tile that the cell's motion leads to there
    area: NDArray[np.float64]  # [cells], shares of the frame
    glints: NDArray[np.float32]  # [T, cells], an error that only key tiles mend

    def scaled(self, gain: float | NDArray[np.float32]) -> Forecast:
        """With the network's errors this many times as large: one number, or [T, cells]."""
        own = self.own.copy()
        own[..., 0] *= gain
        return self._replace(
            own=own, mismatch=self.mismatch * np.asarray(gain, np.float32)[..., None]
        )


def forecast(
    network: IntervalNetwork,
    digests: Sequence[Digest],
    hazards: Sequence[Hazards],
    grid: Grid,
    mapper: Mapper,
) -> Forecast:
    area = Grid(grid.width, grid.height, CELL).areas()
    count, cells = len(digests), len(area)
    own = np.empty((count, cells, 3), np.float32)
    mismatch = np.zeros((count, cells, count), np.float32)
    lands = np.empty((count, cells, count), np.int32)

    @torch.inference_mode()
    def ask(index: int) -> None:
        digest, stops = digests[index], tracks(digests, index)
        pairs, others = pair_features(digests, index, stops), [stop.index for stop in stops]
        errors = network.own_error(digest.features[None], adjacent(pairs, index, stops)[None])
        own[index] = torch.stack(errors[:3], -1).view(cells, 3).cpu().numpy()
        found = [
            network.mismatch(digest.features.expand(len(some), -1, -1, -1), some)
            for some in pairs.split(max(POINTS_AT_ONCE // digest.points[0].numel(), 1))
        ]
        mismatch[index][:, others] = torch.cat(found).flatten(1).T.cpu().numpy()
        points = torch.stack([digest.points, *(stop.points for stop in stops)])
        lands[index][:, [index, *others]] = tiles_of_cells(points, grid).T.cpu().numpy()

    list(mapper(ask, range(count)))
    glints, gains = np.stack(hazards, 1)
    # A small glint shows in some probes only.
    lasting = np.array([glints[max(i - 2, 0) : i + 3].max(0) for i in range(count)])
    return Forecast(own, mismatch, lands, area, lasting).scaled(gains)


def tiles_of_cells(points: Tensor, grid: Grid) -> Tensor:  # [B, 2, h, w] -> [B, cells]
    column, row = (halve(halve(points)) // grid.tile).int().unbind(1)
    return (row * grid.shape[1] + column).flatten(1)
