"""Check the report's apportioned times against tiles that are rendered one by one."""

import argparse
from pathlib import Path

import numpy as np

from blender_addon.messages import Request
from engine.blender import Worker, find_blender
from engine.render import trace
from engine.tiles import Grid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blends", type=Path, nargs="+", metavar="FILE.blend")
    for blend in parser.parse_args().blends:
        with Worker(find_blender(None)) as worker:
            shot = worker.open(Request(str(blend.absolute())))
            grid, frame = Grid(shot.width, shot.height, 64), shot.frames[len(shot.frames) // 2]
            whole = trace(worker, frame, None, motion=False)
            # As --time-each-tile does, but for a frame that is sure to be all key tiles.
            alone = np.array(
                [
                    trace(worker, frame, None, rectangle=rectangle, motion=False).tracing_s
                    for rectangle in grid.rectangles()
                ]
            )
        print(f"{blend}: one by one takes {alone.sum() / whole.tracing_s:.2f}x as long")
        for name, shares in ("Render Time", grid.sums(whole.effort)), ("area", grid.areas()):
            errors = np.abs(shares * whole.tracing_s / alone - 1)
            print(f"  by {name}: median error {np.median(errors):.0%}, worst {errors.max():.0%}")


if __name__ == "__main__":
    main()
