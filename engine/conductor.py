"""Run a job's chunks through their stages, in order, skipping what is already done."""

import time
from pathlib import Path

from engine.blender import Worker
from engine.job import Chunk, Job, split
from engine.progress import Progress
from engine.stages import filling, planning, tracing

STAGES = ("probe", "plan", "tiles", "fill", "finish")


class Conductor:
    def __init__(self, job: Job, worker: Worker, progress: Progress, device: str) -> None:
        self.job, self.worker, self.progress, self.device = job, worker, progress, device
        self.outputs = dict(zip(job.shot.frames, map(Path, job.shot.outputs), strict=True))
        self.earlier_s = job.recorded_seconds()
        self.full_s = 0.0

    def run(self) -> None:
        job, shot = self.job, self.job.shot
        stock = job.settings.stock_reason(shot) is not None
        self.progress.left = dict.fromkeys(["stock"] if stock else STAGES, len(job.frames))
        if stock:
            self.write("stock", job.frames)
            return
        for chunk in split(shot, job.frames):
            self.fill(chunk)
            if not shot.is_video:
                self.write("finish", chunk.own_frames)
            # The next chunk still needs the frame that it shares.
            job.drop_pixels(
                chunk.frames[: len(chunk.frames) - chunk.shares_last], ("probe", "tiles")
            )
            self.full_s += sum(job.full_seconds(frame) for frame in chunk.own_frames)
        if shot.is_video:
            self.write("finish", job.frames)

    def is_written(self, stage: str, frame: int) -> bool:
        return self.job.has_record(stage, frame) and self.outputs[frame].exists()

    def fill(self, chunk: Chunk) -> None:
        job, progress, frames = self.job, self.progress, chunk.own_frames
        if all(self.is_written("finish", f) or job.has_pixels("fill", f) for f in frames):
            for stage in STAGES[:-1]:
                progress.skip(stage, len(frames))
            return
        for frame in chunk.frames:
            if not job.has_pixels("probe", frame):
                with progress.stage("probe", frame):
                    tracing.probe(job, self.worker, frame)
            elif frame in frames:
                progress.skip("probe")
        self.plan(chunk)
        planned = {frame: job.record("plan", frame)["planned_s"] for frame in chunk.frames}
        left = [
            frame
            for frame in chunk.frames
            if tracing.has_tiles(job, frame) and not job.has_pixels("tiles", frame)
        ]
        for frame in left:
            share = planned[frame] / sum(planned[other] for other in left)
            with progress.stage("tiles", frame, share * len(frames)):
                tracing.tiles(job, self.worker, frame)
        if not left:
            progress.skip("tiles", len(frames))
        with progress.stage("fill", frames[0], len(frames)):
            for frame in filling.fill_chunk(job, chunk, self.device):
                progress.show("fill", frame)

    def plan(self, chunk: Chunk) -> None:
        job, progress, frames = self.job, self.progress, chunk.own_frames
        if job.has_record("plan", frames[-1]):
            progress.skip("plan", len(frames))
            return
        with progress.stage("plan", frames[0], len(frames)):
            account = planning.Account(self.full_s, self.earlier_s + progress.elapsed)
            planning.plan(job, chunk, self.worker, self.device, account)
        if job.record("plan", frames[-1])["over_budget"]:
            progress.say(
                f"Frames {frames[0]} to {frames[-1]} cannot be made within --budget"
                f" {job.settings.budget:g}: going the cheapest way."
            )

    def write(self, stage: str, frames: list[int]) -> None:
        """Have Blender write the scene's outputs: from filled pixels, or the stock way."""
        job = self.job
        for batch in [frames] if job.shot.is_video else [[frame] for frame in frames]:
            if all(self.is_written(stage, frame) for frame in batch):
                self.progress.skip(stage, len(batch))
            else:
                started = time.perf_counter()
                files = [
                    (str(job.pixels("fill", frame)), job.record("fill", frame).get("checksum"))
                    for frame in batch
                ]
                arguments = {"files": files} if stage == "finish" else {}
                partial = self.worker.partial_folder(self.outputs[batch[0]].parent)
                with self.progress.stage(stage, batch[0], len(batch)):
                    self.worker.call(
                        stage, frames=batch, step=job.shot.step, partial=partial, **arguments
                    )
                seconds = (time.perf_counter() - started) / len(batch)
                for frame in batch:
                    job.note(stage, frame, seconds=seconds)
            job.drop_pixels(batch, ("fill",))
