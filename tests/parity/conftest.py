"""Render one file twice, with Render Animation and with the command, in two folders."""

import json
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import OpenEXR
import pytest
from PIL import Image

from tests.conftest import COMMAND

STAGE = Path(__file__).with_name("stage.py").read_text()


class Twins:
    def __init__(self, folder, blender):
        self.folder, self.blender = folder, blender
        self.ours, self.stock = folder / "ours", folder / "stock"
        self.blend, self.env = self.ours / "shot.blend", None

    def in_blender(self, folder, text):
        folder.mkdir(parents=True, exist_ok=True)
        script = self.folder / "script.py"
        script.write_text(f"import bpy\n{text}\n")
        done = subprocess.run(
            [*self.blender, script], cwd=folder, env=self.env, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()

    def build(self, change, start=STAGE):
        save = f"bpy.ops.wm.save_as_mainfile(filepath={str(self.blend)!r}, relative_remap=False)"
        self.in_blender(self.ours, f"{start}\n{change}\n{save}")

    def render_stock(self, before="", name="stock", trusted=False, **frames):
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        copy = str(shutil.copy(self.blend, folder))
        lines = [
            f"bpy.ops.wm.open_mainfile(filepath={copy!r}, use_scripts={trusted})",
            f"scene = bpy.context.scene\n{before}",
            f"bpy.ops.render.render(animation=True, **{frames})",
        ]
        self.in_blender(folder, "\n".join(lines))
        return folder

    def command(self, *flags):
        places = "--job", self.folder / "job", "--report", self.folder / "report.json"
        return [COMMAND, "render", self.blend, *places, *map(str, flags)]

    def run(self, *flags):
        command = self.command(*flags)
        return subprocess.run(command, cwd=self.ours, env=self.env, capture_output=True, text=True)

    def render(self, *flags):
        before = self.blend.read_bytes()
        done = self.run(*flags)
        assert done.returncode == 0, done.stderr
        assert self.blend.read_bytes() == before
        self.said, self.report = done.stdout, json.loads((self.folder / "report.json").read_text())
        return self.report

    def both(self, change, *flags):
        self.build(change)
        self.render_stock()
        return self.render(*flags)

    @property
    def interpolated(self):
        """The view layers that have a tile that did not get the full render."""
        return {tile["view_layer"] for tile in self.report["tiles"] if tile["action"] != "rendered"}

    @staticmethod
    def files(folder):
        found = (path for path in folder.rglob("*") if path.is_file())
        return sorted(p.relative_to(folder) for p in found if p.suffix not in (".blend", ".blend1"))

    @staticmethod
    def read(path):
        """A file's planes by name, and all that it says of itself."""
        if path.suffix == ".exr":
            with OpenEXR.File(str(path), separate_channels=True) as file:
                planes = {k: v.pixels for part in file.parts for k, v in part.channels.items()}
                facts = {
                    f"{index} {name}": repr(value)
                    for index, part in enumerate(file.parts)
                    for name, value in part.header.items()
                }
            facts |= {name: plane.dtype for name, plane in planes.items()}
            return {name: plane.astype(np.float32) for name, plane in planes.items()}, facts
        if path.suffix == ".mkv":
            with av.open(path) as file:
                facts = {stream.type: stream.codec_context.name for stream in file.streams}
                frames = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
            return {"video": np.stack(frames) / 255}, facts
        with Image.open(path) as image:
            facts = {"format": (image.format, image.mode)} | getattr(image, "text", {})
            return {"image": np.asarray(image) / 255}, facts

    def plane(self, folder, name, letters, frame=2):
        """A pass of a multilayer file, as [H, W, C]."""
        planes, _ = self.read(folder / f"out/{frame:04}.exr")
        return np.stack([planes[f"ViewLayer.{name}.{letter}"] for letter in letters], -1)

    def frames(self, folder):
        """[T, H, W, C]; a float picture's channels come as shown at -3, 0 and +3 stops."""
        paths = sorted((folder / "out").iterdir())
        if paths[0].suffix != ".exr":
            pixels = np.stack([self.read(path)[0]["image"] for path in paths])
            # Over black, as a colour that nothing covers is never seen.
            pixels[..., :3] *= pixels[..., 3:].prod(-1, keepdims=True)
            return pixels
        linear = np.stack([np.dstack([self.read(p)[0][c] for c in "RGB"]) for p in paths])
        assert np.isfinite(linear).all()
        graded = np.concatenate([linear * gain for gain in (1 / 8, 1, 8)], -1).clip(0, 1)
        return np.where(graded < 0.0031308, 12.92 * graded, 1.055 * graded ** (1 / 2.4) - 0.055)

    def added_errors(self, before=""):
        """In dB below peak: the worst frame's, and the worst 16 px block's."""
        other = self.render_stock(f"scene.cycles.seed = 77\n{before}", "other")
        return self.compare(*map(self.frames, (self.ours, self.stock, other)))

    @staticmethod
    def compare(ours, stock, other):
        added = np.square(ours - other) - np.square(stock - other)
        count, height, width, channels = added.shape
        # Each exposure, and alpha, is judged by itself.
        groups = np.stack([added[..., c : c + 3].mean(-1) for c in range(0, channels, 3)])
        whole = groups[..., : height // 16 * 16, : width // 16 * 16]
        blocks = whole.reshape(-1, count, height // 16, 16, width // 16, 16).mean((3, 5))
        return tuple(-10 * np.log10(max(e.max(), 1e-10)) for e in (groups.mean((2, 3)), blocks))

    def assert_same_outputs(self, least_db=35, exact=False):
        """The same files, with the same channels and headers, and nearly the same pictures."""
        names = self.files(self.stock)
        assert names
        assert self.files(self.ours) == names
        for name in names:
            (ours, our_facts), (stock, facts) = (
                self.read(f / name) for f in (self.ours, self.stock)
            )
            assert our_facts.keys() == facts.keys()
            varying = "File", "Date", "RenderTime", "Memory", "_time"
            assert all(our_facts[k] == facts[k] for k in facts if not k.endswith(varying))
            for key, plane in stock.items():
                assert ours[key].shape == plane.shape
                assert np.isfinite(ours[key]).all()
                # Other passes are noisy in stock's files, and have tests of their own.
                if exact or key.count(".") < 2 or ".Combined." in key:
                    error = np.square(ours[key].clip(0, 1) - plane.clip(0, 1)).mean()
                    assert error <= (0 if exact else 10 ** (-least_db / 10)), (name, key)


@pytest.fixture
def twins(tmp_path, blender):
    return Twins(tmp_path, blender)
