"""`inbetween farm` lays out a job and writes its template; `inbetween task` runs a part of it."""

import os
import sysconfig
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from blender_addon.messages import InbetweenError, Request, Shot
from engine.blender import Worker, find_blender
from engine.chunks import LONGEST_CHUNK, longest_chunk, split
from engine.command import check_outputs, check_writable, choose_device, machine, notices
from engine.farm.tasks import KINDS, Task, graph
from engine.farm.templates import WRITERS
from engine.files import atomic, write_json
from engine.fingerprint import build, fingerprint
from engine.flags import add_render_flags, pick, whole_number
from engine.job import Job
from engine.locks import join_job
from engine.progress import Progress
from engine.report.export import export
from engine.resuming import open_job
from engine.settings import Settings
from engine.timesheet import Timesheet


def farm(flags: Namespace) -> None:
    request, settings = pick(Request, flags), pick(Settings, flags)
    if request.retake or request.repair is not None:
        raise InbetweenError("A farm cannot do --retake or --repair: use `inbetween render`.")
    check_writable(flags.to)
    with Worker(find_blender(flags.blender)) as worker:
        shot = worker.open(request)
        check_outputs(worker, shot, flags.report)
        said = worker.call("notices")
    if shot.writes_caches:
        raise InbetweenError("Bake the simulations first: every task would write to their caches.")
    if shot.is_video and shot.stock_reason:
        raise InbetweenError(
            f"A farm cannot share out this video, since {shot.stock_reason}: choose images with -F."
        )
    if (most := longest_chunk(shot) - 1) < (flags.chunk or 0):
        said.append(f"A chunk of this shot has at most {most} frames, not {flags.chunk}.")
    longest = min(flags.chunk or most, most) + 1
    orders = {
        "longest_chunk": longest,
        "cwd": str(Path.cwd()),
        "report": flags.report and str(flags.report.absolute()),
    } | {name: getattr(flags, name) for name in ("blender", "device", "progress")}
    folder = (flags.job or flags.to.with_name(f"{flags.to.name}.job")).absolute()
    with open_job(folder, request, settings, shot, farm=orders) as job:
        said += notices(job)
    if not job.frames:
        raise InbetweenError("Every frame exists already, and the scene's Overwrite is off.")
    tasks = graph(split(shot, job.frames, longest))
    command = Path(sysconfig.get_path("scripts"), "inbetween")
    flags.to.parent.mkdir(parents=True, exist_ok=True)
    with atomic(flags.to) as partial:
        text = WRITERS[flags.scheduler](tasks, Path(request.blend).name, folder, command)
        partial.write_text(text, encoding="utf-8")
    said.append(f"Wrote {len(tasks)} tasks to {flags.to}. Every worker must reach {folder}.")
    print(*said, sep="\n")


def check_worker(job: Job, header: dict[str, Any], request: Request, shot: Shot) -> None:
    """Its frames would not match the others'."""
    if shot.blender != job.shot.blender or shot.has_denoiser != job.shot.has_denoiser:
        raise InbetweenError(
            f"This worker's Blender {shot.blender} is not the job's build of {job.shot.blender}."
        )
    if header["build"] != build():
        raise InbetweenError(
            "This worker's Inbetween has another version or weights than the job's."
        )
    if replace(job, memory=psutil.virtual_memory().total).always_stock != job.always_stock:
        raise InbetweenError("This worker has too little memory to fill frames of this size.")
    if fingerprint(request, job.settings, shot) != job.take:
        raise InbetweenError(
            f"{request.blend} or a file that it reads has changed, or differs on this worker:"
            " export the job again."
        )


def task(flags: Namespace) -> None:
    own = Task(flags.kind, flags.number)
    with join_job(flags.job, own.name) as (job, header):
        orders, request = header["farm"], Request(**header["request"])
        chunks = split(job.shot, job.frames, orders["longest_chunk"])
        if own not in graph(chunks):
            raise InbetweenError(f"The job {job.folder} has no task {own.kind} {own.number}.")
        # Only relative paths need it, and `check_worker` notices if those lead elsewhere.
        with suppress(OSError):
            os.chdir(orders["cwd"])
        blender = flags.blender or os.environ.get("INBETWEEN_BLENDER") or orders["blender"]
        with Worker(find_blender(blender)) as worker:
            worker.begin_opening(request)
            device = choose_device(orders["device"], request.threads)
            from engine.farm.share import Share

            check_worker(job, header, request, worker.opened())
            progress = Progress(
                orders["progress"], Timesheet(job.folder, machine(device), own.name)
            )
            with progress.bar:
                Share(job, worker, progress, device, chunks, own).run()
            progress.lap("other", None)
        if own.kind == "finish":
            write_json(job.folder / "job.json", header | {"finished": True})
            if orders["report"]:
                export(job, request.blend, Path(orders["report"]))
        progress.say(f"Task {own.kind} {own.number} is done.")


def job_folder(text: str) -> Path:
    return Path.from_uri(text) if text.startswith("file:") else Path(text).absolute()


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("farm", help="write a job for a farm", allow_abbrev=False)
    parser.add_argument("scheduler", choices=WRITERS)
    add_render_flags(parser)
    add = parser.add_argument_group("farm").add_argument
    add("--chunk", type=whole_number(2, 100_000), metavar="N",
        help=f"frames in a task (default and most: {LONGEST_CHUNK - 1})")  # fmt: skip
    add("--to", type=Path, required=True, metavar="FILE", help="the template to write")
    parser.set_defaults(run=farm, progress="log")

    parser = commands.add_parser("task", help="run one task of a farm's job")
    parser.add_argument("job", type=job_folder, metavar="JOB")
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("number", type=whole_number(0, 1_000_000))
    parser.add_argument("--blender", metavar="PATH|VERSION", help="in place of the job's")
    parser.set_defaults(run=task)
