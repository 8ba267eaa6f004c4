"""A job's `job.json`, in each format that has been stored."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from blender_addon.messages import InbetweenError, Layer, Shot
from engine.files import read_json
from engine.job import Job
from engine.settings import Settings

FORMAT_VERSION = 2
# Empty, so that it marks a job's folder whatever else is damaged.
MARK = ".inbetween"


class StrangersFolder(InbetweenError):
    pass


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
