"""Change Blender's settings for a while, and give them back."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def borrow(undo: ExitStack, owner: Any, **values: object) -> None:
    """Set the attributes now; closing `undo` puts the old values back."""
    for name, value in values.items():
        old = getattr(owner, name)
        # Even an equal value tags the scene, and Cycles would sync it again.
        if old != value:
            undo.callback(setattr, owner, name, old)
            setattr(owner, name, value)


@contextmanager
def handling(handlers: list[Any], handler: Callable[..., None]) -> Iterator[None]:
    """Add to one of `bpy.app.handlers` for a block."""
    handlers.append(handler)
    try:
        yield
    finally:
        handlers.remove(handler)
