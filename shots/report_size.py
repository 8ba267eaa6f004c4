"""Time the report of a long job: `python -m shots.report_size JOB`, from a finished job's frame."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.header import read_job
from engine.report.export import WRITERS, export
from engine.timesheet import Timesheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path, help="whose first thumbnail every frame gets")
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--to", type=Path, default=Path("out"), help="for the reports")
    flags, rng = parser.parse_args(), np.random.default_rng(0)
    real, blend = read_job(flags.job)
    with tempfile.TemporaryDirectory() as name:
        folder, shot = Path(name), replace(real.shot, width=1920, height=1080)
        job = replace(real, folder=folder, shot=shot, frames=list(range(flags.frames)))
        for part in "records", "thumbnails":
            (folder / part).mkdir()
        tiles, timesheet = len(job.grid.areas()), Timesheet(folder, {})
        for frame in job.frames:
            job.thumbnail(frame).write_bytes(real.thumbnail(real.frames[0]).read_bytes())
            errors, samples = rng.uniform(35, 60, tiles).round(2), rng.choice(job.levels, tiles)
            job.note("plan", frame, samples=samples.tolist(), predicted_error_db=errors.tolist())
            for stage in "probe", "tiles", "fill", "finish":
                seconds = rng.random(tiles).tolist()
                job.note(stage, frame, seconds=1, tile_s=seconds, merged=[True] * tiles)
                timesheet.lap(stage, frame)
        for suffix in WRITERS:
            started, path = time.perf_counter(), flags.to / f"long{suffix}"
            export(job, blend, path)
            taken = time.perf_counter() - started
            print(f"{suffix}: {path.stat().st_size / 1e6:.1f} MB in {taken:.1f} s")


if __name__ == "__main__":
    main()
