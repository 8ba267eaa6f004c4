"""The command's flags."""

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from blender_addon.messages import Request
from engine.report.export import WRITERS
from engine.settings import QUALITIES, Settings

# Blender's own limit.
LAST_FRAME = 1_048_574


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"-?\d+", text) and least <= int(text) <= most):
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


frame_number = whole_number(-LAST_FRAME, LAST_FRAME)


def frame_list(text: str) -> list[int]:
    frames: set[int] = set()
    for part in text.split(","):
        first, dots, last = part.partition("..")
        span = range(frame_number(first), frame_number(last if dots else first) + 1)
        if not span:
            raise ArgumentTypeError(f"{part!r} runs backwards")
        frames.update(span)
    return sorted(frames)


def frame_range(text: str) -> list[int]:
    """As `frame_list`, and 5-8 too."""
    return frame_list(re.sub(r"(?<=\d)-", "..", text))


def share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return float(text)


def existing_file(text: str) -> str:
    if not Path(text).is_file():
        raise ArgumentTypeError(f"no such file: {text}")
    return str(Path(text).absolute())


def report_file(text: str) -> Path:
    if Path(text).suffix.lower() not in WRITERS:
        raise ArgumentTypeError(f"{text} does not end in one of {', '.join(WRITERS)}")
    return Path(text)


def add_report_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("job", type=Path, metavar="JOB", help="the job's folder")
    add("-o", "--output", type=report_file, required=True, metavar="FILE.html|.csv|.json")


def add_machine_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--blender", metavar="PATH|VERSION", help="an executable, or an embedded version")
    add("--device", choices=("auto", "cpu", "cuda", "mps"), default="auto", help="for the networks")
    add("--progress", choices=("text", "log", "json"), default="text",
        help="a bar, lines for a farm's log, or lines for a program")  # fmt: skip


def add_shot_flags(parser: ArgumentParser) -> None:
    parser.add_argument("blend", type=existing_file, metavar="FILE.blend")
    parser.set_defaults(retake=None, repair=None, aside=None, report=None)

    add = parser.add_argument_group("as Blender's own flags, in any order").add_argument
    add("-S", "--scene", help="the scene to render")
    add("-s", "--frame-start", dest="start", type=frame_number, metavar="N")
    add("-e", "--frame-end", dest="end", type=frame_number, metavar="N")
    add("-j", "--frame-jump", dest="step", type=whole_number(1, LAST_FRAME), metavar="N")
    add("-f", "--render-frame", dest="frames", type=frame_list, action="extend", metavar="LIST",
        help="only these frames, such as 1,5,10..20")  # fmt: skip
    add("-o", "--render-output", dest="output", metavar="PATTERN", help="such as out/####")
    add("-F", "--render-format", dest="file_format", metavar="FORMAT", help="such as OPEN_EXR")
    add("-t", "--threads", type=whole_number(0, 1024), metavar="N", help="0 for all")
    add("-P", "--python", dest="scripts", type=existing_file, action="append", default=[],
        metavar="SCRIPT", help="run this once the file is open")  # fmt: skip
    add("-y", "--enable-autoexec", dest="auto_run", action="store_true",
        help="let the file run its own scripts")  # fmt: skip
    add("--cycles-device", type=str.upper, metavar="KIND", help="such as CPU or OPTIX")

    add = parser.add_argument
    add("--view-layer", metavar="NAME", help="render this view layer alone")
    add("--camera", metavar="NAME", help="use this camera, whatever the markers say")
    add("--full-frames", type=frame_list, action="extend", metavar="LIST",
        help="always render these frames in full")  # fmt: skip
    add("--full-collection", metavar="NAME", help="always render its objects in full")
    add("--tile", type=whole_number(16, 65536), default=Settings.tile, metavar="PIXELS")
    add_machine_flags(parser)
    # The add-on's, which `Request` explains.
    add("--snapshot", action="store_true", help=SUPPRESS)
    add("--host", help=SUPPRESS)


def add_quality_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("time and quality")
    add = group.add_mutually_exclusive_group().add_argument
    add("--quality", choices=QUALITIES, default=Settings.quality,
        help="added error 38, 43 (default) or 48 dB below peak")  # fmt: skip
    add("--budget", type=share, metavar="SHARE", help="spend this share of the full render's time")
    add = group.add_argument
    add("--method", choices=("adaptive", "even", "fixed"), default=Settings.method,
        help="even, fixed: whole keyframes at an even interval")  # fmt: skip
    add("--features-only", action="store_true", help="ignore the probes' colour")
    add("--cycles-vectors", action="store_true", help="do not correct the motion vectors")
    add("--time-each-tile", action="store_true", help="render tiles one by one, which is slower")


def add_test_range_flags(parser: ArgumentParser) -> None:
    add_shot_flags(parser)
    add_quality_flags(parser)
    parser.add_argument("--to", type=Path, required=True, metavar="DIR", help="for every output")


def add_render_flags(parser: ArgumentParser) -> None:
    add_shot_flags(parser)
    add_quality_flags(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--retake", type=frame_range, metavar="RANGE", help="redo these frames of a finished job")
    add("--repair", type=frame_number, metavar="N",
        help="render this frame of a finished job in full, and refill its neighbours")  # fmt: skip

    add = parser.add_argument
    add("--job", type=Path, metavar="DIR", help="the job's folder (default: in the user's cache)")
    add("--report", type=report_file, metavar="FILE", help="write the timing report")
    add("--previews", type=Path, help=SUPPRESS)  # for the add-on's viewer


def pick[Kind: (Request, Settings)](kind: type[Kind], flags: Namespace) -> Kind:
    return kind(**{field.name: getattr(flags, field.name) for field in fields(kind)})
