"""Keep two runs out of one job, but let a farm's tasks in together."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from blender_addon.messages import InbetweenError
from engine.header import as_job, read_header
from engine.job import Job

JOINING_S = 120  # A thousand tasks may start at once, and each holds the job's lock for a moment.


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
