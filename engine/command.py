"""`inbetween render`: check all that can be checked, then conduct the job."""

import tempfile
from argparse import Namespace
from itertools import pairwise
from pathlib import Path

from tqdm import tqdm

from blender_addon.messages import InbetweenError, Request, Shot
from engine.blender import Worker, find_blender
from engine.files import write_json
from engine.flags import pick
from engine.job import Job
from engine.progress import Progress
from engine.report import build_report, estimated_full_seconds, whole_job_reason, written_frames
from engine.resuming import default_folder, open_job
from engine.settings import Settings


def check_writable(path: Path) -> None:
    """Prove that the file's folder takes files, or can be made."""
    if path.is_dir():
        raise InbetweenError(f"Cannot write {path}: it is a folder.")
    try:
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InbetweenError(f"Cannot write {path}: {error.strerror}.") from None


def check_outputs(worker: Worker, shot: Shot, report: Path | None) -> None:
    if shot.is_video and any(b - a != shot.step for a, b in pairwise(shot.frames)):
        raise InbetweenError("-f leaves gaps, which a video cannot have: choose images with -F.")
    for folder in shot.folders:
        check_writable(Path(folder, Path(shot.outputs[0]).name))
    if report:
        check_writable(report)
    if shot.is_video:
        worker.call("try_video", folder=str(worker.exchange / "video"))


def choose_device(name: str, threads: int | None) -> str:
    # Imported here, so that it loads while Blender starts and a bad flag need not wait for it.
    import numba
    import OpenEXR
    import torch

    if threads:
        torch.set_num_threads(threads)
        numba.set_num_threads(min(threads, numba.get_num_threads()))
    OpenEXR.set_global_thread_count(torch.get_num_threads())
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    found = accelerator.type if accelerator else "cpu"
    if name not in ("auto", "cpu", found):
        raise InbetweenError(f"--device {name}: torch finds no such device.")
    return found if name == "auto" else name


def notices(job: Job) -> list[str]:
    """Where the job will differ from what one may expect."""
    if reason := whole_job_reason(job):
        return [f"Rendering every frame in full: {reason}."]
    found = [f"Rendering scene {name!r} in full." for name in job.shot.other_scenes]
    return found + [
        f"Rendering view layer {layer.layer.name!r} in full: {layer.always_stock}."
        for layer in job.layers
        if layer.always_stock
    ]


def summary(job: Job, wall_s: float, resumed: bool) -> str:
    count, shot = len(job.retake or written_frames(job)), job.shot
    if not count:
        return "Every frame exists already, and the scene's Overwrite is off."
    place, clock = shot.outputs[0] if shot.is_video else shot.folders[0], tqdm.format_interval
    text = f"Wrote {count} frames to {place} in {clock(wall_s)}."
    if resumed or job.retake or whole_job_reason(job):
        return text
    full_s = estimated_full_seconds(job)
    return (
        f"{text} The full render would take about {clock(full_s)}:"
        f" an estimated {clock(abs(full_s - wall_s))} {'saved' if full_s > wall_s else 'lost'}"
        f" ({full_s / wall_s:.1f}x)."
    )


def render(flags: Namespace) -> None:
    request, settings = pick(Request, flags), pick(Settings, flags)
    if flags.report and flags.report.suffix.lower() != ".json":
        raise InbetweenError(f"--report {flags.report}: the name must end in .json.")
    with Worker(find_blender(flags.blender)) as worker:
        worker.begin_opening(request)
        device = choose_device(flags.device, request.threads)
        from engine.conductor import Conductor

        shot = worker.opened()
        check_outputs(worker, shot, flags.report)
        folder = flags.job.absolute() if flags.job else default_folder(request, shot)
        with open_job(folder, request, settings, shot) as job:
            progress = Progress(flags.progress)
            for notice in worker.call("notices") + notices(job):
                progress.say(notice)
            conductor = Conductor(job, worker, progress, device)
            with progress.bar:
                conductor.run()
            if flags.report:
                report = build_report(job, dict(progress.seconds))
                flags.report.parent.mkdir(parents=True, exist_ok=True)
                write_json(flags.report, report | {"wall_s": progress.elapsed})
            progress.say(summary(job, progress.elapsed, resumed=conductor.earlier_s > 0))
