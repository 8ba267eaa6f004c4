"""Measure the trackers' errors and speed, and the cost of training."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np
from scipy.stats import spearmanr

from shots.bench.motion.pairs import Floats, Pair
from shots.bench.motion.trackers import TRACKERS, predicted
from shots.predictor_speed import REPEATS, Training
from triton_kernels.predictors.sampling import PATTERNS

SURE, WRONG = 0.25, 0.75  # pixels of predicted and of true error


@dataclass(frozen=True)
class Tracking:
    points: int
    errors: dict[str, float]  # each tracker's median, in pixels
    rates: dict[str, float]  # each tracker's patches a second


@dataclass(frozen=True)
class Trust:
    """How well our predicted errors tell the true ones."""

    rank_correlation: float
    sure: float  # the share of points
    sure_error: float | None  # the median of those
    sure_but_wrong: float  # the share of all points


def misses(pairs: Sequence[Pair], positions: Sequence[Floats]) -> Floats:  # [N]
    truth = np.concatenate([pair.points + pair.shift for pair in pairs])
    return np.asarray(np.linalg.norm(np.concatenate(positions) - truth, axis=1))


def tracking(pairs: Sequence[Pair]) -> Tracking:
    cv2.setNumThreads(1)
    errors, times = {}, defaultdict(list)
    # In turns, so that a busy spell of the machine hits all alike.
    for _ in range(REPEATS):
        for name, tracker in TRACKERS.items():
            started = time.process_time()
            found = [tracker(pair) for pair in pairs]
            times[name].append(time.process_time() - started)
            errors[name] = float(np.median(misses(pairs, found)))
    points = sum(len(pair.points) for pair in pairs)
    return Tracking(points, errors, {name: points / min(spent) for name, spent in times.items()})


def trust(pairs: Sequence[Pair]) -> Trust:
    positions, doubts = zip(*map(predicted, pairs), strict=True)
    true, doubt = misses(pairs, positions), np.concatenate(doubts)
    sure = doubt < SURE
    return Trust(
        rank_correlation=float(spearmanr(doubt, true).statistic),
        sure=float(sure.mean()),
        sure_error=float(np.median(true[sure])) if sure.any() else None,
        sure_but_wrong=float((sure & (true > WRONG)).mean()),
    )


@dataclass(frozen=True)
class Costs:
    """Each row has the fields of a Training, and its costs."""

    by_warps: list[dict[str, Any]]
    by_size: list[dict[str, Any]]


def training(quick: bool) -> Costs:
    counts, radii = (
        ((100, 5000), (2, 3)) if quick else ((100, 500, 1000, 5000, 20000), (2, 4, 6, 8))
    )
    by_warps = [Training(warps=count, radius=radii[-1]) for count in counts]
    by_warps.append(Training("affine", radius=radii[-1]))
    by_size = [Training(pattern=name, radius=radius) for name in PATTERNS for radius in radii]
    return Costs(
        [asdict(case) | case.costs() for case in by_warps],
        [asdict(case) | case.costs(peers=False) for case in by_size],
    )
