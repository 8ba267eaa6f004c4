"""What the engine and the worker say to each other: one line of JSON a message."""

import json
from dataclasses import dataclass, field
from typing import IO, Any

# Blender prints its banner on the same stream before the worker takes it over.
MARK = b"inbetween:"


class InbetweenError(Exception):
    """A fault that the user can mend. Its text is one line that names the cause."""


@dataclass(frozen=True)
class Request:
    """The file to open, and the flags that change its scene. None keeps the file's own value."""

    blend: str
    scene: str | None = None
    view_layer: str | None = None
    camera: str | None = None
    start: int | None = None
    end: int | None = None
    step: int | None = None
    frames: list[int] | None = None
    output: str | None = None
    file_format: str | None = None
    threads: int | None = None
    scripts: list[str] = field(default_factory=list)
    auto_run: bool = False
    cycles_device: str | None = None


@dataclass(frozen=True)
class Shot:
    """What the engine needs to know of an open scene."""

    blender: str
    scene: str
    view_layers: list[str]
    width: int
    height: int
    samples: int
    seed: int
    exposure: float  # the view's factor on scene-linear colour
    frames: list[int]
    step: int
    cameras: list[str]  # for each frame
    outputs: list[str]  # for each frame; a video's one path is repeated
    is_video: bool
    overwrite: bool
    fixed_camera: bool
    denoises: bool  # whether the full render is denoised by Cycles
    has_denoiser: bool
    passes: list[str]  # those that finishing reads, beside Combined
    dependencies: list[str]  # linked files, textures, caches
    stock_reason: str | None  # why the shot cannot be interpolated


def send(stream: IO[bytes], message: dict[str, Any]) -> None:
    stream.write(MARK + json.dumps(message).encode() + b"\n")
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any] | None:
    """Return the next message, or None once the other process has gone."""
    for line in stream:
        _, mark, text = line.partition(MARK)
        if mark:
            message: dict[str, Any] = json.loads(text)
            return message
    return None
