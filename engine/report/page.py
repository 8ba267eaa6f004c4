"""The report as one web page that needs no other file."""

from base64 import b64encode
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from engine.job import Job
from engine.report.build import summed
from engine.report.tiles import ACTIONS

# The first four are those of Briedis et al.
STAGES = {
    "probe": "Buffers",
    "tiles": "Beauty",
    "plan": "Interval estimation",
    "fill": "Interpolation",
    "finish": "Compositing and output",
    "stock": "Full renders",
    "start": "Start",
    "other": "Other",
}
WORST_FRAMES = 8


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def packed(values: Any) -> str:
    """A byte for each tile."""
    return b64encode(np.clip(np.round(values), 0, 255).astype(np.uint8).tobytes()).decode()


def describe(tiles: list[dict[str, Any]]) -> dict[str, Any]:
    """One view layer of one frame."""
    areas = [tile["width"] * tile["height"] for tile in tiles]
    actions = np.array([ACTIONS.index(tile["action"]) for tile in tiles])
    seconds = np.array([tile["probe_s"] + tile["beauty_s"] + tile["fill_s"] for tile in tiles])
    decibels = np.array([tile["predicted_error_db"] or np.inf for tile in tiles])
    error = np.average(10 ** (-decibels / 10), weights=areas)
    return {
        "frame": tiles[0]["frame"],
        "layer": tiles[0]["view_layer"],
        "rendered": round(np.average(actions == 2, weights=areas), 3),
        "reduced": round(np.average(actions == 1, weights=areas), 3),
        "error": round(-10 * np.log10(error), 1) if error else None,
        "worst": round(decibels.min(), 1) if error else None,
        "slowest": seconds.max(),
        "actions": packed(actions),
        "seconds": packed(255 * seconds / (seconds.max() or 1)),
        "errors": packed(2 * decibels),
    }


def picture(job: Job, frame: int) -> str | None:
    with suppress(FileNotFoundError):
        return b64encode(job.thumbnail(frame).read_bytes()).decode()
    return None


def as_html(report: dict[str, Any], job: Job, blend: str) -> str:
    by_layer = groupby(report["tiles"], itemgetter("frame", "view_layer"))
    views = [describe(list(tiles)) for _, tiles in by_layer]
    filled = (index for index, view in enumerate(views) if view["error"])
    pages = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["clock"] = clock
    totals = {row["stage"]: row for row in summed(report["times"], "stage")}
    return pages.get_template("page.html").render(
        report=report,
        name=Path(blend).name,
        shot=job.shot,
        stages=[(title, totals[stage]) for stage, title in STAGES.items() if stage in totals],
        views=views,
        worst=sorted(filled, key=lambda index: views[index]["worst"])[:WORST_FRAMES],
        data={
            "size": [job.shot.width, job.shot.height],
            "tile": job.settings.tile,
            "views": views,
            "pictures": {view["frame"]: picture(job, view["frame"]) for view in views},
        },
    )
