"""Run the parts of the speed benchmark, and write their tables."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import torch

from shots.bench.catalogue import SPEED_PARTS, find_shot, picture
from shots.bench.page import renew
from shots.bench.renders import Renders
from shots.bench.speed import jobs
from shots.bench.speed.interfaces import interfaces
from shots.bench.speed.replay import gpu_costs
from shots.bench.tables import markdown
from shots.predictor_speed import one_thread
from shots.speed import COLUMNS, enlarged, time_kernels


def kernels(shot: jobs.Opener) -> jobs.Rows:
    """On one thread of the CPU, with the motion of `fast`."""
    vectors = torch.from_numpy(shot("fast").vectors()[1])
    flow = vectors.permute(2, 0, 1)[2:] * torch.tensor([-1, 1]).view(2, 1, 1)
    sizes = ("splat", 1080), ("splat", 2160), ("synthesis", 540)
    with one_thread():
        rows = [row for part, size in sizes for row in time_kernels(enlarged(flow, size), [part])]
    return [[*row[:4], row[-1]] for row in (COLUMNS, *rows)]


PARTS: dict[str, Callable[[jobs.Opener], jobs.Rows]] = {
    part.__name__.replace("_", "-"): part
    for part in (
        kernels,
        jobs.overheads,
        jobs.headline,
        jobs.length,
        jobs.memory,
        interfaces,
        gpu_costs,
    )
}


def open_shot(cache_folder: Path, tiny: bool, name: str) -> Renders:
    changes = picture(48, 32, 16) | {"frame_start": 1, "frame_end": 20} if tiny else {}
    return Renders.open(find_shot(name, changes, cache_folder))


def publish_speed(parts: Sequence[str], cache_folder: Path, to: Path, quick: bool) -> Iterator[str]:
    """Yield each table once it is written."""
    to.mkdir(parents=True, exist_ok=True)
    shot = cache(partial(open_shot, cache_folder, quick))
    for part in parts or SPEED_PARTS:
        table = markdown(PARTS[part](shot))
        renew(to / "speed.md", "# Speed\n", {part: table})
        yield table
