"""A farm job's tasks, and what each waits for."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.chunks import Chunk

KINDS = ("scout", "key", "chunk", "finish")


class Task(NamedTuple):
    kind: str
    number: int = 0  # among those of its kind

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.number}"


def shared_frames(chunks: Sequence[Chunk]) -> list[int]:
    """The frame of each key task."""
    return [chunk.frames[-1] for chunk in chunks if chunk.shares_last]


def graph(chunks: Sequence[Chunk]) -> dict[Task, list[Task]]:
    """Each task after those that it needs."""
    keys = {frame: Task("key", number) for number, frame in enumerate(shared_frames(chunks))}
    ends = ([keys[f] for f in (chunk.frames[0], chunk.frames[-1]) if f in keys] for chunk in chunks)
    makers = {Task("chunk", number): each or [Task("scout")] for number, each in enumerate(ends)}
    return (
        {Task("scout"): []}
        | {key: [Task("scout")] for key in keys.values()}
        | makers
        | {Task("finish"): list(makers)}
    )
