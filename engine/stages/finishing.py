"""Have Blender write the scene's outputs: from filled pixels, or the stock way."""

import time
from pathlib import Path

from engine.blender import Worker
from engine.job import WRITTEN, Job
from engine.render import make_room, trace
from engine.stages.filling import filled_file, note_filled


def is_written(job: Job, frame: int, output: Path) -> bool:
    record = job.written(frame)
    return bool(record) and all(Path(file).exists() for file in record.get("files", [output]))


def take_back(job: Job, frame: int) -> None:
    """Undo a frame that this job rendered the stock way."""
    for file in job.written(frame).get("files", []):
        Path(file).unlink(missing_ok=True)
    for layer in job.layers:
        for stage in "stock", "whole", "fill", "fallback", "claim":
            layer.forget(stage, frame)


def whole(job: Job, worker: Worker, frame: int) -> None:
    """The full render of one layer, in place of its fill."""
    render = trace(worker, frame, None, motion=False, layer=job.index, stock=True)
    job.note("whole", frame, seconds=render.seconds)
    note_filled(job, frame, render.passes, render.stamps, seconds=0)


def write(job: Job, worker: Worker, frames: list[int], stock: bool) -> bool:
    """Write one frame or a whole video. Return whether a render handler changed the scene."""
    started = time.perf_counter()
    files = None if stock else [filled_file(each, frame) for frame in frames for each in job.layers]
    folder = job.folder / f".outputs{job.task and '.'}{job.task}"
    make_room()
    done = worker.call("write", frames=frames, folder=str(folder), files=files)
    seconds = (time.perf_counter() - started) / len(frames)
    for frame in frames:
        # A video's list would be as long as the shot, in each frame's record.
        listed = {} if job.shot.is_video else {"files": done["files"]}
        job.forget(WRITTEN[not done["stock"]], frame)
        job.note(WRITTEN[done["stock"]], frame, seconds=seconds, **listed)
    job.drop_pixels(frames, ("fill",))
    return bool(done["changed"])
