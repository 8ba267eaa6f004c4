"""Open a job's folder: keep the work that is sound and still holds, and nothing else."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import psutil
from platformdirs import user_cache_path

from blender_addon.messages import Request, Shot
from engine import claims, timesheet
from engine.files import read_json, write_json
from engine.fingerprint import build, fingerprint, layout
from engine.header import FORMAT_VERSION, MARK, stored_header
from engine.job import WRITTEN, Job
from engine.locks import locked, task_lock
from engine.retakes import retaken_frames
from engine.settings import Settings

STAGES = "scout|verdict|judged|probe|plan|tiles|fill|whole|finish|stock|fallback|claim"
# With what `atomic` leaves when it is killed.
OWN_FILE = re.compile(rf"(?P<partial>\.\d+-)?(?P<stage>{STAGES})\.-?\d+(\.\d+)?\.(json|exr|jpg)")


def default_folder(request: Request, shot: Shot) -> Path:
    name = hashlib.sha256(json.dumps([request.blend, shot.outputs]).encode()).hexdigest()[:12]
    return user_cache_path("inbetween") / "jobs" / f"{Path(request.blend).stem[:40]}-{name}"


def own_files(folder: Path) -> Iterator[tuple[Path, re.Match[str]]]:
    folder.mkdir(exist_ok=True)
    return ((path, name) for path in folder.iterdir() if (name := OWN_FILE.fullmatch(path.name)))


def drop_unless(path: Path, checksum: int | None) -> None:
    with suppress(FileNotFoundError):
        if checksum is None or zlib.crc32(path.read_bytes()) != checksum:
            path.unlink()


def sort_out(job: Job, keeps_others: bool) -> None:
    """Delete each record and file of pixels that is damaged or stale."""
    records, checksums = {}, {}
    for path, name in own_files(job.folder / "records"):
        with suppress(ValueError):
            records[path] = {} if name["partial"] else read_json(path)
    begun = any(record.get("take") == job.take for record in records.values())
    for path, name in own_files(job.folder / "records"):
        record = records.get(path)
        if record is None and begun and name["stage"] in WRITTEN:
            # Only a frame that is in its place gets such a record, so the name is proof enough.
            write_json(path, {"take": job.take})
        elif record and record.get("take") == job.take:
            checksums[path.stem] = record.get("file_checksum")
        elif not (record and keeps_others):
            path.unlink()
    for path, _ in own_files(job.folder / "pixels"):
        drop_unless(path, checksums.get(path.stem))


def drop_damaged(job: Job, frames: list[int], stages: tuple[str, ...]) -> None:
    for layer, frame, stage in product(job.layers, frames, stages):
        drop_unless(layer.pixels(stage, frame), layer.own_record(stage, frame).get("file_checksum"))


@contextmanager
def open_job(
    folder: Path,
    request: Request,
    settings: Settings,
    shot: Shot,
    farm: dict[str, Any] | None = None,  # orders for the tasks that will do the work
) -> Iterator[Job]:
    """Resume the job in a folder if it is this one and unfinished; otherwise begin anew."""
    folder.mkdir(parents=True, exist_ok=True)
    stored_header(folder)  # Refuses a stranger's folder before the lock leaves a file in it.
    with locked(folder, 0):
        for path in folder.glob(".tasks/*"):
            task_lock(folder, path.name).acquire(blocking=False).lock.release()
        header, retake = stored_header(folder), retaken_frames(folder, request, shot)
        (folder / MARK).touch()
        if request.repair is not None:
            settings = Settings(**header["settings"])
        take = fingerprint(request, settings, shot)
        memory = None if farm else psutil.virtual_memory().total
        job = Job(folder, settings, shot, shot.frames, take, retake, memory=memory)
        claims.release(job)
        # With nothing to render, beginning anew would only lose the report.
        idle = not shot.overwrite and all(Path(output).exists() for output in shot.outputs)
        same = header.get("fingerprint") == take and (idle or not header["finished"])
        # A retake follows the plan that made its neighbours, and their records stay in the report.
        keeps_others = bool(retake and header) and layout(settings, shot) == layout(
            Settings(**header["settings"]), Shot.from_json(header["shot"])
        )
        if header and not same:
            # A finished job may have this very fingerprint, so no record passes for its own.
            sort_out(replace(job, take="none"), keeps_others)
            if not keeps_others:
                for path in folder / timesheet.NAME, *timesheet.task_sheets(folder):
                    path.unlink(missing_ok=True)
                for path, _ in own_files(folder / "thumbnails"):
                    path.unlink()
            for frame in retake or ():
                for stage in (*WRITTEN, "whole"):
                    for layer in job.layers:
                        layer.forget(stage, frame)
        header = {"inbetween_job": FORMAT_VERSION, "fingerprint": take, "finished": False}
        header |= {"request": asdict(request), "settings": asdict(settings), "shot": asdict(shot)}
        sort_out(job, keeps_others)
        (folder / "thumbnails").mkdir(exist_ok=True)
        job = replace(job, frames=claims.unprotected(job))
        header |= {"frames": job.frames, "memory": job.memory, "build": build(), "farm": farm}
        write_json(folder / "job.json", header)
        try:
            yield job
        finally:
            claims.release(job)
        write_json(folder / "job.json", header | {"finished": not farm})
