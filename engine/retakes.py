"""Which frames `--retake` and `--repair` make again."""

from pathlib import Path

from blender_addon.messages import InbetweenError, Request, Shot
from engine.chunks import split
from engine.header import as_job, stored_header


def retaken_frames(folder: Path, request: Request, shot: Shot) -> frozenset[int] | None:
    flag, frames = "--retake", request.retake
    if request.repair is not None:
        flag, frames = "--repair", [request.repair]
    if not frames:
        return None
    if shot.is_video:
        raise InbetweenError(f"{flag} cannot change a part of a video: render it all again.")
    if outside := sorted(set(frames) - set(shot.frames)):
        raise InbetweenError(f"{flag}: the job has no frame {outside[0]}.")
    if not (header := stored_header(folder)):
        if request.retake:
            return frozenset(frames)
        raise InbetweenError(f"--repair finds no job in {folder}: give the job's own flags.")
    earlier, asked = as_job(folder, header), header["request"]
    # The job could not be resumed afterwards.
    resumable = not (header["finished"] or asked.get("retake") or asked.get("repair") is not None)
    if resumable and not all(map(earlier.written, set(earlier.frames) - set(frames))):
        raise InbetweenError(f"{flag}: the job in {folder} is unfinished. Resume it first.")
    # A new keyframe is felt throughout its chunk, but only in frames that this job filled.
    near = (c.own_frames for c in split(shot, shot.frames) if request.repair in c.own_frames)
    return frozenset(frames).union(f for f in next(near, []) if earlier.record("finish", f))
