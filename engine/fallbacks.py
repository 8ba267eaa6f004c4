"""Hand frames over to stock Cycles while a job runs, and say so."""

from bisect import bisect_left

from engine.chunks import LONGEST_CHUNK, Chunk
from engine.job import Job
from engine.progress import Progress
from engine.stages import scouting

MOST_DOUBLINGS = 3


class Fallbacks:
    def __init__(self, progress: Progress, device: str, frames: list[int]) -> None:
        self.progress, self.device, self.losses = progress, device, 0
        self.frames = set(frames)  # that are this run's to decide

    def add(self, layers: list[Job], frames: list[int], reason: str) -> None:
        own = filter(self.frames.__contains__, frames)
        fresh = [(layer, f) for f in own for layer in layers if not layer.stock_reason(f)]
        for layer, frame in fresh:
            layer.note("fallback", frame, reason=reason)
        if fresh:
            first, last = fresh[0][1], fresh[-1][1]
            which = f"frames {first} to {last}" if first < last else f"frame {first}"
            self.progress.say(f"Rendering {which} in full: {reason}.")

    def gives_up(self, layer: Job, chunk: Chunk, probed: int) -> bool:
        """Hand a chunk over if, after this many probes, it seems slower to interpolate."""
        # Where grain would tell the two ways apart, the first chunk settles it for all.
        free = layer.looks_like_stock or chunk.frames[0] == layer.frames[0]
        if not (probed in scouting.LOOKS and free and scouting.is_long(layer)):
            return False
        with self.progress.stage("plan", chunk.frames[probed - 1], 0):
            if not scouting.would_lose(layer, chunk.frames[:probed], self.device):
                return False
        # Each look wastes its probes, so look less and less often.
        start = bisect_left(layer.frames, chunk.own_frames[0])
        span = LONGEST_CHUNK * 2 ** min(self.losses, MOST_DOUBLINGS)
        # A farm may have rendered a keyframe among them already.
        frames = [f for f in layer.frames[start : start + span] if not layer.has_pixels("tiles", f)]
        frames = frames if layer.looks_like_stock else layer.frames
        self.add([layer], frames, "interpolating would take longer")
        self.losses += 1
        return True
