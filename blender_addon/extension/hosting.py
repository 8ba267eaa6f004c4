"""Run the engine with this very Blender as its worker, so that a script's changes count."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import IO

import bpy

from ..messages import InbetweenError, receive, send
from ..worker.serve import Worker, reply_to
from . import places
from .digest import digest
from .tasks import environment, failure


def open_file() -> str:
    """The engine names a job after a file, so a scene that was never saved gets an empty one."""
    if bpy.data.filepath:
        return str(bpy.data.filepath)
    blank = Path(bpy.utils.extension_path_user(places.PACKAGE, create=True), "untitled.blend")
    blank.touch()
    return str(blank)


@contextmanager
def own_output() -> Iterator[None]:
    """Only Python prints. Blender would say `Saved` of files that are not yet in their places."""
    sys.stdout.flush()
    with ExitStack() as undo:
        real = undo.enter_context(
            os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", errors="backslashreplace")
        )
        undo.callback(os.dup2, real.fileno(), 1)
        os.dup2(undo.enter_context(Path(os.devnull).open("wb")).fileno(), 1)
        undo.enter_context(redirect_stdout(real))
        # Blender's own handler only cuts a render short, which would pass for a finished tile.
        earlier = signal.signal(signal.SIGINT, signal.SIG_DFL)
        undo.callback(signal.signal, signal.SIGINT, earlier or signal.SIG_DFL)
        yield


def pass_on(line: bytes) -> None:
    print(line.decode(errors="replace").rstrip("\r\n"))


def host(command: str, flags: list[str], errors: IO[bytes] | None = None) -> int:
    """Run one of the engine's commands on the open file, and return its exit status."""
    arguments, worker = [places.checked_engine(), command, open_file()], Worker()
    with (
        own_output(),
        suppress(BrokenPipeError),
        subprocess.Popen(
            [*arguments, f"--host={digest()}", "--progress=log", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment(),
        ) as engine,
    ):
        assert engine.stdin and engine.stdout
        try:
            while call := receive(engine.stdout, pass_on):
                send(engine.stdin, reply_to(worker, call))
            # Closing its input first would tell it to stop.
            engine.wait()
        finally:
            worker.close()
    return engine.returncode


def host_or_raise(command: str, flags: list[str]) -> None:
    with tempfile.TemporaryFile() as errors:
        status = host(command, flags, errors)
        errors.seek(0)
        said = errors.read().decode(errors="replace")
    print(said, end="", file=sys.stderr)
    if status:
        raise InbetweenError(failure(said))
