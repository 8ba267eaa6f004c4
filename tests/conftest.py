import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from engine.blender import find_blender, run_module
from shots.demo import RECIPE, TINY

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")

COMMAND = Path(sys.executable).with_name("inbetween")
SCENES = Path(__file__).parents[2] / "shared" / "scenes"


@pytest.fixture(scope="session")
def blender(tmp_path_factory):
    # Not the developer's own preferences and add-ons.
    os.environ["BLENDER_USER_RESOURCES"] = str(tmp_path_factory.mktemp("user"))
    return find_blender(None)


@pytest.fixture(scope="session")
def shots(blender, tmp_path_factory):
    """Tiny .blend files, by their camera."""
    folder = tmp_path_factory.mktemp("shots")
    paths = {camera: folder / f"{camera}.blend" for camera in ("fixed", "slow")}
    recipes = [
        RECIPE | TINY | {"camera": camera, "path": str(path)} for camera, path in paths.items()
    ]
    run_module(blender, "shots.blender.generate", recipes=recipes)
    return paths


@pytest.fixture
def scenes():
    if not SCENES.is_dir():
        pytest.skip("the real scenes are not beside this checkout")
    return SCENES


class Studio:
    """Runs the command, and stock Blender, in a folder of its own."""

    def __init__(self, folder, blender):
        self.folder, self.blender = folder, blender

    def script(self, text):
        path = self.folder / f"script{len(list(self.folder.glob('*.py')))}.py"
        path.write_text(f"import bpy\nscene = bpy.context.scene\n{text}\n")
        return str(path)

    def command(self, blend, *flags):
        defaults = "-o", "out/####", "--job", "job", "--report", "report.json"
        return [COMMAND, "render", blend, *defaults, *map(str, flags)]

    def run(self, blend, *flags, env=None):
        command = self.command(blend, *flags)
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, env=env)

    def render(self, blend, *flags, env=None):
        done = self.run(blend, *flags, env=env)
        assert done.returncode == 0, done.stderr
        self.said = done.stdout
        return json.loads((self.folder / "report.json").read_text())

    def stock(self, blend, first=1, last=TINY["frames"], script=None, name="stock"):
        """Render Animation, with none of our code."""
        lines = [
            f"bpy.ops.wm.open_mainfile(filepath={str(blend)!r}, use_scripts=False)",
            Path(script).read_text() if script else "",
            "scene = bpy.context.scene",
            "scene.render.use_persistent_data = True",
            f"scene.render.filepath = {f'{self.folder}/{name}/####'!r}",
            f"scene.frame_start, scene.frame_end = {first}, {last}",
            "bpy.ops.render.render(animation=True)",
        ]
        subprocess.run([*self.blender, self.script("\n".join(lines))], check=True)
        return self.frames(name)

    def frames(self, name="out"):
        return np.stack([Image.open(path) for path in sorted((self.folder / name).iterdir())]) / 255

    @staticmethod
    def psnr(first, second):
        return -10 * np.log10(np.square(first - second)[..., :3].mean() + 1e-12)


@pytest.fixture
def studio(tmp_path, blender):
    return Studio(tmp_path, blender)
