"""Walk through the add-on in the Blender program: python -m tests.walk --blender PATH --to DIR"""

import json
import os
import re
import signal
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
from PIL import Image

from engine.blender import find_blender, run_module
from shots.demo import RECIPE
from tests.conftest import Studio

ROOT = Path(__file__).parents[2]
SHOT = RECIPE | {"width": 128, "height": 72, "frames": 12, "samples": 128}
SETTINGS = "import bpy; bpy.context.scene.inbetween.tile = 16; bpy.ops.wm.save_mainfile()"
# As the window changes it, without saving.
UNSAVED = "bpy.context.scene.view_settings.exposure += 1"
# Online access is for the set-up, and not for Blender's own libraries and updates.
STAY_HOME = """import bpy
preferences = bpy.context.preferences
preferences.asset_libraries.use_online_essentials = False
for repository in preferences.extensions.repos:
    repository.enabled = not repository.use_remote_url
bpy.ops.wm.save_userpref()"""


class Walk:
    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder, self.blend = program, folder, folder / "shot.blend"

    def blender(self, *arguments, status=0, before=()):
        command = [*before, self.program, *map(str, arguments)]
        print("$", *command, flush=True)
        done = subprocess.run(command, capture_output=True, text=True)
        with (self.folder / "walk.log").open("a") as log:
            print("$", *command, f"\n{done.stdout}{done.stderr}", file=log)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def install(self):
        archive = self.folder / "inbetween.zip"
        subprocess.run([sys.executable, ROOT / "build_addon.py", "--output", archive], check=True)
        self.blender("-c", "extension", "validate", archive)
        self.blender("-c", "extension", "install-file", "-r", "user_default", "-e", archive)
        self.blender("-b", "--python-exit-code", 1, "--python-expr", STAY_HOME)
        recipes = [SHOT | {"path": str(self.blend)}]
        run_module(find_blender(self.program), "shots.blender.generate", recipes=recipes)
        self.blender("-b", self.blend, "-o", "//window/####", "--python-expr", SETTINGS)

    def in_window(self, part):
        said = self.blender(
            *("--no-window-frame", "-p", 0, 0, 1400, 1000, self.blend),
            *("-P", Path(__file__).with_name("window.py"), "--", sys.executable, part, self.folder),
            before=("xvfb-run", "--auto-servernum", "--server-args=-screen 0 1400x1000x24"),
        )
        print(*re.findall("^walk: .*", said, re.MULTILINE), sep="\n")
        assert "Traceback" not in said and "walk: end" in said, said
        return said

    def set_up(self):
        self.in_window("set_up")

    def window(self):
        self.in_window("first_day")
        assert "render/report.html" in self.in_window("next_day")  # as the browser gets it
        self.compare("window", UNSAVED)

    def compare(self, name, change="pass"):
        """Against Render Animation. Without a denoiser both have noise, so the bar is low."""
        stock = self.folder / f"{name}-stock"
        script = f"import bpy; {change}"
        self.blender("-b", self.blend, "--python-expr", script, "-o", f"{stock}/####", "-a")
        ours, theirs = (
            np.stack([Image.open(path) for path in sorted(each.glob("*.png"))]) / 255
            for each in (self.folder / name, stock)
        )
        print(f"{name}: {(decibels := Studio.psnr(ours, theirs)):.1f} dB from stock")
        assert decibels > 30

    def headless(self):
        assert "online access" in self.blender("-c", "inbetween", "setup", status=1)
        assert '"fatal": true' not in self.blender("--online-mode", "-c", "inbetween", "setup")
        print(self.blender("-c", "inbetween", "doctor"))
        opened, job = ("-b", self.blend, "-c", "inbetween"), self.folder / "job"
        print(self.blender(*opened, "estimate"))
        render = (*opened, "-o", "//headless/####", "--job", job)
        with subprocess.Popen(
            [self.program, *render], stdout=subprocess.PIPE, text=True
        ) as process:
            next(line for line in process.stdout if line.startswith("Fra:6 | probe"))
            process.send_signal(signal.SIGTERM)
        said = self.blender(*render)
        assert "Fra:2 | probe" not in said and said.count("Saved: ") == SHOT["frames"], said
        self.blender(*render, "--repair", 5)
        self.blender("-c", "inbetween", "report", job, "-o", self.folder / "headless.json")
        tiles = json.loads((self.folder / "headless.json").read_text())["tiles"]
        assert {tile["action"] for tile in tiles if tile["frame"] == 5} == {"rendered"}
        self.compare("headless")
        assert "--fast" in self.blender(*opened, "--fast", status=2)

    def scripts(self):
        script = self.folder / "script.py"
        (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/addon.md").read_text(), re.S)
        script.write_text(example)
        self.blender("-b", self.blend, "-P", script)
        assert len(list(self.folder.glob("preview/*.png"))) == SHOT["frames"]
        script.write_text("import bpy\nbpy.context.scene.camera = None\nbpy.ops.inbetween.render()")
        assert "no camera" in self.blender("-b", self.blend, "-P", script, status=1)
        self.blender("-b", self.blend, "--python-exit-code", 7, "-P", script, status=7)


def main():
    parts = ["install", "set_up", "window", "headless", "scripts"]
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--blender", required=True)
    parser.add_argument("--to", type=Path, required=True)
    parser.add_argument("parts", nargs="*", choices=parts, help="default: all")
    flags = parser.parse_args()
    folder = flags.to.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["BLENDER_USER_RESOURCES"] = str(folder / "profile")
    for part in flags.parts or parts:
        getattr(Walk(flags.blender, folder), part)()
    print(f"All holds. The screenshots are in {folder}.")


main()
