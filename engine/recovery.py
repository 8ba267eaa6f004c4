"""What happens when Blender crashes: try again, then the stock way, then give the frame up."""

from collections import Counter

from blender_addon.messages import InbetweenError
from engine.blender import Crash, Worker
from engine.fingerprint import fingerprint
from engine.job import Job
from engine.progress import Progress

TRIES = 2  # before the stock way, which has one
MOST_FAILURES = 3  # frames, after which the rest is unlikely to do better


class Recovery:
    def __init__(self, job: Job, worker: Worker, progress: Progress) -> None:
        self.job, self.worker, self.progress = job, worker, progress
        self.crashes: Counter[int] = Counter()
        self.failed: dict[int, Crash] = {}
        self.log = job.folder / (f"blender.{job.task}.log" if job.task else "blender.log")

    def recover(self, crash: Crash, frame: int) -> str | None:
        """Start a new Blender. Return a reason if the frame is now to go the stock way."""
        job = self.job
        with self.log.open("a" if self.crashes else "w", encoding="utf-8") as log:
            log.write(f"{self.worker.printed()}\nFrame {frame}: {crash}\n")
        self.crashes[frame] += 1
        stock = all(layer.stock_reason(frame) for layer in job.layers)
        if self.crashes[frame] >= TRIES and stock:
            # A frame that has failed gets no more work, so a further crash is not its own.
            hopeless = frame in self.failed or job.shot.is_video
            self.failed[frame] = crash
            if hopeless or len(self.failed) == MOST_FAILURES:
                self.raise_failures()
        self.progress.say(f"Frame {frame}: {crash}. Starting Blender again.")
        shot = self.worker.restart()
        # The rest would not match the frames so far.
        if fingerprint(self.worker.request, job.settings, shot) != job.take:
            raise InbetweenError(
                f"{self.worker.request.blend} or a file that it reads has changed."
            )
        return "Blender crashed on it" if self.crashes[frame] >= TRIES and not stock else None

    def raise_failures(self) -> None:
        if self.failed:
            frames, crash = ", ".join(map(str, self.failed)), next(iter(self.failed.values()))
            what = f"the video from frame {frames}" if self.job.shot.is_video else f"frame {frames}"
            raise InbetweenError(f"Cannot render {what}: {crash}. The log is {self.log}.")
