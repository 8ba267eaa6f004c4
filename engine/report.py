"""The timing report of a job."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from engine.job import Job

FORMAT_VERSION = 1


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
    for index, (x, y, width, height) in enumerate(job.grid.rectangles()):
        count = int(samples[index])
        action = "reduced" if count > job.levels[0] else "interpolated"
        action = "rendered" if count == key_samples else action
        alone = action != "interpolated" and tiles and not tiles["merged"][index]
        yield {
            "frame": frame,
            "view_layer": job.layer.name,
            "x": x + job.shot.corner[0],
            "y": y + job.shot.corner[1],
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


def written_frames(job: Job) -> list[int]:
    return [frame for frame in job.frames if job.written(frame)]


def estimated_full_seconds(job: Job) -> float:
    return sum(job.full_seconds(frame) for frame in written_frames(job))


def whole_job_reason(job: Job) -> str | None:
    reasons = [layer.always_stock for layer in job.layers]
    return reasons[0] if all(reasons) else None


def fallbacks(job: Job) -> list[dict[str, Any]]:
    """Each part of the job that got the full render, and why."""
    found: dict[tuple[str, str | None, str | None], list[int]] = defaultdict(list)
    frames = written_frames(job)
    for layer in job.layers:
        for frame in frames:
            if stock_seconds(layer, frame) is not None:
                reason = layer.always_stock or layer.record("fallback", frame).get("reason")
                found[job.shot.scene, layer.layer.name, reason].append(frame)
    for scene in job.shot.other_scenes:
        found[scene, None, "the compositor reads it"] = frames
    return [
        {"scene": scene, "view_layer": layer, "reason": reason, "frames": frames}
        for (scene, layer, reason), frames in found.items()
    ]


def build_report(job: Job, stages: dict[str, float]) -> dict[str, Any]:
    """All but `wall_s`, which the caller adds last."""
    return {
        "format_version": FORMAT_VERSION,
        "estimated_full_render_s": estimated_full_seconds(job),
        "stages_s": stages,
        "stock_reason": whole_job_reason(job),
        "fallbacks": fallbacks(job),
        "blender": job.shot.blender,
        "job": str(job.folder),
        "tiles": [
            tile
            for frame in written_frames(job)
            for layer in job.layers
            for tile in frame_tiles(layer, frame)
        ],
    }
