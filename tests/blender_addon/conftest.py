"""A clean profile of Blender, with the built extension installed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from tests.conftest import COMMAND

ROOT = Path(__file__).parents[2]
PRELUDE = """\
import json, sys, time
from pathlib import Path
import bpy
def answer(value):
    print("answer:" + json.dumps(value), flush=True)
def refusal(operator, **arguments):
    try:
        operator(**arguments)
    except RuntimeError as error:
        return str(error)
"""
# The module starts without the preferences, and so without extensions.
OPENING = """\
if bpy.app.module:
    bpy.ops.wm.read_userpref()
from bl_ext.user_default.inbetween.extension import command, jobs, places
def wait(task, done=lambda task: False):
    while task.is_running and not done(task):
        time.sleep(0.02)
        task.poll()
    return task
"""


class Profile:
    def __init__(self, blender, folder, resources):
        self.blender, self.folder, self.blend = blender, folder, folder / "shot.blend"
        self.env = os.environ | {"BLENDER_USER_RESOURCES": str(resources), "TMPDIR": str(folder)}
        self.env["INBETWEEN_ENGINE"] = str(COMMAND)

    def command(self, text, opened=True):
        opening = f"{OPENING}bpy.ops.wm.open_mainfile(filepath={str(self.blend)!r})\n"
        script = self.folder / "script.py"
        script.write_text(f"{PRELUDE}{opening * opened}scene = bpy.context.scene\n{dedent(text)}")
        return [*self.blender, script]

    def run(self, text, opened=True):
        command = self.command(text, opened)
        return subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True
        )

    def answers(self, text, opened=True):
        self.done = self.run(text, opened)
        assert self.done.returncode == 0, self.done.stderr
        lines = self.done.stdout.splitlines()
        return [json.loads(line[7:]) for line in lines if line.startswith("answer:")]


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("build") / "inbetween.zip"
    subprocess.run([sys.executable, ROOT / "build_addon.py", "--output", path], check=True)
    return path


@pytest.fixture(scope="session")
def installed(blender, archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    Profile(blender, folder, folder / "profile").answers(
        f"""
        bpy.ops.extensions.package_install_files(
            filepath={str(archive)!r}, repo="user_default", enable_on_install=True
        )
        bpy.ops.wm.save_userpref()
        """,
        opened=False,
    )
    return folder / "profile"


@pytest.fixture
def profile(blender, installed, shots, tmp_path):
    profile = Profile(blender, tmp_path, shutil.copytree(installed, tmp_path / "profile"))
    shutil.copy(shots["slow"], profile.blend)
    return profile
