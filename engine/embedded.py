"""The embedded Blender: the `bpy` module, in an environment that uv makes on first use."""

import os
import re
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from blender_addon.messages import InbetweenError


def declared() -> tuple[str, str]:
    """The latest embedded Blender's version and its Python's, from pyproject.toml."""
    line = next(line for line in requires("inbetween") or [] if line.startswith("bpy"))
    blender, python = re.findall(r"\d+\.\d+", line)
    return blender, python


def places(version: str) -> tuple[Path, Path]:
    """The environment's folder, and its Python."""
    folder = user_cache_path("inbetween", ensure_exists=True) / f"blender-{version}"
    return folder, folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def is_installed(version: str) -> bool:
    folder, python = places(version)
    return (folder / "ready").exists() and python.exists()


def embedded_python(version: str) -> Path:
    """The Python that can import this version of bpy."""
    python_version, (folder, python) = declared()[1], places(version)

    def uv(*arguments: str | Path, failure: str) -> None:
        # PYENV_VERSION lets uv see a Python that pyenv holds, and does nothing without pyenv.
        environment = os.environ | {"PYENV_VERSION": python_version}
        command = [find_uv_bin(), "--quiet", "--no-config", *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise InbetweenError(f"{failure}: {' '.join(done.stderr.split())}")

    with FileLock(f"{folder}.lock"):
        if not is_installed(version):
            print(f"Installing Blender {version} in {folder}", file=sys.stderr)
            uv(
                *("venv", "--clear", "--no-project", "--python", python_version, folder),
                failure=f"The embedded Blender needs Python {python_version}, which is missing",
            )
            uv(
                *("pip", "install", "--compile-bytecode", "--python", python, f"bpy=={version}.*"),
                failure=f"Cannot install the embedded Blender {version}",
            )
            (folder / "ready").touch()
    return python
