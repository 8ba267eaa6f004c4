"""Work on several small frames at once, since torch gains little from a second thread on one."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

# As `map`, over frames' indices.
type Mapper = Callable[[Callable[[int], Any], Iterable[int]], Iterator[Any]]

# Filling this many pixels takes about 1.5 GB.
PIXELS_AT_ONCE = 1_100_000


def frames_at_once(pixels: int) -> int:
    return min(max(PIXELS_AT_ONCE // pixels, 1), torch.get_num_threads())


def map_frames[Result](
    work: Callable[[int], Result], indices: Iterable[int], frames: int
) -> Iterator[Result]:
    """As `map`, with this many frames at once."""
    if frames == 1:
        yield from map(work, indices)
        return
    share = (torch.get_num_threads() // frames,)
    with ThreadPoolExecutor(frames, initializer=torch.set_num_threads, initargs=share) as pool:
        yield from pool.map(work, indices, buffersize=frames)
