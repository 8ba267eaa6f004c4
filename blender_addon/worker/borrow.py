"""Change Blender's settings for a while, and give them back."""

from contextlib import ExitStack
from typing import Any


def borrow(undo: ExitStack, owner: Any, **values: object) -> None:
    """Set the attributes now; closing `undo` puts the old values back."""
    for name, value in values.items():
        old = getattr(owner, name)
        # Even an equal value tags the scene, and Cycles would sync it again.
        if old != value:
            undo.callback(setattr, owner, name, old)
            setattr(owner, name, value)
