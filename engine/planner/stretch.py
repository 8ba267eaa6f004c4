"""Guess a whole chunk's forecast from a few of its frames."""

import numpy as np
from numpy.typing import NDArray

from engine.planner.forecast import Forecast


def stand_ins(known: int, length: int) -> NDArray[np.int64]:  # [length]
    """The known frame that each is taken to be like. Those at the ends lack a neighbour."""
    if known == length:
        return np.arange(length)
    return 1 + np.arange(length) * (known - 2) // length


def stretched(forecast: Forecast, length: int) -> Forecast:
    """Each cell's mismatch goes on growing with distance, by the power that it shows."""
    known = len(forecast.own)
    if known == length:
        return forecast
    distances = np.arange(length)
    apart = np.abs(distances[:, None] - distances)  # [T, T]
    pairs = forecast.mismatch.transpose(0, 2, 1)  # [known, known, cells]
    seen = np.array([pairs[apart[:known, :known] == d].mean(0) for d in range(known)]) + 1e-12
    far, near = known - 1, (known - 1) // 2
    power = (np.log(seen[far] / seen[near]) / np.log(far / near)).clip(0, 2)
    table = np.vstack([seen, seen[far] * (distances[known:, None] / far) ** power])
    like = stand_ins(known, length)
    return Forecast(
        own=forecast.own[like],
        mismatch=np.ascontiguousarray(table[apart].transpose(0, 2, 1), np.float32),
        lands=np.tile(forecast.lands[0, :, :1], (length, 1, length)),
        area=forecast.area,
        glints=forecast.glints[like],
    )
