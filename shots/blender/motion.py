"""Animate things."""

import math
from collections.abc import Callable
from random import Random
from typing import Any

from mathutils import Vector


def animate(owner: Any, path: str, frames: int, value: Callable[[int], Any]) -> None:
    # One frame more at each end, where the vector pass looks.
    for frame in range(frames + 2):
        setattr(owner, path, value(frame))
        owner.keyframe_insert(path, frame=frame)


def direction(rng: Random, rise: float = 1.0) -> Any:
    return Vector((rng.gauss(), rng.gauss(), rise * rng.gauss())).normalized()


def sway(rng: Random, thing: Any, frames: int, speed: float) -> None:
    """Move a thing to and fro about its place, at up to `speed` units a frame."""
    home, along, rate = thing.location.copy(), direction(rng, 0.25), rng.uniform(0.03, 0.25)
    reach, phase = min(speed / rate, 2.5), rng.uniform(0, math.tau)
    animate(thing, "location", frames, lambda f: home + along * reach * math.sin(rate * f + phase))
