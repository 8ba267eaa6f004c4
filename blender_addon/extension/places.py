"""Where the engine and the jobs are."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import bpy

from ..messages import InbetweenError
from .installer import READY, program
from .tasks import UNSEEN, Task, environment, failure, task_in

PACKAGE = __name__.rsplit(".", 2)[0]
WHEEL = next(Path(__file__).parents[1].glob("inbetween-*.whl"))
VERSION = WHEEL.name.split("-")[1]


def preferences() -> Any:
    return bpy.context.preferences.addons[PACKAGE].preferences


def chosen_folder(choice: str, usual: str) -> Path:
    """Always a folder of our own, since things in it get deleted."""
    if choice:
        return Path(choice).expanduser().absolute() / f"inbetween-{usual}"
    return Path(bpy.utils.extension_path_user(PACKAGE), usual)


def engine_folder() -> Path:
    return chosen_folder(preferences().engine_folder, "engine")


def jobs_folder() -> Path:
    return chosen_folder(preferences().jobs_folder, "jobs")


def engine_task() -> Task:
    """The last set-up or check."""
    return task_in(Path(bpy.utils.extension_path_user(PACKAGE), "check"))


def shared_engine() -> str:
    return os.environ.get("INBETWEEN_ENGINE") or str(preferences().engine)


def find_engine() -> str:
    """The path of the command. Quick enough for drawing."""
    if shared := shared_engine():
        if path := shutil.which(Path(shared).expanduser()):
            return str(Path(path).absolute())
        source = "INBETWEEN_ENGINE" if os.environ.get("INBETWEEN_ENGINE") else "Shared Engine"
        raise InbetweenError(f"{source} is {shared}, which is not a program.")
    own = program(engine_folder(), "inbetween")
    if not ((engine_folder() / f"{READY}{VERSION}").exists() and own.exists()):
        cause = "is from another version, or unfinished" if own.exists() else "is not set up yet"
        raise InbetweenError(f"The engine {cause}: press Set Up Engine in the preferences.")
    return str(own)


def ask(*command: str) -> str:
    """What a quick command prints."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=environment(),
        **UNSEEN,
    )
    if done.returncode:
        raise InbetweenError(failure(done.stderr))
    return str(done.stdout).strip()


def checked_engine() -> str:
    """The two sides speak to each other only if they are of one version."""
    engine = find_engine()
    if (version := ask(engine, "--version").partition("\n")[0]) != VERSION:
        raise InbetweenError(
            f"The engine {engine} is version {version}, but the add-on is {VERSION}:"
            " install the same version of both."
        )
    return engine


def blender_flag() -> str:
    """For another Blender like this one."""
    version = "{}.{}".format(*bpy.app.version)
    return f"--blender={version if bpy.app.module else bpy.app.binary_path}"
