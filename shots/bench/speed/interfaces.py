"""Time one job through each way in."""

import sys
import sysconfig
from functools import partial
from pathlib import Path
from typing import Any

from engine.blender import find_blender, module_command
from shots.bench.renders import Renders, run_command, warm_up
from shots.bench.speed.jobs import Opener, Rows, label

BUILDER = Path(__file__).parents[3] / "build_addon.py"


def through_addon(blend: str, frames: int, flags: list[str], folder: Path) -> dict[str, float]:
    """In a clean profile."""
    engine, archive = Path(sysconfig.get_path("scripts"), "inbetween"), folder / "inbetween.zip"
    env = {"INBETWEEN_ENGINE": str(engine), "BLENDER_USER_RESOURCES": str(folder / "profile")}

    def hosted(**arguments: Any) -> float:
        command = module_command(find_blender(None), "shots.blender.hosted", **arguments)
        return run_command(start=command, env=env)

    run_command(BUILDER, "--output", archive, start=[sys.executable])
    hosted(archive=str(archive))
    output = flags[flags.index("-o") + 1]
    return {
        "`blender -b -c inbetween`": hosted(blend=blend, flags=flags),
        "`bpy.ops.inbetween.render()`": hosted(blend=blend, end=frames, output=output),
    }


def measure(renders: Renders, frames: int, folder: Path) -> dict[str, float]:
    warm_up()
    blend, end = str(renders.entry.blend), ["-e", str(frames)]
    flags = [*end, *renders.places(folder)]
    return {
        "`inbetween render`": run_command("render", blend, *flags),
        # Only a checkout can build it.
        **(through_addon(blend, frames, flags, folder) if BUILDER.exists() else {}),
        "`inbetween estimate`": run_command("estimate", blend, *end),
    } | {
        f"`inbetween report`, {kind}": run_command(
            "report", folder / "job", "-o", folder / f"export.{kind}"
        )
        for kind in ("html", "csv", "json")
    }


def interfaces(shot: Opener) -> Rows:
    found = {}
    for renders, frames in (shot("long"), 10), (shot("wide"), 3):
        record = renders.current("ways", partial(measure, renders, frames))
        del record["folder"]
        found[f"{frames} frames of {label(renders)}"] = record
    return [["Seconds", *found]] + [
        [name, *(f"{times[name]:.1f}" for times in found.values())] for name in record
    ]
