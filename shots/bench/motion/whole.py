"""What correcting the vectors gains in whole renders."""

import math
from functools import partial
from pathlib import Path
from statistics import fmean

from shots.bench.catalogue import VECTORLESS, find_shot
from shots.bench.metrics import score
from shots.bench.renders import Renders

OTHERS = "character", "fast"
RUNS = {"budget-0.2": "--budget 0.2", "uncorrected": "--budget 0.2 --cycles-vectors"}
DOUBLING_DB = 1.5  # what twice the time is worth


def both_ways(name: str, cache: Path) -> tuple[list[str], float]:
    """The table's cells, and the gain at equal time."""
    renders = Renders.open(find_shot(name, {}, cache))
    truth, vectors, times, scores = renders.truth("CPU"), renders.vectors(), [], []
    for run, flags in RUNS.items():
        record = renders.current(f"motion-{run}", partial(renders.ours, flags=flags))
        times.append(record["seconds"])
        scores.append(score(record["folder"], truth, renders.pairs, vectors).psnr)
    cells = [f"{psnr:.2f} dB in {s:.0f} s" for psnr, s in zip(scores, times, strict=True)]
    return cells, scores[0] - scores[1] - DOUBLING_DB * math.log2(times[0] / times[1])


def whole_renders(cache: Path) -> list[list[str]]:
    rows = [["`--budget 0.2`", "Corrected", "Cycles' vectors", "Gain at equal time"]]
    for names in VECTORLESS, OTHERS:
        found = {name: both_ways(name, cache) for name in names}
        rows += [[name, *cells, f"{gain:+.2f} dB"] for name, (cells, gain) in found.items()]
        rows.append(["Mean", "", "", f"{fmean(gain for _, gain in found.values()):+.2f} dB"])
    return rows
