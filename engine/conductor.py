"""Run a job's chunks through their stages, in order, skipping what is already done."""

import traceback
from functools import partial
from pathlib import Path

from engine import claims, lookahead
from engine.blender import Crash, Worker
from engine.chunks import Chunk, split
from engine.fallbacks import Fallbacks
from engine.job import Job
from engine.progress import Progress
from engine.recovery import TRIES, Recovery
from engine.reel import Reel
from engine.stages import checking, filling, finishing, planning, scouting, tracing
from triton_kernels.backends import out_of_memory

LAYER_STAGES = ("probe", "plan", "tiles", "fill")


class Conductor:
    def __init__(self, job: Job, worker: Worker, progress: Progress, device: str) -> None:
        self.job, self.worker, self.progress, self.device = job, worker, progress, device
        self.outputs = dict(zip(job.shot.frames, map(Path, job.shot.outputs), strict=True))
        self.full_s, self.earlier_s = 0.0, job.recorded_seconds([] if job.task else job.frames)
        self.recovery = Recovery(job, worker, progress)
        self.fallbacks = Fallbacks(progress, device, job.frames)
        self.scene_changed = self.wrote = False

    def run(self) -> None:
        while True:
            try:
                self.work()
                break
            except Crash as crash:
                frame = self.progress.frame if crash.frame is None else crash.frame
                if reason := self.recovery.recover(crash, frame):
                    self.fallbacks.add(self.job.layers, [frame], reason)
            except RuntimeError as error:
                if self.device == "cpu" or not out_of_memory(error):
                    raise
                traceback.clear_frames(error.__traceback__)  # which hold the tensors
                self.device = self.fallbacks.device = "cpu"
                self.progress.say("The GPU has too little memory left: filling on the CPU.")
        self.recovery.raise_failures()
        self.worker.call("complete")

    def work(self) -> None:
        job, left = self.job, len(self.job.frames)
        self.full_s = 0.0
        if scouting.applies(job):
            self.scout()
        for chunk in split(job.shot, job.frames):
            self.expect(chunk, left)
            self.make(chunk)
            left -= len(chunk.own_frames)
        self.write_video()

    def write_video(self) -> None:
        if self.job.shot.is_video and any(map(self.is_due, self.job.frames)):
            self.write(self.job.frames)

    def expect(self, chunk: Chunk, frames: int) -> None:
        layers = sum(not layer.stock_reason(chunk.frames[-1]) for layer in self.job.layers)
        stock = len(self.job.layers) - layers if layers else 1
        steps = dict.fromkeys(LAYER_STAGES, layers) | {"stock": stock, "finish": min(layers, 1)}
        self.progress.expect({stage: frames * count for stage, count in steps.items()})

    def scout(self) -> None:
        job, first = self.job, self.job.frames[: scouting.TRIAL_FRAMES]
        if job.has_record("verdict", first[0]) or self.recovery.crashes[first[0]] >= TRIES:
            return
        for layer in job.layers:
            if not (layer.stock_reason(first[0]) or layer.has_record("scout", first[0])):
                with self.progress.stage("plan", first[0], 0):
                    scouting.scout(layer, self.worker)
        alike = all(layer.always_stock or layer.looks_like_stock for layer in job.layers)
        # A frame that is taken back would have fired its handlers twice.
        doubtful = alike if job.shot.has_handlers else scouting.may_be_load_bound(job)
        if doubtful and any(map(scouting.is_long, job.layers)):
            self.fallbacks.add(job.layers, first, "to see whether interpolating would pay")
            self.progress.expect({"stock": len(job.frames)})
            self.make(Chunk(first, False, False))
            if scouting.is_load_bound(job):
                self.fallbacks.add(job.layers, job.frames, scouting.LOAD_BOUND)
            elif not alike:
                for frame in first:
                    finishing.take_back(job, frame)
        job.note("verdict", first[0])

    def is_due(self, frame: int) -> bool:
        job, output = self.job, self.outputs[frame]
        wanted = (job.retake is None or frame in job.retake) and frame not in self.recovery.failed
        return (
            wanted
            and not finishing.is_written(job, frame, output)
            and claims.claim(job, frame, output)
        )

    def is_direct(self, frame: int) -> bool:
        """Whether Render Animation itself makes the frame. It cannot resume a video."""
        if self.job.shot.is_video:
            return self.job.shot.stock_reason is not None
        return all(layer.stock_reason(frame) for layer in self.job.layers)

    def make(self, chunk: Chunk) -> None:
        job, own = self.job, chunk.own_frames
        # Other machines may have the frames that need no neighbour, so those are claimed singly.
        due = {frame for frame in own if not self.is_direct(frame) and self.is_due(frame)}
        for layer in job.layers:
            for _ in range(2):  # A part that gives up may leave its keyframe.
                for part in chunk.parts(partial(self.is_usable, layer, chunk)):
                    if any(f in due and not layer.has_pixels("fill", f) for f in part.own_frames):
                        self.interpolate(layer, part)
        for frame in filter(self.is_due, own):
            for layer in [] if self.is_direct(frame) else job.layers:
                if not layer.has_pixels("fill", frame):
                    with self.progress.stage("stock", frame):
                        finishing.whole(layer, self.worker, frame)
            if not job.shot.is_video:
                self.write([frame])
        job.drop_pixels(self.scratch_frames(chunk), ("probe", "tiles"))
        job.drop_pixels([] if job.shot.is_video else own, ("fill",))
        self.full_s += sum(job.full_seconds(f) for f in own if job.own_record("plan", f))

    def scratch_frames(self, chunk: Chunk) -> list[int]:
        """Whose pixels can go once a chunk is made. The next needs the frame that they share."""
        return chunk.frames[: len(chunk.frames) - chunk.shares_last]

    @staticmethod
    def is_usable(layer: Job, chunk: Chunk, frame: int) -> bool:
        """The frame that a chunk shares with the one before must be planned as a keyframe."""
        if frame in chunk.own_frames:
            return not layer.stock_reason(frame)
        keyed = set(layer.record("plan", frame).get("samples", ())) == {layer.layer.samples}
        return keyed and not layer.stock_reason(frame)

    def probe(
        self, layer: Job, chunk: Chunk, most: int | None = None, may_give_up: bool = False
    ) -> bool:
        """Return whether the chunk is still to be interpolated."""
        for count, frame in enumerate(chunk.frames[:most], 1):
            if not layer.has_pixels("probe", frame):
                with self.progress.stage("probe", frame):
                    tracing.probe(layer, self.worker, frame)
            if may_give_up and self.fallbacks.gives_up(layer, chunk, count):
                return False
        return True

    def interpolate(self, layer: Job, chunk: Chunk) -> None:
        progress, frames = self.progress, chunk.own_frames
        planned = planning.is_planned(layer, chunk)
        if not self.probe(layer, chunk, may_give_up=not planned):
            return
        reel = Reel(layer, chunk, self.device)
        if not planned:
            self.plan(reel)
        self.trace_tiles(layer, chunk)
        with progress.stage("plan", frames[0], 0):
            gain = checking.excess(reel)
        if gain:
            self.plan(reel, gain)
            self.trace_tiles(layer, chunk)
        ahead = lookahead.frames_ahead(layer, chunk, self.device)
        with (
            progress.stage("fill", frames[0], len(frames)),
            lookahead.probing(layer, self.worker, ahead),
        ):
            for frame in filling.fill_chunk(reel):
                progress.lap("fill", frame)
                progress.show("fill", frame)

    def trace_tiles(self, layer: Job, chunk: Chunk) -> None:
        left = [frame for frame in chunk.frames if tracing.lacks_tiles(layer, frame)]
        seconds = [layer.record("plan", frame)["planned_s"] for frame in left]
        if not left:
            self.progress.count("tiles", len(chunk.own_frames))
        for frame, planned_s in zip(left, seconds, strict=True):
            share = planned_s / sum(seconds)
            with self.progress.stage("tiles", frame, share * len(chunk.own_frames)):
                tracing.tiles(layer, self.worker, frame)

    def plan(self, reel: Reel, gain: float | None = None) -> None:
        progress, layer, frames = self.progress, reel.job, reel.chunk.own_frames
        earlier = [
            each.own_record("plan", f) for each in layer.layers[: layer.index] for f in frames
        ]
        full_s = self.full_s + sum(record.get("key_s", 0) for record in earlier)
        with progress.stage("plan", frames[0], len(frames)):
            account = planning.Account(full_s, self.earlier_s + progress.elapsed)
            planning.plan(reel, self.worker, account, gain)
        if layer.record("plan", frames[-1])["over_budget"]:
            progress.say(
                f"Frames {frames[0]} to {frames[-1]} cannot be made within --budget"
                f" {layer.settings.budget:g}: going the cheapest way."
            )

    def write(self, frames: list[int]) -> None:
        job, stock = self.job, self.is_direct(frames[0])
        with self.progress.stage("stock" if stock else "finish", frames[0], len(frames)):
            changed = finishing.write(job, self.worker, frames, stock)
        self.wrote = True
        if changed and not self.scene_changed:
            self.scene_changed, reason = True, "a render handler changes the scene"
            for layer in [] if stock else job.layers:
                layer.note("fallback", frames[0], reason=reason)
            self.fallbacks.add(job.layers, [f for f in job.frames if not job.written(f)], reason)
