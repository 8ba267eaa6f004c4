"""Measure the command beside stock Cycles: `python -m shots.compare SHOT [render flags]`.

SHOT is a .blend that writes PNG files, or one of the built-in shots. Stock renders are kept, so a
second run costs only our own time. Times mean something only on an idle machine.
"""

import argparse
import math
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from blender_addon.messages import Request
from engine.blender import Worker, find_blender, run_module
from engine.files import read_json, write_json
from shots.cache import CACHE

# Training takes seeds from 1000 on.
BUILT_IN = {"fixed": 1, "slow": 9, "fast": 14}
SIZE = {"width": 256, "height": 144, "frames": 24, "samples": 256}
# Where the truth's pairs of frames start, as shares of the shot: irregular, to miss no interval.
TRUTH_PLACES = (0.09, 0.3, 0.6, 0.83)


def psnr(first: Path, second: Path, frames: list[int]) -> float:
    def pixels(folder: Path) -> np.ndarray:
        images = [Image.open(folder / f"{frame:04}.png").convert("RGB") for frame in frames]
        return np.array(images, float)

    return 10 * math.log10(255**2 / np.square(pixels(first) - pixels(second)).mean())


@dataclass(frozen=True)
class Stock:
    blend: Path
    script: str | None
    folder: Path

    def render(
        self, name: str, runs: list[tuple[int, int]], samples: int | None = None
    ) -> tuple[Path, float]:
        """The folder of a stock render's frames, and its wall time."""
        folder = self.folder / name
        if not (folder / "seconds.json").exists():
            started = time.perf_counter()
            run_module(
                find_blender(None),
                "shots.blender.stock",
                blend=str(self.blend),
                script=self.script,
                runs=runs,
                output=f"{folder}/####",
                samples=samples,
                truth=name.startswith("truth"),
            )
            write_json(folder / "seconds.json", time.perf_counter() - started)
        return folder, read_json(folder / "seconds.json")


def find_shot(name: str, folder: Path) -> Path:
    if name not in BUILT_IN:
        return Path(name).absolute()
    blend = folder / "shot.blend"
    if not blend.exists():
        recipe = SIZE | {"path": str(blend), "seed": BUILT_IN[name], "camera": name}
        run_module(find_blender(None), "shots.blender.generate", recipes=[recipe])
    return blend


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("shot", help=f"a .blend, or one of {', '.join(BUILT_IN)}")
    parser.add_argument("-P", dest="script", help="sets the shot's frames, size and samples")
    parser.add_argument("--peers", type=int, nargs="*", default=[], help="stock's sample counts")
    parser.add_argument("--stock-only", action="store_true", help="only fill the cache")
    arguments, flags = parser.parse_known_args()
    folder = CACHE / "compare" / Path(arguments.shot).stem
    folder.mkdir(parents=True, exist_ok=True)
    stock = Stock(find_shot(arguments.shot, folder), arguments.script, folder)
    scripts = [arguments.script] if arguments.script else []
    with Worker(find_blender(None)) as worker:
        frames = worker.open(Request(str(stock.blend), scripts=scripts)).frames
    whole = [(frames[0], frames[-1])]
    full, full_s = stock.render("full", whole)
    rows = [("full render", full, full_s)]
    rows += [
        (f"stock, {n} samples", *stock.render(f"stock-{n}", whole, n)) for n in arguments.peers
    ]

    if not arguments.stock_only:
        ours, report = folder / "ours", folder / "report.json"
        command = [Path(sys.executable).with_name("inbetween"), "render", stock.blend, *flags]
        command += ["-o", f"{ours}/####", "--report", report, *(f"-P{name}" for name in scripts)]
        started = time.perf_counter()
        subprocess.run([str(part) for part in command], check=True)
        rows.append(("inbetween", ours, time.perf_counter() - started))
        print(dict(Counter(tile["action"] for tile in read_json(report)["tiles"])))

    firsts = [frames[int(place * len(frames))] for place in TRUTH_PLACES]
    pairs = [(first, first + 1) for first in firsts]
    truth = stock.render("truth", pairs)[0] if arguments.peers else None
    for name, images, seconds in rows:
        line = f"{name:20} {seconds:6.1f} s  {full_s / seconds:5.2f}x"
        if images != full:
            line += f"  {psnr(images, full, frames):.2f} dB from the full render"
        if truth:
            line += (
                f"  {psnr(images, truth, [f for pair in pairs for f in pair]):.2f} dB from truth"
            )
        print(line)


if __name__ == "__main__":
    main()
