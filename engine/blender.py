"""Start a Blender, and call the worker in it."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from _thread import interrupt_main
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self, override

import psutil

import blender_addon
from blender_addon.listening import listen
from blender_addon.messages import InbetweenError, Request, Shot, check_room, receive, send
from engine.embedded import declared, embedded_python

LAUNCHER = str(Path(blender_addon.__file__).with_name("launch.py"))
OLDEST_BLENDER = (5, 2)


class Crash(InbetweenError):
    """Blender died, or failed in a way that may not come again."""

    frame: int | None = None  # if not the one that is being worked on


def check_version(version: str, source: str) -> None:
    if tuple(map(int, version.split("."))) < OLDEST_BLENDER:
        oldest = ".".join(map(str, OLDEST_BLENDER))
        raise InbetweenError(
            f"{source}: Blender {version} is too old."
            f" Use {oldest} or later, such as --blender {declared()[0]}."
        )


def is_version(choice: str) -> bool:
    return bool(re.fullmatch(r"\d+(\.\d+){1,2}", choice))


def choose_blender(choice: str | None) -> tuple[str, str]:
    """The choice as the user gave it, and its value: a program or a version."""
    choices = {
        "--blender ": choice,
        "INBETWEEN_BLENDER=": os.environ.get("INBETWEEN_BLENDER"),
        "": shutil.which("blender") or declared()[0],
    }
    return next((origin + value, value) for origin, value in choices.items() if value)


def find_blender(choice: str | None) -> list[str]:
    """The start of a command that runs a Python file in the chosen Blender."""
    source, choice = choose_blender(choice)
    if is_version(choice):
        check_version(choice, source)
        # -I: the engine's PYTHONPATH is for another Python.
        return [str(embedded_python(choice)), "-I"]
    executable = shutil.which(choice)
    if not executable:
        raise InbetweenError(f"{source}: no such program, and not a version like 5.3.")
    said = subprocess.run([executable, "--version"], capture_output=True, text=True)
    version = re.search(r"^Blender (\d+(\.\d+)+)", said.stdout, re.MULTILINE)
    if not version:
        cause = said.stderr.strip().rpartition("\n")[2] or "it does not say that it is Blender"
        raise InbetweenError(f"{source}: {cause}")
    check_version(version[1], source)
    return [executable, "--background", "--python-exit-code", "1", "--python"]


def module_command(blender: list[str], module: str, **arguments: Any) -> list[str]:
    return [*blender, LAUNCHER, "--", module, json.dumps(arguments)]


def explain_exit(output: str, status: int) -> InbetweenError:
    if library := re.search(r"(\S+): cannot open shared object file", output):
        return InbetweenError(f"Blender needs the system library {library[1]}: install it.")
    # The program says these after whatever went wrong.
    output = re.sub(r"^(Error: script failed.*|Blender quit)\s*$", "", output, flags=re.MULTILINE)
    last_line = output.strip().rpartition("\n")[2]
    return Crash(f"Blender stopped with status {status}: {last_line}")


def run_module(blender: list[str], module: str, **arguments: Any) -> None:
    """Run a module's `main` in a Blender of its own, and wait for it."""
    done = subprocess.run(
        module_command(blender, module, **arguments),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise explain_exit(done.stdout, done.returncode)


class Worker:
    """A running Blender. Leaving the `with` block stops it, whatever it is doing."""

    def __init__(self, blender: list[str]) -> None:
        self.blender, self.log = blender, tempfile.TemporaryFile()  # noqa: SIM115
        self.temporary = tempfile.TemporaryDirectory(prefix="inbetween-")
        # Pixels pass between the processes through this folder.
        self.exchange = Path(self.temporary.name)
        self._start()

    def _start(self) -> None:
        self.process = subprocess.Popen(
            module_command(self.blender, "blender_addon.worker.serve", exchange=str(self.exchange)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            # A killed Blender cannot clear its own temporary files.
            env=os.environ | {"TMPDIR": self.temporary.name},
        )

    def _stop(self) -> None:
        with suppress(BrokenPipeError), self.process:
            # The program may be a script that starts the real Blender.
            if self.process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(self.process.pid).children(recursive=True):
                        child.kill()
            self.process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.temporary, self.log:
            self._stop()

    def restart(self) -> Shot:
        """A new Blender with the same file open, and an empty log."""
        self._stop()
        self.exchange.mkdir(exist_ok=True)
        self.log.seek(0)
        self.log.truncate()
        self._start()
        return self.open(self.request)

    def printed(self) -> str:
        """All that Blender has printed."""
        self.log.seek(0)
        return self.log.read().decode(errors="replace")

    def _send(self, call: dict[str, Any]) -> None:
        assert self.process.stdin
        send(self.process.stdin, call)

    def _receive(self) -> dict[str, Any]:
        assert self.process.stdout
        reply = receive(self.process.stdout)
        if reply is None:
            status = self.process.wait()
            raise explain_exit(self.printed(), status)
        return reply

    def ask(self, name: str, **arguments: Any) -> None:
        # If Blender has gone, `answer` says why.
        with suppress(BrokenPipeError):
            self._send({"name": name, "arguments": arguments})

    def answer(self) -> Any:
        reply = self._receive()
        if "error" in reply:
            raise InbetweenError(reply["error"])
        check_room(str(self.exchange))
        if "fault" in reply:
            # Another try would only spend the frame's chances.
            kind = InbetweenError if os.strerror(errno.ENOSPC) in reply["fault"] else Crash
            raise kind(f"Blender failed: {reply['fault']}")
        return reply["result"]

    def call(self, name: str, **arguments: Any) -> Any:
        self.ask(name, **arguments)
        return self.answer()

    def begin_opening(self, request: Request) -> None:
        self.request = request
        self.ask("open", **asdict(request))

    def opened(self) -> Shot:
        return Shot.from_json(self.answer())

    def open(self, request: Request) -> Shot:
        self.begin_opening(request)
        return self.opened()


@cache
def hosts_replies() -> SimpleQueue[dict[str, Any] | None]:
    return listen(at_end=interrupt_main)


class Host(Worker):
    """The Blender that started this command, on its standard input and output."""

    def __init__(self) -> None:
        super().__init__([])

    @override
    def _start(self) -> None:
        self.replies = hosts_replies()

    @override
    def _stop(self) -> None:
        """It outlives the command."""

    @override
    def _send(self, call: dict[str, Any]) -> None:
        sys.stdout.flush()
        send(sys.stdout.buffer, call)

    @override
    def _receive(self) -> dict[str, Any]:
        if (reply := self.replies.get()) is None:
            raise KeyboardInterrupt
        return reply
