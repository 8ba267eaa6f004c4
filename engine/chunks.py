"""Chunks: the rows of frames that are planned and filled together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

from blender_addon.messages import Shot

LONGEST_CHUNK = 25  # frames
CHUNK_BYTES = 6_000_000_000  # of its frames, which a GPU holds all at once
MOST_HELD = 1_000_000_000  # bytes in main memory; a larger chunk stays on a shelf
PIXEL_BYTES, RIDER_BYTES = 100, 24


@dataclass(frozen=True)
class Chunk:
    frames: list[int]
    shares_first: bool  # with the chunk before, which finishes that frame
    shares_last: bool

    @property
    def own_frames(self) -> list[int]:
        return self.frames[self.shares_first :]

    def parts(self, usable: Callable[[int], bool]) -> Iterator[Chunk]:
        """What is left of it without the frames that are not usable."""
        for kept, run in groupby(self.frames, usable):
            frames = list(run)
            first = self.shares_first and frames[0] == self.frames[0]
            part = Chunk(frames, first, self.shares_last and frames[-1] == self.frames[-1])
            if kept and part.own_frames:
                yield part


def frame_bytes(shot: Shot) -> int:
    riders = max((len(layer.riders) for layer in shot.layers), default=0)
    return shot.width * shot.height * (PIXEL_BYTES + RIDER_BYTES * riders)


def longest_chunk(shot: Shot) -> int:
    return min(max(CHUNK_BYTES // frame_bytes(shot), 5), LONGEST_CHUNK)


def shelf_bytes(shot: Shot, frames: int) -> int:
    """The most disk that a chunk's shelves take: it stands twice while it is corrected."""
    size = frames * frame_bytes(shot)
    return 2 * size if size > MOST_HELD else 0


def split(shot: Shot, frames: list[int], longest: int | None = None) -> list[Chunk]:
    """Chunks of even length. None spans a cut or a gap."""
    cameras = dict(zip(shot.frames, shot.cameras, strict=True))
    runs: list[list[int]] = []
    for frame in frames:
        if not runs or frame - runs[-1][-1] != shot.step or cameras[frame] != cameras[runs[-1][-1]]:
            runs.append([])
        runs[-1].append(frame)
    chunks = []
    for run in runs:
        steps = len(run) - 1
        count = max(-(-steps // ((longest or longest_chunk(shot)) - 1)), 1)
        for index in range(count):
            first, last = steps * index // count, steps * (index + 1) // count
            chunks.append(Chunk(run[first : last + 1], index > 0, index < count - 1))
    return chunks
