"""Build the Blender extension: python build_addon.py --output FILE.zip"""

import subprocess
import sys
import tempfile
import tomllib
from argparse import ArgumentParser
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from uv import find_uv_bin

from engine.files import atomic

ROOT = Path(__file__).absolute().parent
ADDON = ROOT / "blender_addon"


def manifest() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    rest = (ADDON / "blender_manifest.toml").read_text(encoding="utf-8")
    return f'version = "{project["version"]}"\n{rest}'


def build(output: Path) -> None:
    output.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as wheels,
        atomic(output) as partial,
        ZipFile(partial, "w", ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        command = [find_uv_bin(), "build", "--quiet", "--wheel", "--python", sys.executable]
        subprocess.run([*command, "--out-dir", wheels, str(ROOT)], check=True)
        # Not in the manifest's `wheels`, or Blender would install it into its own Python.
        (wheel,) = Path(wheels).glob("*.whl")
        archive.write(wheel, wheel.name)
        archive.writestr("blender_manifest.toml", manifest())
        archive.write(ROOT / "LICENSE", "LICENSE")
        for path in sorted(ADDON.rglob("*.py")):
            archive.write(path, path.relative_to(ADDON))


def main() -> None:
    parser = ArgumentParser(description="Build the Blender extension.")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE.zip")
    output = parser.parse_args().output
    if output.suffix.lower() != ".zip":
        parser.error(f"--output {output} does not end in .zip")
    try:
        build(output)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot build {output}: {error}")
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
