"""`blender -b FILE -c inbetween [COMMAND] [flags]`."""

import subprocess
import sys
from argparse import ArgumentParser

import bpy

from ..messages import InbetweenError
from . import jobs, places
from .preferences import set_up
from .settings import saved_flags
from .tasks import environment


def with_saved(command: str, flags: list[str]) -> list[str]:
    """The scene's settings. They come first, so that the flags override them."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for names in ("-S", "--scene"), ("--quality",), ("--budget",):
        parser.add_argument(*names, nargs="?")
    given, _ = parser.parse_known_args(flags)
    scene = bpy.data.scenes.get(given.scene or "", bpy.context.scene)
    return saved_flags(scene, command, with_goal=not (given.quality or given.budget)) + flags


def run(command: str, flags: list[str]) -> int:
    if command == "setup":
        if flags:
            raise InbetweenError(f"setup takes no flags, but got {flags[0]}.")
        set_up().wait()
        return 0
    if command in jobs.KINDS:
        from .hosting import host

        return host(command, with_saved(command, flags))
    own = [places.blender_flag()] if command == "doctor" else []
    arguments = [places.checked_engine(), command, *own, *flags]
    return subprocess.run(arguments, env=environment()).returncode


def execute(arguments: list[str]) -> int:
    named = arguments and arguments[0] in (*jobs.KINDS, "report", "doctor", "setup")
    command, *flags = arguments if named else ["render", *arguments]
    try:
        status = run(command, flags)
    except (InbetweenError, OSError) as error:
        print(f"inbetween: {error}", file=sys.stderr)
        return 1
    # As a shell gives it, for an engine that a signal has ended.
    return status if status >= 0 else 128 - status
