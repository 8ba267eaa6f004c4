"""Account for each second of a job once: by frame, by stage, and by what was being done."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil

import engine
from engine.files import naming

type Run = tuple[dict[str, Any], list[dict[str, Any]]]  # its machine and its laps

NAME, TASK_NAME = "times.jsonl", "times.{}.jsonl"
# What a stage's seconds go to, when they go to nothing else.
MAIN_WORK = {"plan": "planning", "fill": "filling", "finish": "compositing", "stock": "stock"}
ACTIVITIES = ("loading", "tracing", "denoising", "io", *MAIN_WORK.values(), "other")
# Since the last lap.
spent: dict[str, float] = defaultdict(float)


def book(activity: str, seconds: float) -> None:
    # What another thread does meanwhile takes no wall time of its own.
    if threading.current_thread() is threading.main_thread():
        spent[activity] += seconds


@contextmanager
def doing(activity: str) -> Iterator[None]:
    """These must not be nested."""
    started = time.perf_counter()
    yield
    book(activity, time.perf_counter() - started)


@lru_cache(1)
def family(_period: int) -> list[psutil.Process]:
    """Kept for a while, since finding it reads every process of the machine."""
    own = psutil.Process()
    return [own, *own.children(recursive=True)]


def cpu_seconds() -> float:
    """Of this process and its Blenders, living or not."""
    total = 0.0
    for process in family(int(time.monotonic() / 5)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


class Timesheet:
    """Each lap is added to the job's file at once, so a stopped run keeps its times."""

    def __init__(self, folder: Path, machine: dict[str, Any], task: str = "") -> None:
        # Shared storage may mix up what several machines append to one file.
        self.path = folder / (TASK_NAME.format(task) if task else NAME)
        self.wall, self.cpu = engine.STARTED, 0.0
        self._add({"machine": machine})
        self.lap("start", None)

    def _add(self, line: dict[str, Any]) -> None:
        # The break comes first, to part this from a line that was cut short.
        with naming(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps(line)}")

    def lap(self, stage: str, frame: int | None) -> float:
        """Book the time since the last lap, and return it."""
        wall, cpu = time.perf_counter(), cpu_seconds()
        seconds = wall - self.wall
        spent[MAIN_WORK.get(stage, "other")] += max(seconds - sum(spent.values()), 0)
        times = {"wall_s": seconds, "cpu_s": max(cpu - self.cpu, 0)}
        times |= {f"{activity}_s": part for activity, part in spent.items()}
        self._add({"stage": stage, "frame": frame} | {k: round(v, 5) for k, v in times.items()})
        self.wall, self.cpu = wall, cpu
        spent.clear()
        return seconds


def read_sheet(path: Path) -> list[Run]:
    runs: list[Run] = []
    with suppress(FileNotFoundError):
        for text in path.read_bytes().splitlines():
            with suppress(ValueError, IndexError):  # a line that is damaged, or being written
                line = json.loads(text)
                if "machine" in line:
                    runs.append((line["machine"], []))
                else:
                    runs[-1][1].append(line)
    return runs


def task_sheets(folder: Path) -> list[Path]:
    return sorted(folder.glob(TASK_NAME.format("*")))


def read_runs(folder: Path) -> list[Run]:
    """A farm's tasks together count as one run."""
    tasks = [run for path in task_sheets(folder) for run in read_sheet(path)]
    farm = [(tasks[0][0], [lap for _, laps in tasks for lap in laps])] if tasks else []
    return farm + read_sheet(folder / NAME)
