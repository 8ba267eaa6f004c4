"""`inbetween demo`: build a procedural shot and render it."""

import os
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from engine.blender import find_blender, run_module
from engine.cli import build_parser
from engine.embedded import declared

RECIPE = {"seed": 3, "camera": "slow", "width": 256, "height": 144, "frames": 24, "samples": 256}
TINY = {"width": 72, "height": 40, "frames": 6, "samples": 64}


def demo(flags: Namespace) -> None:
    # Not the one on the PATH, which may be too old or lack a denoiser.
    blender = os.environ.get("INBETWEEN_BLENDER") or declared()[0]
    with tempfile.TemporaryDirectory(prefix="inbetween-") as folder:
        blend = f"{folder}/demo.blend"
        recipe = RECIPE | (TINY if flags.tiny else {}) | {"path": blend}
        run_module(find_blender(blender), "shots.blender.generate", recipes=[recipe])
        arguments = [blend, "--job", f"{folder}/job", "-o", f"{flags.to.absolute()}/####"]
        arguments += ["--report", str(flags.to.absolute() / "report.json"), "--blender", blender]
        render = build_parser().parse_args(["render", *arguments])
        render.run(render)


def add_command(commands: Any) -> None:
    parser = commands.add_parser("demo", help="render a built-in shot")
    parser.add_argument(
        "--to", type=Path, default=Path("out/demo"), help="the folder for its frames"
    )
    parser.add_argument("--tiny", action="store_true", help="a few seconds, to check an install")
    parser.set_defaults(run=demo)
