"""A process that outlives Blender. What is known of it is in a folder, for any later Blender."""

import json
import os
import platform
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

from ..messages import InbetweenError

if sys.platform == "win32":
    # A hidden console of its own, which its children share.
    UNSEEN: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}
    DETACHED = {"creationflags": UNSEEN["creationflags"] | subprocess.BELOW_NORMAL_PRIORITY_CLASS}
else:
    import fcntl

    UNSEEN: dict[str, Any] = {}
    DETACHED: dict[str, Any] = {"start_new_session": True}

type State = Literal["NONE", "RUNNING", "STOPPING", "STOPPED", "FAILED", "DONE"]


def environment() -> dict[str, str]:
    """For a Python that is not Blender's."""
    foreign = "PYTHONHOME", "PYTHONPATH"
    return {k: v for k, v in os.environ.items() if k not in foreign} | {"PYTHONUTF8": "1"}


def failure(output: str) -> str:
    """The cause, from what a command that failed has printed."""
    last = output.strip().rpartition("\n")[2]
    if last.startswith("inbetween: "):
        return last.removeprefix("inbetween: ")
    return f"The engine stopped unexpectedly. {last}".strip()


def is_held(log: Path) -> bool:
    """Whether the process still has its log open. A process id may be another's by now."""
    try:
        if sys.platform == "win32":
            log.rename(log)
        else:
            with log.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return True
    return False


class Task:
    """The process prints JSON objects, one a line. The last has `finished`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.log, self.record = folder, folder / "log.txt", folder / "task.json"
        self.process: subprocess.Popen[bytes] | None = None
        self.state: State = "NONE"
        self._forget({})
        self.poll()

    def _forget(self, notes: dict[str, Any]) -> None:
        self.notes, self.offset, self.last_text = notes, 0, ""
        self.facts: dict[str, Any] = {}  # the latest value of each field
        self.messages: list[str] = []

    def _note(self, notes: dict[str, Any]) -> None:
        partial = self.record.with_suffix(".partial")
        partial.write_text(json.dumps(notes))
        partial.replace(self.record)

    @property
    def is_running(self) -> bool:
        return self.state in ("RUNNING", "STOPPING")

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("STOPPED", "FAILED")

    @property
    def error(self) -> str:
        return failure(self.last_text) if self.state == "FAILED" else ""

    def check_idle(self) -> None:
        self.poll()
        if self.is_running:
            raise InbetweenError("Inbetween is running already: wait for it, or cancel it.")

    def start(self, command: list[str], cwd: str | None = None, **notes: Any) -> None:
        self.check_idle()
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            if sys.platform != "win32":
                # The lock goes with the open file, and so lasts as long as the process.
                fcntl.flock(log, fcntl.LOCK_EX)
            self.process = subprocess.Popen(
                command,
                cwd=cwd,
                env=environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **DETACHED,
            )
        own = {"pid": self.process.pid, "host": platform.node(), "started": time.time()}
        self._note(notes | own | {"cwd": cwd, "cancelled": False})
        self.poll()

    def cancel(self) -> None:
        self.poll()
        if not self.is_running:
            return
        pid, host = self.notes["pid"], self.notes["host"]
        if host != platform.node() and not (self.process and self.process.pid == pid):
            raise InbetweenError(f"It is running on {host}: cancel it there.")
        again = self.notes["cancelled"]
        self._note(self.notes | {"cancelled": True})
        if sys.platform == "win32":
            command = ["taskkill", "/T", "/F", "/PID", str(pid)]
            subprocess.run(command, capture_output=True, **UNSEEN)
        else:
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL if again else signal.SIGTERM)
        self.poll()

    def wait(self) -> None:
        """Pass its log on until it ends, and raise its error."""
        shown = 0
        try:
            while self.is_running:
                time.sleep(0.2)
                self.poll()
                # Not held open, since on Windows that is the sign of a running process.
                fresh, shown = self.log.read_bytes()[shown : self.offset], self.offset
                print(fresh.decode(errors="replace"), end="", flush=True)
        finally:
            self.cancel()
        if self.state != "DONE":
            raise InbetweenError(self.error or "It was cancelled.")

    def poll(self) -> bool:
        """Catch up with the process. Return whether anything is new."""
        before = self.state, self.offset
        if self.process:
            self.process.poll()  # Or it would stay a zombie.
        try:
            notes = json.loads(self.record.read_bytes())
            if notes["started"] != self.notes.get("started"):
                self._forget(notes)
            # Before reading, so that the last lines are not missed.
            self.notes, running = notes, is_held(self.log)
            self._read()
        except (OSError, ValueError):
            self._forget({})
            self.state = "NONE"
        else:
            if running:
                self.state = "STOPPING" if notes["cancelled"] else "RUNNING"
            elif self.facts.get("finished"):
                self.state = "DONE"
            else:
                self.state = "STOPPED" if notes["cancelled"] else "FAILED"
        return (self.state, self.offset) != before

    def _read(self) -> None:
        with self.log.open("rb") as log:
            log.seek(self.offset)
            whole = b"".join(log.read().rpartition(b"\n")[:2])
        self.offset += len(whole)
        for line in filter(bytes.strip, whole.splitlines()):
            try:
                fields = {**json.loads(line)}
            except (ValueError, TypeError):
                self.last_text = line.decode(errors="replace")
            else:
                self.facts |= fields
                # The panel has its own words for a summary.
                if "message" in fields and not fields.get("frames_written"):
                    self.messages.append(fields["message"])


@cache
def task_in(folder: Path) -> Task:
    return Task(folder)
