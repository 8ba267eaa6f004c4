"""Read between runs, along the curve of time against quality."""

from collections.abc import Callable, Iterable

import numpy as np

from shots.bench.measure import Run
from shots.bench.metrics import Scores


def frontier(runs: Iterable[Run]) -> list[Run]:
    """The best that any time buys: runs by time, less those under the line between two others."""

    def slope(first: Run, second: Run) -> float:
        gain = second.scores.psnr - first.scores.psnr
        return gain / (float(np.log(second.seconds / first.seconds)) + 1e-9)

    kept: list[Run] = []
    for run in sorted(runs, key=lambda run: (run.seconds, -run.scores.psnr)):
        if kept and run.scores.psnr <= kept[-1].scores.psnr:
            continue
        while len(kept) > 1 and slope(kept[-2], kept[-1]) < slope(kept[-1], run):
            kept.pop()
        kept.append(run)
    return kept


def seconds_for(runs: Iterable[Run], psnr: float) -> float:
    """Beyond the best run, its time. Below the worst, the time falls as with no denoiser."""
    best = frontier(runs)
    logs, scores = np.log([run.seconds for run in best]), [run.scores.psnr for run in best]
    return float(np.exp(np.interp(psnr, scores, logs)) * 10 ** (min(psnr - scores[0], 0) / 10))


def score_at(runs: Iterable[Run], seconds: float, read: Callable[[Scores], float]) -> float:
    """Outside the runs' times, the nearest run's score."""
    best = frontier(runs)
    logs = np.log([run.seconds for run in best])
    return float(np.interp(np.log(seconds), logs, [read(run.scores) for run in best]))
