"""Make and score all the renders of a shot."""

import tempfile
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from engine.files import read_json, write_json
from engine.tiles import window
from shots.bench.catalogue import OURS, Entry
from shots.bench.metrics import Scores, decibels, read_picture, score
from shots.bench.renders import Renders, code_version


@dataclass(frozen=True)
class Run:
    seconds: float
    scores: Scores


@dataclass(frozen=True)
class OurRun(Run):
    pace: float  # stock's time beside this run, over its time in the sweep
    from_full: float  # PSNR against the full render
    rendered: float  # the share of pixels in key tiles
    tiles: list[tuple[float, float]]  # each filled tile's predicted error and true one, in dB


@dataclass(frozen=True)
class Result:
    name: str
    description: str
    loops: bool
    stock: dict[str, Run]  # the sweep, and "full"
    minterpolate: Run
    ours: dict[str, OurRun]


def retime(renders: Renders, record: dict[str, Any]) -> float:
    """How much slower the machine is now than when it made a stock render."""
    with tempfile.TemporaryDirectory() as folder:
        now = renders.stock(Path(folder), record["changes"], renders.judged)
    # Every stock render begins with the same frames.
    return float(sum(now["frame_s"]) / sum(record["frame_s"][: len(renders.judged)]))


def compare(renders: Renders, run: Run, record: dict[str, Any], full: Path) -> OurRun:
    folder, tiles = record["folder"], read_json(record["folder"] / "report.json")["tiles"]
    errors = {
        frame: np.square(read_picture(folder, frame) - read_picture(full, frame))
        for frame in renders.judged
    }
    places = [window((t["x"], t["y"], t["width"], t["height"])) for t in tiles]
    areas = [tile["width"] * tile["height"] for tile in tiles]
    return OurRun(
        run.seconds,
        run.scores,
        pace=record["pace"],
        from_full=decibels(np.mean(list(errors.values()))),
        rendered=float(np.average([tile["action"] == "rendered" for tile in tiles], weights=areas)),
        tiles=[
            (tile["predicted_error_db"], decibels(errors[tile["frame"]][place].mean()))
            for tile, place in zip(tiles, places, strict=True)
            if tile["frame"] in errors and tile["predicted_error_db"] is not None
        ],
    )


def measure(entry: Entry, wanted: list[str], truth_device: str) -> Result:
    """Our runs that were made earlier count too, wanted or not."""
    renders = Renders.open(entry)
    truth, vectors = renders.truth(truth_device), renders.vectors()

    def scored(record: dict[str, Any]) -> Run:
        path = record["folder"] / "scores.json"
        if not path.exists():
            write_json(path, asdict(score(record["folder"], truth, renders.pairs, vectors)))
        return Run(record["seconds"], Scores(**read_json(path)))

    records = {"full": renders.full()} | renders.sweep()
    stock = {name: scored(record) for name, record in records.items()}

    def make(flags: str, folder: Path) -> dict[str, Any]:
        record = renders.ours(folder, flags)
        psnr = scored(record | {"folder": folder}).scores.psnr
        nearest = min(stock, key=lambda name: abs(stock[name].scores.psnr - psnr))
        return record | {"pace": retime(renders, records[nearest])}

    ours = {}
    for name, flags in OURS.items():
        place = f"ours-{code_version()}/{name}"
        if name in wanted or (renders.folder / place / "run.json").exists():
            record = renders.kept(place, partial(make, flags))
            ours[name] = compare(renders, scored(record), record, records["full"]["folder"])
    width, height = renders.size
    description = f"{len(renders.frames)} frames of {width}x{height}, {renders.samples} samples"
    return Result(entry.name, description, entry.loops, stock, scored(renders.minterpolate()), ours)
