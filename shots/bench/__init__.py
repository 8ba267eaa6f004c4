"""`inbetween bench`: measure the command beside what artists do today."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from blender_addon.messages import InbetweenError
from engine.flags import frame_list, whole_number
from shots.bench.catalogue import (
    BUILT_IN,
    FEWEST_FRAMES,
    OURS,
    PRESETS,
    QUICK_RUNS,
    QUICK_SHOTS,
    SPEED_PARTS,
    find_shot,
)
from shots.cache import CACHE


def size(text: str) -> tuple[int, int]:
    width, _, height = text.partition("x")
    return whole_number(16, 65536)(width), whole_number(16, 65536)(height)


def frame_range(text: str) -> tuple[int, int]:
    frames = frame_list(text)
    first, last = frames[0], frames[-1]
    if first < 0 or not FEWEST_FRAMES <= len(frames) == last - first + 1:
        raise ArgumentTypeError(
            f"{text!r} is not {FEWEST_FRAMES} frames or more in a row, from 0 on"
        )
    return first, last


def changes_asked(flags: Namespace) -> dict[str, Any]:
    changes = dict(PRESETS.get(flags.preset, {}))
    if flags.size:
        changes |= {"render.resolution_x": flags.size[0], "render.resolution_y": flags.size[1]}
        changes |= {"render.resolution_percentage": 100}
    if flags.samples:
        changes |= {"cycles.samples": flags.samples}
    if flags.frames:
        changes |= {"frame_start": flags.frames[0], "frame_end": flags.frames[1]}
    return changes


def bench(flags: Namespace) -> None:
    try:
        from shots.bench.measure import measure
        from shots.bench.page import publish
        from shots.bench.speed.page import publish_speed

        if flags.motion:
            from shots.bench.motion.page import publish_motion
    except ModuleNotFoundError as error:
        raise InbetweenError(f"bench needs {error.name}: install inbetween[bench].") from None
    quick, speed = flags.preset == "quick", flags.speed is not None
    if flags.motion or speed:
        if flags.shots or flags.runs or changes_asked(flags) != (PRESETS["quick"] if quick else {}):
            raise InbetweenError(
                f"{'--speed' if speed else '--motion'} takes no shots,"
                " and only --quick, --cache and --to."
            )
        places = flags.cache.absolute(), flags.to, quick
        for table in publish_speed(flags.speed, *places) if speed else [publish_motion(*places)]:
            print(table, end="\n\n", flush=True)
        return
    names = flags.shots or (QUICK_SHOTS if quick else BUILT_IN)
    shots = [find_shot(name, changes_asked(flags), flags.cache.absolute()) for name in names]
    runs = flags.runs if flags.runs is not None else QUICK_RUNS if quick else list(OURS)
    flags.to.mkdir(parents=True, exist_ok=True)
    results = [measure(shot, runs, flags.truth_device) for shot in shots]
    print(publish(results, flags.to))


def add_command(commands: Any) -> None:
    parser = commands.add_parser("bench", help="measure speed and quality beside stock Cycles")
    add = parser.add_argument
    add("shots", nargs="*", metavar="SHOT", help=f"a .blend, or one of {', '.join(BUILT_IN)}")
    presets = parser.add_mutually_exclusive_group().add_argument
    presets("--preset", choices=PRESETS, help="paper: the settings of Briedis et al.'s Table 2")
    presets("--quick", dest="preset", action="store_const", const="quick", help="a few minutes")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--motion", action="store_true", help="instead, sub-pixel motion beside OpenCV's")
    instead("--speed", nargs="*", choices=SPEED_PARTS, metavar="PART",
            help=f"instead, overheads and scale: all of {', '.join(SPEED_PARTS)}")  # fmt: skip
    add("--size", type=size, metavar="WxH")
    add("--samples", type=whole_number(16, 2**20), metavar="N")
    add("--frames", type=frame_range, metavar="FIRST..LAST")
    add("--runs", nargs="*", choices=OURS, metavar="RUN", help=f"only these of {', '.join(OURS)}")
    add("--truth-device", type=str.upper, default="CPU", metavar="KIND", help="such as OPTIX")
    add("--cache", type=Path, default=CACHE / "bench", metavar="DIR", help="for the renders")
    add("--to", type=Path, default=Path("out/bench"), metavar="DIR", help="for tables and plots")
    parser.set_defaults(run=bench)
