"""Open a job's folder: keep the work that is sound and still holds, and nothing else."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import psutil
from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from blender_addon.messages import InbetweenError, Layer, Request, Shot
from engine import claims, timesheet
from engine.chunks import split
from engine.files import read_json, write_json
from engine.job import WRITTEN, Job
from engine.settings import Settings

FORMAT_VERSION = 2
# Empty, so that it marks a job's folder whatever else is damaged.
MARK = ".inbetween"
JOINING_S = 120  # A thousand tasks may start at once, and each holds the job's lock for a moment.
STAGES = "scout|verdict|judged|probe|plan|tiles|fill|whole|finish|stock|fallback|claim"
# With what `atomic` leaves when it is killed.
OWN_FILE = re.compile(rf"(?P<partial>\.\d+-)?(?P<stage>{STAGES})\.-?\d+(\.\d+)?\.(json|exr|jpg)")


class StrangersFolder(InbetweenError):
    pass


def dependency_dates(shot: Shot) -> list[tuple[int, int]]:
    """Textures and caches can be huge, so their size and date stand for them."""
    stats = [path.stat() for path in map(Path, shot.dependencies) if path.exists()]
    return [(stat.st_size, stat.st_mtime_ns) for stat in stats]


def layout(settings: Settings, shot: Shot) -> list[Any]:
    """What a record's numbers refer to."""
    levels = [(each.name, settings.levels(each.samples, each.mattes)) for each in shot.layers]
    return [shot.width, shot.height, settings.tile, levels]


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def build() -> list[str]:
    """What tells one install's frames from another's."""
    weights = sorted(Path(__file__).with_name("networks").glob("*.safetensors"))
    return [version("inbetween"), *map(digest, weights)]


def fingerprint(request: Request, settings: Settings, shot: Shot) -> str:
    """Changes whenever the frames could."""
    contents = [digest(Path(path)) for path in (request.blend, *request.scripts)]
    facts = [build(), FORMAT_VERSION, contents, dependency_dates(shot)]
    facts += [asdict(request), asdict(settings), asdict(shot), layout(settings, shot)]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def default_folder(request: Request, shot: Shot) -> Path:
    name = hashlib.sha256(json.dumps([request.blend, shot.outputs]).encode()).hexdigest()[:12]
    return user_cache_path("inbetween") / "jobs" / f"{Path(request.blend).stem[:40]}-{name}"


def migrated(header: dict[str, Any]) -> dict[str, Any]:
    if header["inbetween_job"] == 1:
        shot = header["shot"]
        facts = [shot.pop(name) for name in ("samples", "denoises", "passes")]
        shot["layers"] = [asdict(Layer(name, *facts)) for name in shot.pop("view_layers")]
    return header | {"inbetween_job": FORMAT_VERSION}


def stored_header(folder: Path) -> dict[str, Any]:
    """Empty for a folder that is free to become a job, or whose header is damaged."""
    try:
        header: dict[str, Any] = read_json(folder / "job.json")
        stored = header["inbetween_job"]
    except FileNotFoundError, ValueError, LookupError, TypeError:
        names = [entry.name for entry in folder.iterdir()]
        if MARK in names or all(name.startswith(".") for name in names):
            return {}
        raise StrangersFolder(
            f"--job {folder} holds other files: choose an empty folder."
        ) from None
    if stored > FORMAT_VERSION:
        raise InbetweenError(f"--job {folder} is from a newer Inbetween: upgrade to open it.")
    return migrated(header)


def read_header(folder: Path) -> dict[str, Any]:
    try:
        header = stored_header(folder)
    except FileNotFoundError, NotADirectoryError, StrangersFolder:
        header = {}
    if not header:
        raise InbetweenError(f"{folder} is not a job's folder, or its job.json is damaged.")
    return header


def as_job(folder: Path, header: dict[str, Any]) -> Job:
    shot, settings = Shot.from_json(header["shot"]), Settings(**header["settings"])
    frames, memory = header.get("frames", shot.frames), header.get("memory")
    return Job(folder, settings, shot, frames, header["fingerprint"], memory=memory)


def read_job(folder: Path) -> tuple[Job, str]:
    """A job as it stands, and its .blend. Nothing is locked or changed, so it may be running."""
    header = read_header(folder)
    return as_job(folder, header), header["request"]["blend"]


def own_files(folder: Path) -> Iterator[tuple[Path, re.Match[str]]]:
    folder.mkdir(exist_ok=True)
    return ((path, name) for path in folder.iterdir() if (name := OWN_FILE.fullmatch(path.name)))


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
        if path.stem not in checksums or zlib.crc32(path.read_bytes()) != checksums[path.stem]:
            path.unlink()


def drop_damaged(job: Job, frames: list[int], stages: tuple[str, ...]) -> None:
    for layer, frame, stage in product(job.layers, frames, stages):
        path, record = layer.pixels(stage, frame), layer.own_record(stage, frame)
        with suppress(FileNotFoundError):
            if zlib.crc32(path.read_bytes()) != record.get("file_checksum"):
                path.unlink()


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


def task_lock(folder: Path, name: str) -> BaseFileLock:
    return FileLock(folder / ".tasks" / name, is_singleton=True)


@contextmanager
def locked(folder: Path, patience_s: float) -> Iterator[None]:
    try:
        with FileLock(folder / ".lock", timeout=patience_s):
            yield
    except Timeout:
        raise InbetweenError(f"Another run is using the job {folder}.") from None


@contextmanager
def join_job(folder: Path, task: str) -> Iterator[tuple[Job, dict[str, Any]]]:
    """Open a farm's job beside its other tasks. A twin of this one is waited for."""
    read_header(folder)  # before a lock leaves a file in it
    with task_lock(folder, task):
        # From here on, `open_job` sees the task's lock and keeps out.
        with locked(folder, JOINING_S):
            header = read_header(folder)
        if not header.get("farm"):
            raise InbetweenError(f"{folder} is not a farm's job: export it with `inbetween farm`.")
        yield replace(as_job(folder, header), task=task), header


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
