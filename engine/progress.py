"""Show how far a run has come."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

import engine
from engine.tally import Tally
from engine.timesheet import Timesheet

# Until a stage has run, it is taken to cost this many probes.
GUESSES = {"probe": 1, "plan": 0.3, "tiles": 3, "fill": 0.3, "finish": 0.1, "stock": 1}
# These leave a frame with something to show.
FRUITFUL = ("fill", "finish", "stock")


def tell(style: str, text: str, **fields: Any) -> None:
    """One line of output: the fields for a program, or else the text, if there is any."""
    if style == "json":
        print(json.dumps(fields), flush=True)
    elif text:
        tqdm.write(text)
        sys.stdout.flush()


class Progress:
    def __init__(self, style: str, timesheet: Timesheet, tally: Tally | None = None) -> None:
        self.style, self.timesheet, self.tally = style, timesheet, tally
        self.seconds: dict[str, float] = defaultdict(float)
        self.done: dict[str, float] = defaultdict(float)
        self.frame = 0  # that is being worked on
        self.share = 0.0  # of the run, that is done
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

    def log(self, text: str, **fields: Any) -> None:
        """What the bar stands in for."""
        if self.style != "text":
            tell(self.style, text, **fields)

    def show(self, stage: str, frame: int) -> None:
        self.frame, left = frame, self.seconds_left()
        # The time left may grow, but a farm does not expect progress to fall.
        now = 0 if left is None else self.elapsed / (self.elapsed + left)
        share = self.share = max(self.share, now)
        clock = "?" if left is None else tqdm.format_interval(left)
        text = f"Fra:{frame} | {stage} | Remaining:{clock} | Progress: {share:.0%}"
        self.log(text, stage=stage, frame=frame, done=share, left_s=left)
        self.bar.n = share
        self.bar.set_description_str(f"{stage}, frame {frame}, {clock} left")

    def expect(self, frames: dict[str, int]) -> None:
        """Say how many frames' worth of each stage is left."""
        self.left = defaultdict(float, frames)

    def count(self, stage: str, frames: float) -> None:
        self.done[stage] += frames
        self.left[stage] -= frames

    def lap(self, stage: str, frame: int | None) -> None:
        self.seconds[stage] += self.timesheet.lap(stage, frame)
        if self.tally and stage in FRUITFUL and frame is not None:
            self.tally.count(frame)

    @contextmanager
    def stage(self, stage: str, frame: int, frames: float = 1) -> Iterator[None]:
        """Time one step of a stage, which does this many frames' worth of it."""
        self.show(stage, frame)
        self.timesheet.lap("other", None)
        try:
            yield
        finally:
            self.lap(stage, self.frame)
        self.count(stage, frames)
        if self.tally and stage == "probe" and self.tally.glimpse(frame):
            self.log("", stage=stage, probed=frame)
        for line in self.tally.news(self.elapsed) if self.tally and stage in FRUITFUL else ():
            # In Blender's own words, which farms look for.
            self.log("\n".join(f"Saved: '{file}'" for file in line["files"]), stage="ready", **line)

    def say(self, text: str) -> None:
        tell(self.style, text, message=text)
