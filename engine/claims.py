"""Overwrite and Placeholders, by which several machines share out one animation."""

from contextlib import suppress
from pathlib import Path

from engine.files import read_json
from engine.job import Job


def unprotected(job: Job) -> list[int]:
    """The shot's frames, less those that someone else has made or claimed."""
    return [
        frame
        for frame, output in zip(job.shot.frames, job.shot.outputs, strict=True)
        if job.shot.overwrite or job.has_record("claim", frame) or not Path(output).exists()
    ]


def claim(job: Job, frame: int, output: Path) -> bool:
    """Whether the frame is this job's to make."""
    if job.shot.overwrite or job.has_record("claim", frame):
        return True
    if output.exists():
        return False
    job.note("claim", frame, output=str(output))
    if job.shot.placeholders:
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            output.touch(exist_ok=False)
        except FileExistsError:
            job.forget("claim", frame)
            return False
    return True


def release(job: Job, frames: list[int] | None = None) -> None:
    """Give up the frames that were claimed and not made, or a later run would skip them."""
    outputs = dict(zip(map(str, job.shot.frames), job.shot.outputs, strict=True))
    patterns = (f"claim.{frame}.json" for frame in frames or "*")
    for path in [path for each in patterns for path in (job.folder / "records").glob(each)]:
        output = outputs.get(path.suffixes[0][1:])  # in case the record is damaged
        with suppress(ValueError):
            output = read_json(path)["output"]
        if output and not (Path(output).exists() and Path(output).stat().st_size):
            Path(output).unlink(missing_ok=True)
            path.unlink()
