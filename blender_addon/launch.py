"""Run one of the project's modules in Blender's Python: `launch.py -- MODULE JSON`.

Its `main` is called with the JSON's members. The folder above may be the engine's site-packages,
whose libraries are built for another Python, so it must stay off `sys.path`.
"""

import importlib
import json
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path


def launch(module: str, arguments: str) -> None:
    root = str(Path(__file__).parent.parent)
    for package in {"blender_addon", module.partition(".")[0]}:
        spec = PathFinder.find_spec(package, [root])
        assert spec and spec.loader
        sys.modules[package] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])
    importlib.import_module(module).main(**json.loads(arguments))


if __name__ == "__main__":
    launch(*sys.argv[-2:])
