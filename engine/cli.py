"""The `inbetween` command."""

import gc
import signal
import sys
from argparse import ArgumentParser
from importlib.metadata import entry_points, version
from typing import NoReturn, override

from blender_addon.messages import InbetweenError
from engine.command import estimate, render, report
from engine.farm.command import add_commands as add_farm_commands
from engine.flags import add_render_flags, add_report_flags, add_shot_flags


class Parser(ArgumentParser):
    @override
    def error(self, message: str) -> NoReturn:
        """One line, without the usage that would bury it."""
        self.exit(2, f"inbetween: {message}\n")


def build_parser() -> Parser:
    parser = Parser(prog="inbetween", description="Render Cycles animations faster.")
    parser.add_argument("--version", action="version", version=version("inbetween"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    render_parser = commands.add_parser("render", help="render an animation", allow_abbrev=False)
    add_render_flags(render_parser)
    render_parser.set_defaults(run=render)
    estimate_parser = commands.add_parser(
        "estimate", help="foresee a render's time", allow_abbrev=False
    )
    add_shot_flags(estimate_parser)
    estimate_parser.set_defaults(run=estimate, retake=None, repair=None)
    report_parser = commands.add_parser("report", help="export a job's timing report")
    add_report_flags(report_parser)
    report_parser.set_defaults(run=report)
    add_farm_commands(commands)
    for entry in entry_points(group="inbetween.commands"):
        entry.load()(commands)
    return parser


def main() -> None:
    flags = build_parser().parse_args()
    # A farm stops a task with SIGTERM; a shell's background job starts with SIGINT ignored.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    try:
        flags.run(flags)
        gc.freeze()  # Collecting torch's and numba's objects would add most of a second.
    except (InbetweenError, OSError) as error:
        sys.exit(f"inbetween: {error}")
    except KeyboardInterrupt:
        print("inbetween: stopped. The same command resumes.", file=sys.stderr)
        sys.exit(130)
