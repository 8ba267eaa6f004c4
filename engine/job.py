"""The job: a folder that holds a render's settings, probes, plans, tiles and timings."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from blender_addon.messages import InbetweenError, Request, Shot
from engine.adaptive import worth
from engine.files import read_json, write_json
from engine.settings import Settings
from engine.tiles import Grid

FORMAT_VERSION = 1
LONGEST_CHUNK = 25  # frames
# The fill holds a chunk's frames in memory, at 100 bytes a pixel.
CHUNK_PIXELS = 60_000_000
FOLDERS = ("pixels", "records")


@dataclass(frozen=True)
class Chunk:
    frames: list[int]
    shares_first: bool  # with the chunk before, which finishes that frame
    shares_last: bool

    @property
    def own_frames(self) -> list[int]:
        return self.frames[self.shares_first :]


def split(shot: Shot, frames: list[int]) -> list[Chunk]:
    """Chunks of even length. None spans a cut or a gap."""
    cameras = dict(zip(shot.frames, shot.cameras, strict=True))
    runs: list[list[int]] = []
    for frame in frames:
        if not runs or frame - runs[-1][-1] != shot.step or cameras[frame] != cameras[runs[-1][-1]]:
            runs.append([])
        runs[-1].append(frame)
    longest = min(max(CHUNK_PIXELS // (shot.width * shot.height), 5), LONGEST_CHUNK)
    chunks = []
    for run in runs:
        steps = len(run) - 1
        count = max(-(-steps // (longest - 1)), 1)
        for index in range(count):
            first, last = steps * index // count, steps * (index + 1) // count
            chunks.append(Chunk(run[first : last + 1], index > 0, index < count - 1))
    return chunks


def dependency_dates(shot: Shot) -> list[tuple[int, int]]:
    """Textures and caches can be huge, so their size and date stand for them."""
    stats = [path.stat() for path in map(Path, shot.dependencies) if path.exists()]
    return [(stat.st_size, stat.st_mtime_ns) for stat in stats]


def fingerprint(request: Request, settings: Settings, shot: Shot) -> str:
    """Changes whenever the frames could."""
    weights = sorted(Path(__file__).with_name("networks").glob("*.safetensors"))
    contents = []
    for path in Path(request.blend), *map(Path, request.scripts), *weights:
        with path.open("rb") as file:
            contents.append(hashlib.file_digest(file, "sha256").hexdigest())
    dates = dependency_dates(shot)
    facts = [version("inbetween"), contents, dates, asdict(request), asdict(settings), asdict(shot)]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


@dataclass(frozen=True)
class Job:
    folder: Path
    settings: Settings
    shot: Shot
    frames: list[int]  # the shot's, less those that Overwrite protected when the job began

    @property
    def grid(self) -> Grid:
        return Grid(self.shot.width, self.shot.height, self.settings.tile)

    @property
    def levels(self) -> list[int]:
        return self.settings.levels(self.shot.samples)

    def worths(self, spread: bool) -> list[float]:
        """For each level, the even samples that would do as well."""
        probe, *reduced, key = self.levels
        return [probe, *(probe + worth(n - probe) if spread else n for n in reduced), key]

    def pixels(self, stage: str, frame: int) -> Path:
        return self.folder / "pixels" / f"{stage}.{frame}.exr"

    def _record_path(self, stage: str, frame: int) -> Path:
        return self.folder / "records" / f"{stage}.{frame}.json"

    def has_record(self, stage: str, frame: int) -> bool:
        return self._record_path(stage, frame).exists()

    def has_pixels(self, stage: str, frame: int) -> bool:
        return self.has_record(stage, frame) and self.pixels(stage, frame).exists()

    def record(self, stage: str, frame: int) -> dict[str, Any]:
        """What a stage noted of a frame; empty if it has not run."""
        return read_json(self._record_path(stage, frame)) if self.has_record(stage, frame) else {}

    def note(self, stage: str, frame: int, **record: Any) -> None:
        """Mark a stage as done for a frame. Call it after writing the stage's pixels."""
        write_json(self._record_path(stage, frame), record)

    def recorded_seconds(self) -> float:
        records = (self.folder / "records").glob("[a-z]*.json")
        return float(sum(read_json(path).get("seconds", 0) for path in records))

    def full_seconds(self, frame: int) -> float:
        """An estimate of what the frame takes in the full render."""
        parts = ("plan", "key_s"), ("finish", "seconds"), ("stock", "seconds")
        return float(sum(self.record(stage, frame).get(name, 0) for stage, name in parts))

    def drop_pixels(self, frames: list[int], stages: tuple[str, ...]) -> None:
        for frame in frames:
            for stage in stages:
                self.pixels(stage, frame).unlink(missing_ok=True)


def default_folder(request: Request, shot: Shot) -> Path:
    name = hashlib.sha256(json.dumps([request.blend, shot.outputs]).encode()).hexdigest()[:12]
    return user_cache_path("inbetween") / "jobs" / f"{Path(request.blend).stem[:40]}-{name}"


def stored_header(folder: Path) -> dict[str, Any]:
    """Empty for a folder that is free to become a job."""
    path = folder / "job.json"
    if not any(not entry.name.startswith(".") for entry in folder.iterdir()):
        return {}
    try:
        header: dict[str, Any] = read_json(path)
        stored = header["inbetween_job"]
    except FileNotFoundError, ValueError, LookupError, TypeError:
        raise InbetweenError(f"--job {folder} holds other files: choose an empty folder.") from None
    if stored > FORMAT_VERSION:
        raise InbetweenError(f"--job {folder} is from a newer Inbetween: upgrade to open it.")
    return header


@contextmanager
def open_job(folder: Path, request: Request, settings: Settings, shot: Shot) -> Iterator[Job]:
    """Resume the job in a folder if it is this one and unfinished; otherwise begin anew."""
    folder.mkdir(parents=True, exist_ok=True)
    stored_header(folder)  # Refuses a stranger's folder before the lock leaves a file in it.
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InbetweenError(f"Another run is using the job {folder}.") from None
    with lock:
        header, current = stored_header(folder), fingerprint(request, settings, shot)
        if header.get("fingerprint") != current or header["finished"]:
            for name in FOLDERS:
                shutil.rmtree(folder / name, ignore_errors=True)
            outputs = zip(shot.frames, map(Path, shot.outputs), strict=True)
            keeps = not (shot.overwrite or shot.is_video)
            header = {
                "inbetween_job": FORMAT_VERSION,
                "fingerprint": current,
                "finished": False,
                "request": asdict(request),
                "settings": asdict(settings),
                "shot": asdict(shot),
                "frames": [frame for frame, path in outputs if not (keeps and path.exists())],
            }
            write_json(folder / "job.json", header)
        for name in FOLDERS:
            (folder / name).mkdir(exist_ok=True)
        yield Job(folder, settings, shot, header["frames"])
        write_json(folder / "job.json", header | {"finished": True})
