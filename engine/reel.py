"""A reel: one view layer of a chunk, as the networks take it."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from engine.chunks import Chunk, shelf_bytes
from engine.fill.frame import Frame
from engine.job import Job
from engine.loading import load_frame, setting
from engine.motion.correction import corrected, needs_correcting
from engine.networks.interval import Digest, digest
from engine.networks.weights import load_interval
from engine.planner.forecast import Forecast, forecast
from engine.planner.hazards import find_hazards
from engine.shelf import Shelf
from engine.threads import frames_at_once, map_frames

type Row[Item] = list[Item] | Shelf[Item]


class Reel:
    """The plan, the check and the fill share one, so that a frame is read only when it changes.

    Between them it holds nothing on a GPU, where Cycles may need the room.
    """

    def __init__(self, job: Job, chunk: Chunk, device: str) -> None:
        self.job, self.chunk, self.device = job, chunk, device
        self.pixels, self.indices = job.shot.width * job.shot.height, range(len(chunk.frames))
        # What each held frame has: its tiles' samples, and its riders.
        self.contents: list[tuple[list[int] | None, Sequence[str]]] = [(None, ())] * len(
            self.indices
        )

    @property
    def frames_at_once(self) -> int:
        # A midpoint needs the fills before it.
        in_turn = self.device != "cpu" or self.job.settings.method == "fixed"
        return 1 if in_turn else frames_at_once(self.pixels)

    def map[Result](
        self, work: Callable[[int], Result], indices: Iterable[int]
    ) -> Iterator[Result]:
        return map_frames(work, indices, self.frames_at_once)

    def hold[Item](self, items: Iterable[Item]) -> Row[Item]:
        if not shelf_bytes(self.job.shot, len(self.indices)):
            return list(items)
        # A farm's job is on shared storage.
        return Shelf(items, Path(tempfile.gettempdir()) if self.job.task else self.job.folder)

    def _on_device(self, frames: Row[Frame]) -> Row[Frame]:
        return frames if self.device == "cpu" else [frame.to(self.device) for frame in frames]

    @cached_property
    def _frames(self) -> Row[Frame]:
        """At first the probes, with their vectors corrected."""
        job = self.job
        load = partial(load_frame, job, device=self.device)
        probes = self.hold(self.map(lambda f: load(f).to("cpu"), self.chunk.frames))
        # Matches need the denoised colour.
        blind = job.settings.features_only or not job.shot.has_denoiser
        if blind or job.settings.cycles_vectors:
            return probes
        there = self._on_device(probes)
        if not needs_correcting(there, self.map):
            return probes
        return self.hold(self.map(lambda i: corrected(there, i).to("cpu"), self.indices))

    @cached_property
    def forecast(self) -> Forecast:
        job, frames = self.job, self._frames
        alike, hazards = setting(job), {}

        def read(index: int) -> Digest:
            # A resumed job has read the tiles by now.
            probe = self.frame(index, False) if self.contents[index][0] else frames[index]
            probe = probe.to(self.device)
            hazards[index] = find_hazards(
                probe, alike.key_samples, job.shot.graded, job.layer.catcher
            )
            return digest(probe, alike)

        digests = (self.hold if self.device == "cpu" else list)(self.map(read, self.indices))
        network = load_interval().to(self.device)
        return forecast(network, digests, [hazards[i] for i in self.indices], job.grid, self.map)

    def frame(self, index: int, with_tiles: bool, riders: Sequence[str] = ()) -> Frame:
        """Read afresh."""
        frame = load_frame(self.job, self.chunk.frames[index], self.device, with_tiles, riders)
        return replace(frame, motion=self._frames[index].motion.to(self.device))

    def frames(self, riders: Sequence[str] = ()) -> Row[Frame]:
        """With the tiles that have been traced so far."""
        job, frames = self.job, self._frames
        wanted = [
            (job.record("tiles", f)["samples"] if job.has_pixels("tiles", f) else None, riders)
            for f in self.chunk.frames
        ]

        def renew(index: int) -> None:
            frames[index] = self.frame(index, True, riders).to("cpu")

        list(self.map(renew, [i for i in self.indices if wanted[i] != self.contents[i]]))
        self.contents = wanted
        return self._on_device(frames)
