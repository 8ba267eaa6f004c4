"""The job: a folder that holds a render's settings, probes, plans, tiles and timings."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from blender_addon.messages import Layer, Shot
from blender_addon.passes import FIRST_SAMPLE
from engine.adaptive import worth
from engine.files import atomic, read_json, write_json
from engine.settings import Settings
from engine.tiles import Grid
from engine.timesheet import doing

# The records that say that a frame's outputs are written.
WRITTEN = ("finish", "stock")
TIMED = ("scout", "probe", "plan", "tiles", "fill", "whole", *WRITTEN)
FILL_BYTES = 800  # of memory for each pixel of a frame: the engine's, and Blender's passes


@dataclass(frozen=True)
class Job:
    """The job as one view layer sees it. Records of whole frames are the first layer's."""

    folder: Path
    settings: Settings
    shot: Shot
    frames: list[int]  # the shot's, less those that Overwrite protects
    take: str = ""  # the fingerprint, which tells this take's records from an earlier one's
    retake: frozenset[int] | None = None
    index: int = 0  # of the layer
    memory: int | None = None  # bytes, of the machine that runs it; None for a farm
    task: str = ""  # of a farm, that this process runs

    @property
    def layer(self) -> Layer:
        return self.shot.layers[self.index]

    @property
    def layers(self) -> list[Job]:
        return [replace(self, index=index) for index in range(len(self.shot.layers))]

    @property
    def grid(self) -> Grid:
        return Grid(self.shot.width, self.shot.height, self.settings.tile)

    @property
    def levels(self) -> list[int]:
        return self.settings.levels(self.layer.samples, self.layer.mattes)

    def worths(self, spread: bool) -> list[float]:
        """For each level, the even samples that would do as well."""
        probe, *reduced, key = self.levels
        return [probe, *(probe + worth(n - probe) if spread else n for n in reduced), key]

    @property
    def uses_files_seed(self) -> bool:
        """For probes: a pass that comes from one sample equals stock's only if it is that one."""
        return any(name in FIRST_SAMPLE for name in self.layer.passes)

    @property
    def same_seed(self) -> bool:
        """One seed makes a fixed camera's probes equal wherever nothing changed."""
        return not self.shot.animated_seed if self.uses_files_seed else self.shot.fixed_camera

    @property
    def always_stock(self) -> str | None:
        if self.memory and self.shot.width * self.shot.height * FILL_BYTES > self.memory:
            return "this machine has too little memory to fill frames of this size"
        return self.settings.stock_reason(self.shot, self.layer)

    def stock_reason(self, frame: int) -> str | None:
        """Why this layer of a frame gets the full render, or None. A retake keeps that."""
        return self.always_stock or self.record("fallback", frame).get("reason")

    @property
    def looks_like_stock(self) -> bool:
        """Whether filled frames can stand beside stock's, whose grain they would lack."""
        return not self.layer.riders and (self.layer.denoises or not self.shot.has_denoiser)

    def _name(self, stage: str, frame: int) -> str:
        return f"{stage}.{frame}.{self.index}" if self.index else f"{stage}.{frame}"

    def pixels(self, stage: str, frame: int) -> Path:
        return self.folder / "pixels" / f"{self._name(stage, frame)}.exr"

    def thumbnail(self, frame: int) -> Path:
        return self.folder / "thumbnails" / f"fill.{frame}.jpg"

    def _record_path(self, stage: str, frame: int) -> Path:
        return self.folder / "records" / f"{self._name(stage, frame)}.json"

    def has_record(self, stage: str, frame: int) -> bool:
        return self._record_path(stage, frame).exists()

    def has_pixels(self, stage: str, frame: int) -> bool:
        return self.has_record(stage, frame) and self.pixels(stage, frame).exists()

    def record(self, stage: str, frame: int) -> dict[str, Any]:
        """What a stage noted of a frame; empty if it has not run."""
        # A report may be made of a job that is running, or damaged.
        with suppress(FileNotFoundError, ValueError):
            return dict(read_json(self._record_path(stage, frame)))
        return {}

    def own_record(self, stage: str, frame: int) -> dict[str, Any]:
        """As `record`, but empty if it is from before this retake."""
        record = self.record(stage, frame)
        return record if record.get("take") == self.take else {}

    @doing("io")
    def note(self, stage: str, frame: int, contents: bytes | None = None, **record: Any) -> None:
        """Mark a stage as done for a frame, after storing the contents of its pixels' file."""
        if contents is not None:
            with atomic(self.pixels(stage, frame)) as partial:
                partial.write_bytes(contents)
            record |= {"file_checksum": zlib.crc32(contents), "file_bytes": len(contents)}
        write_json(self._record_path(stage, frame), record | {"take": self.take})

    def forget(self, stage: str, frame: int) -> None:
        self._record_path(stage, frame).unlink(missing_ok=True)
        self.pixels(stage, frame).unlink(missing_ok=True)

    def drop_pixels(self, frames: list[int], stages: tuple[str, ...]) -> None:
        for layer in self.layers:
            for frame in frames:
                for stage in stages:
                    layer.pixels(stage, frame).unlink(missing_ok=True)

    def written(self, frame: int) -> dict[str, Any]:
        """The record of writing a frame's outputs; empty if there is none."""
        return next(filter(None, (self.record(stage, frame) for stage in WRITTEN)), {})

    def recorded_seconds(self, frames: list[int]) -> float:
        steps = product(self.layers, TIMED, frames)
        return float(sum(layer.own_record(stage, f).get("seconds", 0) for layer, stage, f in steps))

    def full_seconds(self, frame: int) -> float:
        """An estimate of what the frame takes in the full render."""
        if stock := self.record("stock", frame):
            return float(stock.get("seconds", 0))
        traced = (
            layer.record("whole", frame).get("seconds") or layer.record("plan", frame).get("key_s")
            for layer in self.layers
        )
        return float(sum(filter(None, traced)) + self.written(frame).get("seconds", 0))
