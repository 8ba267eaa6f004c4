"""Keep Blender at work on the next chunk's probes while the engine fills this one."""

from bisect import bisect_right
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event

from engine.blender import Crash, Worker
from engine.chunks import Chunk, longest_chunk
from engine.job import Job
from engine.stages import tracing


def loads_quickly(job: Job, chunk: Chunk) -> bool:
    """Probing ahead loads the scene once more. The fill takes about a denoising for each frame."""
    probes = [job.record("probe", frame) for frame in chunk.frames]
    return bool(max(p["call_s"] for p in probes) < sum(p["denoise_s"] for p in probes))


def frames_ahead(job: Job, chunk: Chunk, device: str) -> list[int]:
    """None where the two would fight for one device, or the next frames may be someone else's."""
    apart = (device != "cpu") != tracing.on_gpu(job, chunk.frames[-1])
    if (
        not (apart and loads_quickly(job, chunk))
        or job.task
        or job.retake
        or not job.shot.overwrite
    ):
        return []
    start = bisect_right(job.frames, chunk.frames[-1])
    return [
        frame
        for frame in job.frames[start : start + longest_chunk(job.shot) - 1]
        if not (job.stock_reason(frame) or job.has_record("probe", frame))
    ]


@contextmanager
def probing(job: Job, worker: Worker, frames: list[int]) -> Iterator[None]:
    """As many of them as the block leaves time for. The block must not call the worker."""
    enough = Event()
    begun: list[int] = []

    def work() -> None:
        while len(begun) < len(frames) and not enough.is_set():
            begun.append(frames[len(begun)])
            tracing.probe(job, worker, begun[-1])

    pool = ThreadPoolExecutor(1)
    running = pool.submit(work)
    try:
        yield
    except Exception:  # The job may go on. A stop does not wait for the probe.
        enough.set()
        wait([running])
        raise
    finally:
        enough.set()
        pool.shutdown(wait=False)
    if error := running.exception():
        if isinstance(error, Crash):
            error.frame = begun[-1]
        raise error
