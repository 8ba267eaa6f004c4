"""What the engine and the worker say to each other: one line of JSON a message."""

import json
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import IO, Any, Self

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
    retake: list[int] | None = None
    repair: int | None = None
    full_frames: list[int] | None = None
    full_collection: str | None = None
    snapshot: bool = False  # whether the file is an autosave, which stands for its original
    host: str | None = None  # a hash of the scene, if the Blender has it open already
    aside: str | None = None  # a folder that takes every output, as images


@dataclass(frozen=True)
class Layer:
    """A view layer that is rendered."""

    name: str
    samples: int
    denoises: bool  # whether the full render is denoised by Cycles
    passes: list[str]  # those that finishing reads, beside Combined
    letters: dict[str, str] = field(default_factory=dict)  # of their channels
    riders: list[str] = field(default_factory=list)  # those that go through the fill
    mattes: bool = False  # whether alpha, or a pass that is the frame's own, has edges
    catcher: bool = False  # whether alpha holds shadows, and so noise
    stock_reason: str | None = None  # why it cannot be interpolated


@dataclass(frozen=True)
class Shot:
    """What the engine needs to know of an open scene."""

    blender: str
    scene: str
    layers: list[Layer]
    width: int  # of what is rendered: the border, if there is one
    height: int
    seed: int
    exposure: float  # the view's factor on scene-linear colour
    frames: list[int]
    step: int
    cameras: list[str]  # for each frame
    outputs: list[str]  # for each frame; a video's one path is repeated
    is_video: bool
    overwrite: bool
    fixed_camera: bool
    has_denoiser: bool
    dependencies: list[str]  # linked files, textures, caches
    stock_reason: str | None  # why only Render Animation itself can make the frames
    corner: tuple[int, int] = (0, 0)  # of an uncropped border in the picture, from the top left
    placeholders: bool = False
    folders: list[str] = field(default_factory=list)  # that get files
    graded: bool = False  # whether an output holds floats
    has_handlers: bool = False  # that run for each frame
    animated_seed: bool = False
    scripts_blocked: bool = False
    other_scenes: list[str] = field(default_factory=list)  # that the compositor renders
    full_frames: list[int] = field(default_factory=list)  # that must be all key tiles
    full_collection: str | None = None  # whose objects must be in key tiles
    writes_caches: bool = False  # whether playing its simulations does, on disk

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Self:
        return replace(cls(**facts), layers=[Layer(**layer) for layer in facts["layers"]])


def check_room(folder: str) -> None:
    """Blender does not notice every write that a full disk cuts short."""
    if shutil.disk_usage(folder).free < 2**16:
        raise InbetweenError(f"No space left on the disk of {folder}.")


def send(stream: IO[bytes], message: dict[str, Any]) -> None:
    stream.write(MARK + json.dumps(message).encode() + b"\n")
    stream.flush()


def receive(
    stream: Iterable[bytes], other: Callable[[bytes], object] = lambda line: None
) -> dict[str, Any] | None:
    """Return the next message, or None once the other process has gone. `other` gets the rest."""
    for line in stream:
        text = line.partition(MARK)[2]
        # A script may print the mark too, and a process may die in the middle of a line.
        if text.startswith(b'{"') and text.endswith(b"\n"):
            message: dict[str, Any] = json.loads(text)
            return message
        other(line)
    return None
