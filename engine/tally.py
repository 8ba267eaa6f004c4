"""What a running job has to show: the frames that are ready, and the time saved so far."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engine.files import atomic, write_json
from engine.job import Job
from engine.report.build import written_frames
from engine.report.tiles import frame_tiles
from engine.timesheet import read_runs

GLIMPSE_SIDE = 1280  # pixels, at most
TILE_FIELDS = ("x", "y", "width", "height", "action", "predicted_error_db")


def preview(job: Job, frame: int, output: str) -> dict[str, Any]:
    """All that a viewer needs of a frame. A video's has only a thumbnail."""
    shot, thumbnail = job.shot, not job.written(frame) or job.shot.is_video
    files = job.written(frame).get("files") or [output]
    tiles = {
        layer.layer.name: [
            {name: tile[name] for name in TILE_FIELDS}
            | {"seconds": round(tile["probe_s"] + tile["beauty_s"] + tile["fill_s"], 6)}
            for tile in frame_tiles(layer, frame)
        ]
        for layer in job.layers
    }
    return {
        "file": str(job.thumbnail(frame)) if thumbnail else output if output in files else files[0],
        "kind": "thumbnail" if thumbnail else "output",
        "region": [*shot.corner, shot.width, shot.height],
        "tiles": tiles,
    }


def write_glimpse(job: Job, frame: int, path: Path) -> None:
    """A probe's colour, small, in a file that Blender can show."""
    # Imported here, so that a bad flag need not wait for it.
    import OpenEXR

    from engine.exr import read_passes

    colour = read_passes(job.pixels("probe", frame))[0]["Denoised Probe"]
    stride = -(-max(colour.shape[:2]) // GLIMPSE_SIDE)
    with atomic(path) as partial:
        OpenEXR.File({}, {"RGB": colour[::stride, ::stride, :3].astype("half")}).write(str(partial))


class Tally:
    """It must be made before this run's timesheet."""

    def __init__(self, job: Job, previews: Path | None) -> None:
        self.job, self.previews = job, previews
        self.outputs = dict(zip(job.shot.frames, job.shot.outputs, strict=True))
        self.earlier_s = sum(lap["wall_s"] for _, laps in read_runs(job.folder) for lap in laps)
        self.ready = set(written_frames(job))
        self.full_s = {frame: job.full_seconds(frame) for frame in self.ready}
        self.total_s = sum(self.full_s.values())
        self.fresh: set[int] = set()
        if previews:
            previews.mkdir(parents=True, exist_ok=True)

    def glimpse(self, frame: int) -> bool:
        """Until the first chunk is ready, which may take an hour, its probes can be shown."""
        if self.ready or not (self.previews and self.job.has_pixels("probe", frame)):
            return False
        picture = self.previews.absolute() / f"{frame}.exr"
        write_glimpse(self.job, frame, picture)
        write_json(picture.with_suffix(".json"), {"file": str(picture), "kind": "probe"})
        return True

    def count(self, frame: int) -> None:
        """A frame counts once it is filled: a chunk's time is spent before any of it is written."""
        shot, written = self.job.shot, self.job.written(frame)
        for each in self.job.frames if shot.is_video and written else [frame]:
            before, self.full_s[each] = self.full_s.get(each, 0), self.job.full_seconds(each)
            self.total_s += self.full_s[each] - before
            if written or shot.is_video:
                self.fresh.add(each)

    def news(self, elapsed_s: float) -> Iterator[dict[str, Any]]:
        """A progress line for each frame that has become ready."""
        job, spent_s = self.job, self.earlier_s + elapsed_s
        fresh, self.fresh = sorted(self.fresh), set()
        saved_s = self.total_s - spent_s
        for frame in fresh:
            self.ready.add(frame)
            if self.previews:
                shown = preview(job, frame, self.outputs[frame])
                write_json(self.previews / f"{frame}.json", shown)
            written = job.written(frame)
            whole_video = [self.outputs[frame]] if written and frame == job.frames[-1] else []
            yield {
                "ready": frame,
                "files": written.get("files", whole_video),
                "frames_ready": len(self.ready),
                "frames": len(job.frames),
                "spent_s": spent_s,
                "saved_s": saved_s,
            }
