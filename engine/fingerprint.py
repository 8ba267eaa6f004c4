"""Tell whether a job's frames could differ from those that it has made."""

import hashlib
import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from blender_addon.messages import Request, Shot
from engine.header import FORMAT_VERSION
from engine.settings import Settings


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
    chosen = asdict(settings)
    if not settings.cycles_vectors:
        del chosen["cycles_vectors"]  # A job that was stored without this setting still resumes.
    facts += [asdict(request), chosen, asdict(shot), layout(settings, shot)]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
