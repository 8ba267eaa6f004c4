"""The `inbetween` command."""

import gc
import signal
import sys
from argparse import ArgumentParser
from importlib.metadata import entry_points, version
from typing import NoReturn, override

from blender_addon.messages import InbetweenError
from engine.command import estimate, render, report
from engine.doctor import doctor
from engine.farm.command import add_commands as add_farm_commands
from engine.flags import (
    add_machine_flags,
    add_render_flags,
    add_report_flags,
    add_shot_flags,
    add_test_range_flags,
)
from engine.progress import tell
from engine.trial import test_range

# A farm stops a task with SIGTERM; a shell's background job starts with SIGINT ignored.
STOPS = signal.SIGINT, signal.SIGTERM
COMMANDS = {
    "render": (render, add_render_flags, "render an animation"),
    "estimate": (estimate, add_shot_flags, "foresee a render's time"),
    "test-range": (test_range, add_test_range_flags, "render aside, and the worst frame in full"),
    "report": (report, add_report_flags, "export a job's timing report"),
    "doctor": (doctor, add_machine_flags, "show what a render would use, and what is missing"),
}


class Parser(ArgumentParser):
    @override
    def error(self, message: str) -> NoReturn:
        """One line, without the usage that would bury it."""
        self.exit(2, f"inbetween: {message}\n")


def build_parser() -> Parser:
    parser = Parser(prog="inbetween", description="Render Cycles animations faster.")
    parser.add_argument("--version", action="version", version=version("inbetween"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (run, add_flags, purpose) in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, allow_abbrev=False)
        add_flags(command)
        command.set_defaults(run=run)
    add_farm_commands(commands)
    for entry in entry_points(group="inbetween.commands"):
        entry.load()(commands)
    return parser


def stop(*_: object) -> NoReturn:
    # A second signal, or the end of a host, must not cut the clearing up short.
    for number in STOPS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    flags = build_parser().parse_args()
    for number in STOPS:
        signal.signal(number, stop)
    try:
        flags.run(flags)
        tell(vars(flags).get("progress", "text"), "", finished=True)
        gc.freeze()  # Collecting torch's and numba's objects would add most of a second.
    except (InbetweenError, OSError) as error:
        sys.exit(f"inbetween: {error}")
    except KeyboardInterrupt:
        print("inbetween: stopped. The same command resumes.", file=sys.stderr)
        sys.exit(130)
