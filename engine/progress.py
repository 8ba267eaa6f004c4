"""Show how far a run has come."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

import engine
from engine.timesheet import Timesheet

# Until a stage has run, it is taken to cost this many probes.
GUESSES = {"probe": 1, "plan": 0.3, "tiles": 3, "fill": 0.3, "finish": 0.1, "stock": 1}


class Progress:
    def __init__(self, style: str, timesheet: Timesheet) -> None:
        self.style, self.timesheet = style, timesheet
        self.seconds: dict[str, float] = defaultdict(float)
        self.done: dict[str, float] = defaultdict(float)
        self.frame = 0  # that is being worked on
        self.left: dict[str, float] = defaultdict(float)  # frames' worth of each stage
        self.bar = tqdm(
            total=1,
            bar_format="{percentage:3.0f}% |{bar:20}| {desc}",
            disable=style != "text",
            leave=False,
            delay=0.01,
        )

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - engine.STARTED

    def seconds_left(self) -> float | None:
        rates = {stage: self.seconds[stage] / done for stage, done in self.done.items() if done}
        unit = rates.get("probe") or rates.get("stock")
        if unit is None:
            return None
        return sum(
            max(frames, 0) * rates.get(stage, unit * GUESSES[stage])
            for stage, frames in self.left.items()
        )

    def show(self, stage: str, frame: int) -> None:
        self.frame, left = frame, self.seconds_left()
        share = 0 if left is None else self.elapsed / (self.elapsed + left)
        if self.style == "json":
            line = {"stage": stage, "frame": frame, "done": share, "left_s": left}
            print(json.dumps(line), flush=True)
        clock = "?" if left is None else tqdm.format_interval(left)
        self.bar.n = share
        self.bar.set_description_str(f"{stage}, frame {frame}, {clock} left")

    def expect(self, frames: dict[str, int]) -> None:
        """Say how many frames' worth of each stage is left."""
        self.left = defaultdict(float, frames)

    def lap(self, stage: str, frame: int | None) -> None:
        self.seconds[stage] += self.timesheet.lap(stage, frame)

    @contextmanager
    def stage(self, stage: str, frame: int, frames: float = 1) -> Iterator[None]:
        """Time one step of a stage, which does this many frames' worth of it."""
        self.show(stage, frame)
        self.timesheet.lap("other", None)
        try:
            yield
        finally:
            self.lap(stage, self.frame)
        self.done[stage] += frames
        self.left[stage] -= frames

    def say(self, text: str) -> None:
        if self.style == "json":
            print(json.dumps({"message": text}), flush=True)
        else:
            tqdm.write(text)
