"""The timing report of a job."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from engine.job import Job

FORMAT_VERSION = 1


def frame_tiles(job: Job, frame: int, layer: str) -> Iterator[dict[str, Any]]:
    areas, key_samples = job.grid.areas(), job.shot.samples
    plan, tiles = job.record("plan", frame), job.record("tiles", frame)
    nothing = np.zeros_like(areas)
    samples = np.array(plan.get("samples", [key_samples] * len(areas)))
    probe_s = job.record("probe", frame).get("tile_s", nothing)
    stock_s = job.record("stock", frame).get("seconds", 0) / len(job.shot.view_layers)
    beauty_s = tiles.get("tile_s", areas * stock_s)
    filled = areas * (samples < key_samples)
    fill_s = job.record("fill", frame).get("seconds", 0) * filled / (filled.sum() or 1)
    for index, (x, y, width, height) in enumerate(job.grid.rectangles()):
        count = int(samples[index])
        action = "reduced" if count > job.levels[0] else "interpolated"
        action = "rendered" if count == key_samples else action
        alone = action != "interpolated" and tiles and not tiles["merged"][index]
        yield {
            "frame": frame,
            "view_layer": layer,
            "x": x,
            "y": y,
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


def estimated_full_seconds(job: Job) -> float:
    return sum(job.full_seconds(frame) for frame in job.frames)


def build_report(job: Job, stages: dict[str, float]) -> dict[str, Any]:
    """All but `wall_s`, which the caller adds last."""
    shot = job.shot
    return {
        "format_version": FORMAT_VERSION,
        "estimated_full_render_s": estimated_full_seconds(job),
        "stages_s": stages,
        "stock_reason": job.settings.stock_reason(shot),
        "blender": shot.blender,
        "job": str(job.folder),
        "tiles": [
            tile
            for frame in job.frames
            for layer in shot.view_layers
            for tile in frame_tiles(job, frame, layer)
        ],
    }
