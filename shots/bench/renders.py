"""Make a shot's renders, ours and the peers'. Each is kept in a folder, and made only once."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import engine
from blender_addon.messages import InbetweenError, Request
from engine.blender import Worker, find_blender, run_module
from engine.files import atomic, read_json, write_json
from engine.fingerprint import dependency_dates
from engine.render import trace
from engine.settings import Settings
from shots.bench.catalogue import FEWEST_FRAMES, Entry
from shots.bench.minterpolate import between

# Where the truth's pairs of frames start, as shares of the shot: irregular, to miss no interval.
TRUTH_PLACES = (0.0, 0.3, 0.6, 0.87)
ENGINE = sys.executable, "-m", "engine"
TRUTH_SEED = 7919  # any that no shot uses as its own


@cache
def code_version() -> str:
    """Our runs are made again whenever the product changes."""
    root, digest = Path(engine.__file__).parent.parent, hashlib.sha256()
    for package in "blender_addon", "engine", "triton_kernels":
        for path in sorted((root / package).rglob("*")):
            if path.suffix in (".py", ".safetensors"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:8]


def failure(said: str) -> InbetweenError:
    return InbetweenError(said.strip().rpartition("inbetween: ")[2])


def run_command(
    *arguments: str | Path, start: Sequence[str] = ENGINE, env: dict[str, str] | None = None
) -> float:
    started, env = time.perf_counter(), os.environ | (env or {})
    done = subprocess.run([*start, *arguments], capture_output=True, text=True, env=env)
    if done.returncode:
        raise failure(done.stderr)
    return time.perf_counter() - started


@cache
def warm_up() -> None:
    """An install compiles its kernels once, which is no cost of a shot."""
    with tempfile.TemporaryDirectory() as folder:
        run_command("demo", "--tiny", "--to", folder)


@dataclass(frozen=True)
class Renders:
    entry: Entry
    folder: Path
    frames: list[int]
    samples: int
    size: tuple[int, int]

    @classmethod
    def open(cls, entry: Entry) -> Renders:
        blender, source = find_blender(None), entry.source
        entry.folder.mkdir(parents=True, exist_ok=True)
        with Worker(blender) as worker:
            if not entry.blend.exists():
                if not isinstance(source, Path):
                    recipe, source = source, worker.exchange / "built.blend"
                    recipes = [recipe | {"path": str(source)}]
                    run_module(blender, "shots.blender.generate", recipes=recipes)
                files = {"blend": str(source), "copy": str(entry.blend)}
                run_module(blender, "shots.blender.prepare", **files, changes=entry.changes)
            shot = worker.open(Request(str(entry.blend)))
        if len(shot.frames) < FEWEST_FRAMES:
            raise InbetweenError(
                f"{entry.name} has fewer than {FEWEST_FRAMES} frames: see --frames."
            )
        if reason := Settings().stock_reason(shot, shot.layers[0]):
            raise InbetweenError(f"{entry.name} would get the full render: {reason}.")
        facts = json.dumps([shot.blender, dependency_dates(shot)]).encode()
        folder = entry.folder / hashlib.sha256(facts).hexdigest()[:8]
        return cls(entry, folder, shot.frames, shot.layers[0].samples, (shot.width, shot.height))

    def after(self, frame: int) -> int:
        return self.frames[(frame - self.frames[0] + 1) % len(self.frames)]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The truth's frames. A loop's last pair is its join."""
        firsts = [self.frames[int(place * (len(self.frames) - 2))] for place in TRUTH_PLACES]
        if self.entry.loops:
            firsts[0], firsts[-1] = self.frames[2], self.frames[-1]
        return [(first, self.after(first)) for first in firsts]

    @property
    def judged(self) -> list[int]:
        return sorted({frame for pair in self.pairs for frame in pair})

    def kept(self, name: str, make: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        """The record of a timed render. One that was cut short is begun again."""
        folder = self.folder / name
        if not (folder / "run.json").exists():
            print(f"{self.entry.name}: {name}", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            write_json(folder / "run.json", make(folder))
        record: dict[str, Any] = read_json(folder / "run.json")
        return record | {"folder": folder}

    def current(self, name: str, make: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        """As `kept`, but made again whenever the product changes."""
        return self.kept(f"ours-{code_version()}/{name}", make)

    def stock(
        self, folder: Path, changes: dict[str, Any], frames: list[int], device: str = "CPU"
    ) -> dict[str, Any]:
        started = time.perf_counter()
        arguments = {"blend": str(self.entry.blend), "frames": frames, "folder": str(folder)}
        run_module(
            find_blender(None), "shots.blender.stock", **arguments, changes=changes, device=device
        )
        wall_s, frame_s = time.perf_counter() - started, read_json(folder / "frames.json")
        # Starting, and loading the scene in the first frame, happen once however long the shot.
        rest_s = (len(self.frames) - len(frames)) * fmean(frame_s[1:] or [0])
        return {"seconds": wall_s + rest_s, "frame_s": frame_s, "changes": changes}

    def truth(self, device: str) -> Path:
        folder = self.folder / "truth"
        if not all((folder / f"{frame}.png").exists() for frame in self.judged):
            print(f"{self.entry.name}: truth", file=sys.stderr, flush=True)
            changes = {
                "samples": 4 * self.samples,
                "use_adaptive_sampling": False,
                "seed": TRUTH_SEED,
            }
            self.stock(folder, {f"cycles.{k}": v for k, v in changes.items()}, self.judged, device)
        return folder

    def vectors(self) -> np.ndarray:  # [pairs, H, W, 4]
        """Cycles' vector pass for the first frame of each pair."""
        path = self.folder / "vectors.npy"
        if not path.exists():
            with Worker(find_blender(None)) as worker:
                worker.open(Request(str(self.entry.blend)))
                found = [trace(worker, first, 4).passes["Vector"] for first, _ in self.pairs]
            with atomic(path) as partial, partial.open("wb") as file:
                np.save(file, found)
        return np.asarray(np.load(path))

    def full(self) -> dict[str, Any]:
        # The frame after each pair is for `minterpolate`.
        frames = [*self.judged, *(self.after(second) for _, second in self.pairs)]
        frames = list(dict.fromkeys(frames))
        return self.kept("full", lambda folder: self.stock(folder, {}, frames))

    def sweep(self) -> dict[str, dict[str, Any]]:
        """Stock Cycles with fewer samples, or a higher noise threshold."""
        counts = {max(self.samples // part, 1) for part in (64, 32, 16, 8, 4, 2)}
        settings = {f"samples-{count}": {"cycles.samples": count} for count in sorted(counts)} | {
            f"threshold-{noise}": {
                "cycles.use_adaptive_sampling": True,
                "cycles.adaptive_threshold": noise,
            }
            for noise in (0.1, 0.03)
        }
        return {
            name: self.kept(name, lambda folder, c=changes: self.stock(folder, c, self.judged))  # type: ignore[misc]
            for name, changes in settings.items()
        }

    def minterpolate(self) -> dict[str, Any]:
        """The full render of every second frame, and FFmpeg's motion interpolation between."""
        full = self.full()

        def make(folder: Path) -> dict[str, Any]:
            seconds = []
            for first, second in self.pairs:
                ends = [full["folder"] / f"{frame}.png" for frame in (first, self.after(second))]
                started = time.perf_counter()
                between(*ends).save(folder / f"{second}.png")
                seconds.append(time.perf_counter() - started)
                shutil.copy(ends[0], folder)
            saved_s = len(self.frames) // 2 * (fmean(full["frame_s"][1:]) - fmean(seconds))
            return {"seconds": full["seconds"] - saved_s}

        return self.kept("minterpolate", make)

    @staticmethod
    def places(folder: Path) -> list[str]:
        """The flags that put a run's frames, job and report there."""
        # Blender reads braces in a path as a template.
        output = f"{folder}/#".replace("{", "{{").replace("}", "}}")
        return ["-o", output, "--job", str(folder / "job"), "--report", str(folder / "report.json")]

    def ours(self, folder: Path, flags: str) -> dict[str, Any]:
        warm_up()
        arguments = *flags.split(), *self.places(folder)
        return {"seconds": run_command("render", self.entry.blend, *arguments)}
