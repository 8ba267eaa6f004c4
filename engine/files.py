"""Write files so that a reader never finds half of one."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A full disk's error names no file."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block succeeds."""
    # Not the process's number, which another machine may have too.
    partial = path.with_name(f".{secrets.randbits(40)}-{path.name}")
    try:
        with naming(path):
            yield partial
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, allow_nan=False))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
