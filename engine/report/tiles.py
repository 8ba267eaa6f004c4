"""The report's entry for each tile."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from engine.job import Job

ACTIONS = ("interpolated", "reduced", "rendered")


def stock_seconds(job: Job, frame: int) -> float | None:
    """What this layer of a frame took in the full render, or None if it was interpolated."""
    if stock := job.layers[0].record("stock", frame):
        return float(stock.get("seconds", 0) / len(job.layers))
    return job.record("whole", frame).get("seconds")


def frame_tiles(job: Job, frame: int) -> Iterator[dict[str, Any]]:
    areas, key_samples = job.grid.areas(), job.layer.samples
    stock_s = stock_seconds(job, frame)
    plan, tiles = (job.record(s, frame) if stock_s is None else {} for s in ("plan", "tiles"))
    nothing = np.zeros_like(areas)
    samples = np.array(plan.get("samples", [key_samples] * len(areas)))
    probe_s = job.record("probe", frame).get("tile_s", nothing)
    beauty_s = tiles.get("tile_s", areas * (stock_s or 0))
    filled = areas * (samples < key_samples)
    fill_s = job.record("fill", frame).get("seconds", 0) * filled / (filled.sum() or 1)
    probe_samples, (left, top) = job.levels[0], job.shot.corner
    for index, (x, y, width, height) in enumerate(job.grid.rectangles()):
        count = int(samples[index])
        action = ACTIONS[2 if count == key_samples else count > probe_samples]
        alone = action != "interpolated" and tiles and not tiles["merged"][index]
        yield {
            "frame": frame,
            "view_layer": job.layer.name,
            "x": x + left,
            "y": y + top,
            "width": width,
            "height": height,
            "action": action,
            "samples": count,
            "probe_s": round(float(probe_s[index]), 6),
            "beauty_s": round(float(beauty_s[index]), 6),
            "fill_s": round(float(fill_s[index]), 6),
            "timing": "measured" if alone else "apportioned",
            "predicted_error_db": plan["predicted_error_db"][index] if plan else None,
        }
