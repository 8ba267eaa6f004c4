"""Whole jobs, on shots that nothing was tuned to. Each part returns the rows of a table."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from blender_addon.messages import Request
from engine.blender import Worker, find_blender
from engine.render import denoise, trace
from shots.bench.curves import seconds_for
from shots.bench.measure import Run
from shots.bench.metrics import score
from shots.bench.renders import TRUTH_SEED, Renders
from shots.bench.speed.watching import watched

type Rows = list[list[str]]
type Opener = Callable[[str], Renders]  # a shot, by its name

MAIN = "budget-0.2", "--budget 0.2"


def label(renders: Renders) -> str:
    return "x".join(map(str, renders.size))


def peers(renders: Renders, folder: Path) -> dict[str, float]:
    """Seconds for stock Blender to open the file, and to denoise a frame each way."""
    started = time.perf_counter()
    renders.stock(folder, {}, [])
    found = {"open": time.perf_counter() - started}
    with Worker(find_blender(None)) as worker:
        worker.open(Request(str(renders.entry.blend)))
        passes = trace(worker, renders.frames[0], 1).passes
        for name in "quick", "quick", "exact":  # The first loads the denoiser.
            started = time.perf_counter()
            denoise(worker, passes, exact=name == "exact")
            found[name] = time.perf_counter() - started
    return found


def overheads(shot: Opener) -> Rows:
    columns = [
        [
            "At `--budget 0.2`",
            "Everything but path tracing",
            *("Of that: loading", "denoising", "planning", "filling"),
            "Planning and fill, µs a pixel",
            "OpenImageDenoise as Cycles runs it",
            "Without its prefilter",
            "Start to first probe",
            "Stock Blender opening the file",
            "Cores kept busy",
        ]
    ]
    for renders in map(shot, ("small", "large")):
        run, peer = watched(renders, *MAIN), renders.current("peers", partial(peers, renders))
        parts = (run[f"{name}_s"] for name in ("loading", "denoising", "planning", "filling"))
        ours = (run["planning_s"] + run["filling_s"]) / run["frames"]
        columns.append(
            [
                label(renders),
                *(f"{s / run['seconds']:.0%}" for s in (run["seconds"] - run["tracing_s"], *parts)),
                *(
                    f"{1e6 * s / np.prod(renders.size):.1f}"
                    for s in (ours, peer["exact"], peer["quick"])
                ),
                *(f"{seconds:.1f} s" for seconds in (run["first_probe_s"], peer["open"])),
                f"{run['cpu_s'] / run['seconds']:.2f}",
            ]
        )
    return [list(row) for row in zip(*columns, strict=True)]


def headline(shot: Opener) -> Rows:
    """To be affordable, on one pair of frames, with a full render of another seed as the truth."""
    renders = shot("large")
    pair, vectors = renders.pairs[1], renders.vectors()[1:2]

    def stock(name: str, changes: dict[str, int]) -> dict[str, Any]:
        return renders.current(name, lambda folder: renders.stock(folder, changes, list(pair)))

    def scored(record: dict[str, Any]) -> Run:
        return Run(record["seconds"], score(record["folder"], full["folder"], [pair], vectors))

    full = stock("other-seed", {"cycles.seed": TRUTH_SEED})
    counts = [renders.samples // part for part in (2, 4, 8)]
    sweep = {
        f"Stock, {n} samples": scored(stock(f"pair-{n}", {"cycles.samples": n})) for n in counts
    }
    ours = {"No flags": watched(renders, "balanced", ""), "`--budget 0.2`": watched(renders, *MAIN)}
    rows = [[label(renders), "Time", "Speed-up", "PSNR", "Stock needs"]]
    rows.append(["Full render", f"{full['seconds']:.0f} s", "", "", ""])
    for name, run in (sweep | {name: scored(record) for name, record in ours.items()}).items():
        needs = seconds_for(sweep.values(), run.scores.psnr) / run.seconds
        over = "over " * (run.scores.psnr > max(each.scores.psnr for each in sweep.values()))
        times = f"{run.seconds:.0f} s", f"{full['seconds'] / run.seconds:.1f}x"
        rows.append(
            [name, *times, f"{run.scores.psnr:.1f}", f"{over}{needs:.2f}x" * (name in ours)]
        )
    return rows


def footprints(runs: list[tuple[Renders, int, str]]) -> Rows:
    rows = [["Job", "Seconds a frame", "Engine's peak memory", "Peak scratch disk"]]
    for renders, count, flags in runs:
        run = watched(renders, f"first-{count}", f"-e {count} {flags}")
        frame_s = (run["seconds"] - run["first_probe_s"]) / count
        sizes = f"{run['memory'] / 1e9:.2f} GB", f"{run['scratch'] / 1e6:,.1f} MB"
        rows.append([f"{count:,} frames of {label(renders)}, `{flags}`", f"{frame_s:.3f}", *sizes])
    return rows


def length(shot: Opener) -> Rows:
    renders = shot("long")
    counts = len(renders.frames) // 10, len(renders.frames)
    return footprints([(renders, count, "--budget 0.5") for count in counts])


def memory(shot: Opener) -> Rows:
    """A whole chunk, with one keyframe and no other tiles."""
    return footprints([(shot("huge"), 7, "--full-frames 1 --budget 0.01")])
