"""`inbetween test-range`: a few frames, set aside, and a full render of the worst of them."""

from argparse import Namespace
from pathlib import Path

from engine.command import run_job
from engine.files import read_json
from engine.job import Job
from engine.progress import tell
from engine.report.build import written_frames
from engine.report.tiles import frame_tiles


def predicted_error(job: Job, frame: int) -> float:
    """Squared, and summed over the frame's pixels."""
    return sum(
        tile["width"] * tile["height"] * 10 ** (-tile["predicted_error_db"] / 10)
        for layer in job.layers
        for tile in frame_tiles(layer, frame)
        if tile["predicted_error_db"] is not None
    )


def aside(flags: Namespace, folder: Path, **changes: object) -> Namespace:
    places = {"aside": str(folder), "job": folder / "job", "previews": folder / "previews"}
    return Namespace(**vars(flags) | places | changes)


def test_range(flags: Namespace) -> None:
    folder = flags.to.absolute()
    job, _ = run_job(aside(flags, folder))
    worst = max(written_frames(job), key=lambda frame: predicted_error(job, frame))
    run_job(aside(flags, folder / "full", frames=[worst], budget=1), quiet=True)
    ours, full = (
        read_json(each / "previews" / f"{worst}.json")["file"] for each in (folder, folder / "full")
    )
    text = f"Frame {worst} is predicted to be the worst. Compare {ours} with {full}."
    tell(flags.progress, text, worst=worst, ours=ours, full=full)
