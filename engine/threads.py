"""Work on several small frames at once, since torch gains little from a second thread on one."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

# Filling this many pixels takes about 3 GB.
PIXELS_AT_ONCE = 1_000_000


def frames_at_once(pixels: int) -> int:
    return min(max(PIXELS_AT_ONCE // pixels, 1), torch.get_num_threads())


def map_frames[Result](
    work: Callable[[int], Result], indices: Iterable[int], pixels: int
) -> Iterator[Result]:
    """As `map`, for frames of this many pixels."""
    frames = frames_at_once(pixels)
    share = (torch.get_num_threads() // frames,)
    with ThreadPoolExecutor(frames, initializer=torch.set_num_threads, initargs=share) as pool:
        yield from pool.map(work, indices, buffersize=frames)
