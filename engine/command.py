"""`inbetween render`, `estimate` and `report`: check all that can be checked, then do the work."""

import platform
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil
from tqdm import tqdm

import engine
from blender_addon.messages import InbetweenError, Request, Shot
from engine.blender import Host, Worker, find_blender
from engine.flags import pick
from engine.header import read_job
from engine.job import Job
from engine.progress import Progress, tell
from engine.report.build import estimated_full_seconds, whole_job_reason, written_frames
from engine.report.export import export
from engine.resuming import default_folder, open_job
from engine.settings import QUALITIES, Settings
from engine.tally import Tally
from engine.timesheet import Timesheet

LEAST_GAIN = 1.1  # that an estimate can tell from none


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


def machine(device: str) -> dict[str, Any]:
    import torch

    facts = torch.cpu.get_capabilities()
    return {
        "inbetween": version("inbetween"),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "system": platform.platform(),
        "processor": facts["cpu_name"],
        "threads": torch.get_num_threads(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "device": torch.cuda.get_device_name() if device == "cuda" else device,
    }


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


def summary(job: Job, wall_s: float, resumed: bool, wrote: bool) -> str:
    count, shot = len(job.retake or written_frames(job)), job.shot
    if not (wrote or shot.overwrite):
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


def start_worker(flags: Namespace) -> Worker:
    if flags.host and flags.blender:
        raise InbetweenError("--blender has no use here: the running Blender renders.")
    return Host() if flags.host else Worker(find_blender(flags.blender))


def run_job(flags: Namespace, quiet: bool = False) -> tuple[Job, str]:
    """Return the finished job, and its summary."""
    request, settings = pick(Request, flags), pick(Settings, flags)
    with start_worker(flags) as worker:
        worker.begin_opening(request)
        device = choose_device(flags.device, request.threads)
        from engine.conductor import Conductor

        shot = worker.opened()
        check_outputs(worker, shot, flags.report)
        folder = flags.job.absolute() if flags.job else default_folder(request, shot)
        with open_job(folder, request, settings, shot) as job:
            tally = Tally(job, flags.previews)
            progress = Progress(flags.progress, Timesheet(folder, machine(device)), tally)
            place = [] if flags.job else [f"The job's folder is {folder}."]
            for notice in [] if quiet else place + worker.call("notices") + notices(job):
                progress.say(notice)
            conductor = Conductor(job, worker, progress, device)
            with progress.bar:
                conductor.run()
            progress.lap("other", None)
            if flags.report:
                export(job, request.blend, flags.report)
            return job, summary(job, progress.elapsed, conductor.earlier_s > 0, conductor.wrote)


def render(flags: Namespace) -> None:
    job, text = run_job(flags)
    tell(flags.progress, text, message=text, frames_written=len(written_frames(job)))


def estimate(flags: Namespace) -> None:
    request, settings = pick(Request, flags), Settings(tile=flags.tile)
    with start_worker(flags) as worker:
        worker.begin_opening(request)
        device = choose_device(flags.device, request.threads)
        from engine.estimate import estimate_layer

        shot = worker.opened()
        start_s = time.perf_counter() - engine.STARTED
        # As for frames that are all still to be made.
        shot = replace(shot, overwrite=True)
        with open_job(worker.exchange / "job", request, settings, shot) as job:
            layers = [estimate_layer(layer, worker, device) for layer in job.layers]
    seconds = {
        name: start_s + len(shot.frames) * sum(layer.seconds[name] for layer in layers)
        for name in ("stock", *QUALITIES)
    }
    ratios = {name: seconds["stock"] / seconds[name] for name in QUALITIES}
    gains = {name: ratio if ratio > LEAST_GAIN else None for name, ratio in ratios.items()}
    reason = layers[0].reason or "it needs nearly all its samples, or is very short"
    found = {
        "frames": len(shot.frames),
        "seconds": seconds,
        "gains": gains,
        "scratch_bytes": round(sum(layer.scratch for layer in layers)),
        "reason": None if any(gains.values()) else reason,
    }
    tell(flags.progress, "\n".join(estimate_lines(found)), estimate=found)


def estimate_lines(found: dict[str, Any]) -> Iterator[str]:
    yield f"Estimates for {found['frames']} frames:"
    remarks = {name: f"{gain:.1f}x" if gain else "no gain" for name, gain in found["gains"].items()}
    for name, seconds in found["seconds"].items():
        yield f"{name:10}{tqdm.format_interval(seconds):>10}  {remarks.get(name, '')}".rstrip()
    yield f"Scratch disk: {tqdm.format_sizeof(found['scratch_bytes'], 'B')}"
    if found["reason"]:
        yield f"This shot will gain nothing: {found['reason']}."


def report(flags: Namespace) -> None:
    check_writable(flags.output)
    export(*read_job(flags.job.absolute()), flags.output)
