"""Run a render, and watch what it takes."""

import json
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from engine.files import read_json
from shots.bench.renders import ENGINE, Renders, failure, warm_up


def first_probe(process: subprocess.Popen[str]) -> float:
    """When it began. The rest of the progress lines are read too, so that the pipe never fills."""
    assert process.stdout
    lines = map(json.loads, process.stdout)
    moments = [time.perf_counter() for line in lines if line.get("stage") == "probe"]
    return min(moments, default=time.perf_counter())


def watch(renders: Renders, flags: str, folder: Path) -> dict[str, Any]:
    warm_up()
    command = [*ENGINE, "render", str(renders.entry.blend), *renders.places(folder), *flags.split()]
    started, memory, scratch = time.perf_counter(), 0, 0
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen([*command, "--progress", "json"], **pipes) as process,
    ):
        reading, engine = pool.submit(first_probe, process), psutil.Process(process.pid)
        while not wait([reading], 0.05).done:
            with suppress(psutil.NoSuchProcess, FileNotFoundError):
                memory = max(memory, engine.memory_info().rss)
                scratch = max(scratch, sum(f.stat().st_size for f in folder.glob("job/pixels/*")))
        said = process.communicate()[1]
    seconds = time.perf_counter() - started
    if process.returncode:
        raise failure(said)
    report, spent = read_json(folder / "report.json"), Counter[str]()
    for times in report["times"]:
        spent.update({name: value for name, value in times.items() if name.endswith("_s")})
    found = {"seconds": seconds, "memory": memory, "scratch": scratch, "frames": report["frames"]}
    return found | {"first_probe_s": reading.result() - started, **spent}


def watched(renders: Renders, name: str, flags: str) -> dict[str, Any]:
    """Made once for each version of the product."""
    return renders.current(name, partial(watch, renders, flags))
