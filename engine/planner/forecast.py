"""Ask the interval network about every pair of frames in a chunk."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.fill.frame import Frame, Setting
from engine.networks.interpolator import halve
from engine.networks.interval import CELL, IntervalNetwork, adjacent, digest, pair_features, tracks
from engine.planner.hazards import error_gain, glint_error
from engine.tiles import Grid


class Forecast(NamedTuple):
    own: NDArray[np.float32]  # [T, cells, 3]: noise, falloff and pooling, as in OwnError
    mismatch: NDArray[np.float32]  # [T, cells, T], with a key tile in each other frame
    lands: NDArray[np.int32]  # [T, cells, T], the tile that the cell's motion leads to there
    area: NDArray[np.float64]  # [cells], shares of the frame
    glints: NDArray[np.float32]  # [T, cells], an error that only key tiles mend


@torch.inference_mode()
def forecast(
    network: IntervalNetwork,
    probes: Iterable[Frame],
    setting: Setting,
    grid: Grid,
    graded: bool,
    catcher: bool,
    gain: float,  # on the network's errors
) -> Forecast:
    def tile_of_cells(points: Tensor) -> NDArray[np.int32]:  # [2, h, w] -> [cells]
        column, row = (halve(halve(points)) // grid.tile).int().unbind()
        return (row * grid.shape[1] + column).flatten().cpu().numpy()

    digests, glints, gains = [], [], []
    for probe in probes:
        digests.append(digest(probe, setting))
        glints.append(glint_error(probe, setting.key_samples, graded).flatten().cpu().numpy())
        gains.append(gain * error_gain(probe, graded, catcher).flatten().cpu().numpy())
    area = Grid(grid.width, grid.height, CELL).areas()
    count, cells = len(digests), len(area)
    own = np.empty((count, cells, 3), np.float32)
    mismatch = np.zeros((count, cells, count), np.float32)
    lands = np.empty((count, cells, count), np.int32)
    for index, (_, _, points, features) in enumerate(digests):
        stops = tracks(digests, index)
        pairs = pair_features(digests, index, stops)
        errors = network.own_error(features[None], adjacent(pairs, index, stops)[None])
        own[index] = torch.stack(errors[:3], -1).view(cells, 3).cpu().numpy()
        lands[index, :, index] = tile_of_cells(points)
        mismatches = network.mismatch(features.expand(len(pairs), -1, -1, -1), pairs)
        for stop, errors_there in zip(stops, mismatches, strict=True):
            mismatch[index, :, stop.index] = errors_there.flatten().cpu().numpy()
            lands[index, :, stop.index] = tile_of_cells(stop.points)
    # A small glint shows in some probes only.
    lasting = np.array([np.max(glints[max(i - 2, 0) : i + 3], 0) for i in range(count)])
    own[..., 0] *= gains
    mismatch *= np.array(gains)[..., None]
    return Forecast(own, mismatch, lands, area, lasting)
