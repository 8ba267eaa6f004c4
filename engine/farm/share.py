"""Conduct one task's share of a job, while other machines do theirs."""

from typing import override

from engine import claims
from engine.blender import Worker
from engine.chunks import Chunk
from engine.conductor import Conductor
from engine.farm.tasks import Task, graph, shared_frames
from engine.job import Job
from engine.locks import task_lock
from engine.progress import Progress
from engine.resuming import drop_damaged
from engine.stages import finishing, planning, scouting, tracing


class Share(Conductor):
    def __init__(
        self,
        job: Job,
        worker: Worker,
        progress: Progress,
        device: str,
        chunks: list[Chunk],
        task: Task,
    ) -> None:
        super().__init__(job, worker, progress, device)
        self.chunks, self.task, self.start_s = chunks, task, progress.elapsed
        self.graph, self.shared = graph(chunks), shared_frames(chunks)

    @override
    def work(self) -> None:
        self.do(self.task)

    def do(self, task: Task) -> None:
        """Do what a task needs too, if that is undone, so that no order of tasks is wrong."""
        job = self.job
        with task_lock(job.folder, task.name):
            if task.kind == "chunk":
                drop_damaged(job, self.chunks[task.number].own_frames, ("fill",))
                if not self.is_unmade(self.chunks[task.number]):
                    return
            for need in self.graph[task]:
                self.do(need)
            match task:
                case "scout", _:
                    self.judge()
                case "key", number:
                    self.key(self.shared[number])
                case "chunk", number:
                    self.make_alone(self.chunks[number])
                case _:
                    self.write_video()
                    job.drop_pixels(job.frames, ("probe", "tiles"))

    def is_unmade(self, chunk: Chunk) -> bool:
        job = self.job
        return not all(
            finishing.is_written(job, frame, self.outputs[frame])
            or (job.shot.is_video and all(each.has_pixels("fill", frame) for each in job.layers))
            for frame in chunk.own_frames
        )

    def judge(self) -> None:
        """Take the decisions that hold for the whole shot."""
        job, first = self.job, self.chunks[0]
        self.fallbacks.frames = set(job.frames)
        if job.has_record("judged", job.frames[0]) or not scouting.applies(job):
            return
        try:
            self.scout()
        finally:
            claims.release(job, job.frames[: scouting.TRIAL_FRAMES])
        for layer in job.layers:
            judged = scouting.is_long(layer) and not layer.looks_like_stock
            if judged and not any(map(layer.stock_reason, first.frames)):
                self.probe(layer, first, scouting.LOOKS[-1], may_give_up=True)
        job.note("judged", job.frames[0])

    def key(self, frame: int) -> None:
        near = (chunk for chunk in self.chunks if frame in (chunk.frames[0], chunk.frames[-1]))
        if not any(map(self.is_unmade, near)):
            return
        self.fallbacks.frames = {frame}
        drop_damaged(self.job, [frame], ("probe", "tiles"))
        for layer in self.job.layers:
            if not layer.stock_reason(frame):
                self.probe(layer, Chunk([frame], False, False))
                planning.plan_keyframe(layer, frame)
                if tracing.lacks_tiles(layer, frame):
                    with self.progress.stage("tiles", frame):
                        tracing.tiles(layer, self.worker, frame)

    def make_alone(self, chunk: Chunk) -> None:
        own = chunk.own_frames
        self.fallbacks.frames = set(own)
        drop_damaged(self.job, self.scratch_frames(chunk), ("probe", "tiles"))
        # A budget is kept chunk by chunk, with the time of the keyframe that it owns.
        self.full_s = 0
        self.earlier_s = self.job.recorded_seconds(own) + self.start_s - self.progress.elapsed
        self.expect(chunk, len(own))
        try:
            self.make(chunk)
        finally:
            claims.release(self.job, own)

    @override
    def scratch_frames(self, chunk: Chunk) -> list[int]:
        """A neighbour may come later, and need either end."""
        return chunk.frames[chunk.shares_first : len(chunk.frames) - chunk.shares_last]
