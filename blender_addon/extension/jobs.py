"""A scene's render, estimate and test: where each is kept, and how it is started."""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from ..messages import InbetweenError
from . import places, snapshot
from .settings import saved_flags, test_flags
from .tasks import Task, task_in

KINDS = ("render", "estimate", "test-range")  # as the engine's commands
# By the scene's session_uid, so that a job stays with it through Save As or a new name.
followed: dict[int, Path] = {}


def short_hash(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:10]


def own_folder(scene: Any) -> Path:
    """Named after the file, since the file may be closed without saving."""
    stem = Path(bpy.data.filepath).stem[:20] or "untitled"
    # Untitled files differ by their session, but a script's is the same each time it runs.
    file = bpy.data.filepath or bpy.app.background or (bpy.app.tempdir, scene.session_uid)
    return places.jobs_folder() / f"{stem}-{short_hash(file, scene.name)}"


def link(scene: Any) -> Path:
    """A file that names the folder of a job which was started under another name."""
    return Path(f"{own_folder(scene)}.link")


def folder(scene: Any) -> Path:
    if scene.session_uid not in followed:
        followed[scene.session_uid] = own_folder(scene)
        with suppress(OSError):
            followed[scene.session_uid] = link(scene).with_name(link(scene).read_text("utf-8"))
    return followed[scene.session_uid]


def link_renamed() -> None:
    for scene in bpy.data.scenes:
        if folder(scene) == own_folder(scene):
            continue
        # Not an old job, or each new file would inherit the last untitled one's.
        if running(scene) or any(each.process for each in tasks(scene)):
            link(scene).write_text(folder(scene).name, "utf-8")
        else:
            del followed[scene.session_uid]


def task(scene: Any, kind: str = "render") -> Task:
    return task_in(folder(scene) / kind)


def tasks(scene: Any) -> list[Task]:
    return [task(scene, kind) for kind in KINDS]


def running(scene: Any) -> Task | None:
    return next((each for each in tasks(scene) if each.is_running), None)


def any_running() -> bool:
    """Of any file."""
    return any(Task(log.parent).is_running for log in places.jobs_folder().glob("*/*/log.txt"))


def check_idle(scene: Any) -> None:
    for each in places.engine_task(), *tasks(scene):
        each.check_idle()


def script_folder(scene: Any, kind: str = "render") -> Path:
    """For a script's own run. A farm may run several parts of a shot on one machine."""
    part = scene.render.frame_path(frame=scene.frame_start), scene.frame_end, scene.frame_step
    return own_folder(scene) / f"{kind}-{short_hash(*part)}"


def flags(scene: Any, kind: str, place: Path) -> list[str]:
    if scene.render.engine != "CYCLES":
        raise InbetweenError("Inbetween needs Cycles: choose it as the Render Engine.")
    found = saved_flags(scene, kind)
    if kind == "render":
        found += [f"--job={place / 'job'}", f"--previews={place / 'previews'}"]
    elif kind == "test-range":
        found += [*test_flags(scene), f"--to={place / 'test'}"]
    return found


def launch(job: Task, engine: str, arguments: list[str], cwd: str, repair: int | None) -> None:
    more = [] if repair is None else [f"--repair={repair}"]
    command = [engine, *arguments, *more, places.blender_flag(), "--progress=json"]
    job.start(command, cwd, arguments=arguments, repair=repair)


def start(scene: Any, kind: str) -> None:
    """Begin anew, from a snapshot, in a process of its own."""
    check_idle(scene)
    place = (own_folder if kind == "render" else folder)(scene) / kind
    engine, own = places.checked_engine(), flags(scene, kind, place)
    snapshot.check_complete()
    if kind == "render":
        # Another file's link would lead to this scene's frames.
        for other in places.jobs_folder().glob("*.link"):
            if other == link(scene) or other.read_text("utf-8") == place.parent.name:
                other.unlink()
        followed[scene.session_uid] = place.parent
    shutil.rmtree(place, ignore_errors=True)
    arguments = [kind, str(snapshot.save(place / "snapshot")), *own, *snapshot.session_flags(scene)]
    launch(task(scene, kind), engine, arguments, str(Path.cwd()), None)


def resume(scene: Any) -> None:
    check_idle(scene)
    job = task(scene)
    if not job.is_unfinished:
        raise InbetweenError("This scene has no unfinished render.")
    notes = job.notes
    launch(job, places.checked_engine(), notes["arguments"], notes["cwd"], notes["repair"])


def repair(scene: Any, frame: int) -> None:
    check_idle(scene)
    job = task(scene)
    if not is_finished(job):
        raise InbetweenError("Only a finished render can be repaired.")
    launch(job, places.checked_engine(), job.notes["arguments"], job.notes["cwd"], frame)


def is_finished(job: Task) -> bool:
    """Whether every frame has been written once."""
    return job.state == "DONE" or (not job.is_running and job.notes.get("repair") is not None)


def clear(scene: Any) -> None:
    check_idle(scene)
    for each in tasks(scene):
        shutil.rmtree(each.folder, ignore_errors=True)
        each.poll()
