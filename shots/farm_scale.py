"""Simulate a long shot on many workers, from a finished farm job's task times."""

import argparse
import heapq
import random
from collections import defaultdict
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from engine.chunks import split
from engine.farm.tasks import Task, graph, shared_frames
from engine.header import read_header, read_job
from engine.timesheet import TASK_NAME, read_sheet

# How often a file of pixels crosses the network: its writing, its checks and each stage's reading.
CROSSINGS = {"probe": 5, "tiles": 4, "fill": 2}


class Cost(NamedTuple):
    seconds: float
    traffic: float  # bytes


def recorded(folder: Path, scale: float, scene_bytes: float) -> dict[str, list[Cost]]:
    """Each kind of task's costs, as if frames had `scale` times the pixels."""
    job, found = read_job(folder)[0], defaultdict(list)
    chunks = split(job.shot, job.frames, read_header(folder)["farm"]["longest_chunk"])
    for task in graph(chunks):
        _, laps = read_sheet(folder / TASK_NAME.format(task.name))[0]
        seconds = sum(lap["wall_s"] * (1 if lap["stage"] == "start" else scale) for lap in laps)
        frames = chunks[task.number].own_frames if task.kind == "chunk" else []
        frames = [shared_frames(chunks)[task.number]] if task.kind == "key" else frames
        traffic = sum(
            times * layer.record(stage, frame).get("file_bytes", 0)
            for stage, times in CROSSINGS.items()
            for layer in job.layers
            for frame in frames
        )
        found[task.kind].append(Cost(seconds, scene_bytes + scale * traffic))
    return found


def makespan(
    needs: dict[Task, list[Task]], costs: dict[Task, Cost], workers: int, bandwidth: float
) -> float:
    """Storage serves one task at a time, and a task moves all its bytes before it computes."""
    order = TopologicalSorter(needs)
    order.prepare()
    ready: list[Task] = []
    running: list[tuple[float, Task]] = []
    now = storage_free = 0.0
    while order.is_active():
        ready += order.get_ready()
        while ready and len(running) < workers:
            task = ready.pop(0)
            storage_free = max(storage_free, now) + costs[task].traffic / bandwidth
            heapq.heappush(running, (storage_free + costs[task].seconds, task))
        now, task = heapq.heappop(running)
        order.done(task)
    return now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("job", type=Path)
    add("--frames", type=int, default=2000)
    add("--scale", type=float, default=1, help="times the job's pixels")
    add("--scene-mb", type=float, default=500, help="that each task loads")
    add("--gigabits", type=float, default=10, help="a second, that the storage serves")
    flags, rng = parser.parse_args(), random.Random(0)
    frames, kinds = (
        list(range(flags.frames)),
        recorded(flags.job, flags.scale, flags.scene_mb * 1e6),
    )
    shot = replace(read_job(flags.job)[0].shot, frames=frames, step=1, cameras=[""] * len(frames))
    needs = graph(split(shot, frames, read_header(flags.job)["farm"]["longest_chunk"]))
    costs = {task: rng.choice(kinds[task.kind]) for task in needs}
    seconds, traffic = map(sum, zip(*costs.values(), strict=True))
    print(f"{len(needs)} tasks, {seconds / 3600:.1f} machine hours, {traffic / 1e9:.0f} GB moved")
    for workers in 10, 100, 1000:
        taken = makespan(needs, costs, workers, flags.gigabits * 1e9 / 8)
        print(f"{workers:5} workers: {taken / 60:7.1f} min, {seconds / taken / workers:.0%} busy")


if __name__ == "__main__":
    main()
