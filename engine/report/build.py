"""Gather a job's report from its folder."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from engine.job import Job
from engine.report.tiles import frame_tiles, stock_seconds
from engine.timesheet import ACTIVITIES, read_runs

FORMAT_VERSION = 1
TIMES = ("wall_s", "cpu_s", *(f"{activity}_s" for activity in ACTIVITIES))


def written_frames(job: Job) -> list[int]:
    """With those of a video that only wait to be encoded."""
    video, last = job.shot.is_video, job.layers[-1]
    return [f for f in job.frames if job.written(f) or (video and last.has_record("fill", f))]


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
                found[job.shot.scene, layer.layer.name, layer.stock_reason(frame)].append(frame)
    for scene in job.shot.other_scenes:
        found[scene, None, "the compositor reads it"] = frames
    return [
        {"scene": scene, "view_layer": layer, "reason": reason, "frames": frames}
        for (scene, layer, reason), frames in found.items()
    ]


def recorded_laps(job: Job) -> list[dict[str, Any]]:
    """For a job of format 1, which has no timesheet."""
    return [
        {"stage": stage, "frame": frame, "wall_s": seconds, "other_s": seconds}
        for frame in job.frames
        for stage in ("probe", "plan", "tiles", "fill", "finish", "stock")
        if (seconds := job.record(stage, frame).get("seconds"))
    ]


def summed(laps: list[dict[str, Any]], *keys: str) -> list[dict[str, Any]]:
    totals: dict[tuple[Any, ...], dict[str, float]] = defaultdict(lambda: dict.fromkeys(TIMES, 0.0))
    for lap in laps:
        total = totals[tuple(lap[key] for key in keys)]
        for name in TIMES:
            total[name] = round(total[name] + lap.get(name, 0), 5)
    return [dict(zip(keys, values, strict=True)) | total for values, total in totals.items()]


def build_report(job: Job) -> dict[str, Any]:
    runs = read_runs(job.folder) or [({}, recorded_laps(job))]
    (machine, last), frames = runs[-1], written_frames(job)
    laps = [lap for _, each in runs for lap in each]
    return {
        "format_version": FORMAT_VERSION,
        "wall_s": sum(lap["wall_s"] for lap in last),
        "stages_s": {row["stage"]: row["wall_s"] for row in summed(last, "stage")},
        "runs": len(runs),
        "job_wall_s": sum(lap["wall_s"] for lap in laps),
        "estimated_full_render_s": estimated_full_seconds(job),
        "frames_written": len(frames),
        "frames": len(job.frames),
        "stock_reason": whole_job_reason(job),
        "fallbacks": fallbacks(job),
        "blender": job.shot.blender,
        "job": str(job.folder),
        "scene": job.shot.scene,
        "settings": asdict(job.settings),
        "machine": machine,
        "times": summed(laps, "frame", "stage"),
        "tiles": [t for frame in frames for layer in job.layers for t in frame_tiles(layer, frame)],
    }
