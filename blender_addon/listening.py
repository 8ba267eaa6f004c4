"""Take messages from standard input, and notice at once when their sender has gone."""

import os
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

from .messages import receive


def listen(at_end: Callable[[], object]) -> SimpleQueue[dict[str, Any] | None]:
    """The messages, and then None."""
    messages = SimpleQueue[dict[str, Any] | None]()
    # Nothing else may touch the pipe: on Windows it would wait for the thread's read to end.
    pipe = os.fdopen(os.dup(0), "rb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def pass_on() -> None:
        while message := receive(pipe):
            messages.put(message)
        at_end()
        messages.put(None)

    Thread(target=pass_on, daemon=True).start()
    return messages
