"""Make the engine's environment: `installer.py FOLDER WHEEL BLENDER_FLAG PATH`.

This runs as a task, in Blender's Python but outside Blender, with the standard library alone.
"""

import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import urljoin
from urllib.request import Request, urlopen
from zipfile import ZipFile

READY = "ready-"  # and the version: an empty file, made last
PYTHONS = ">=3.14,<3.16"  # that torch and numba have builds for
# The start of the platform tag of uv's wheel, and its end.
SYSTEMS = {"linux": "manylinux", "darwin": "macosx", "win32": "win"}
PROCESSORS = {"x86_64": "x86_64|amd64", "amd64": "x86_64|amd64"}
# The longest path that Python opens below the folder: a compiled module of torch's.
LONGEST_PATH, WINDOWS_PATH_LIMIT = 140, 259
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


class SetUpError(Exception):
    pass


def say(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def program(folder: Path, name: str) -> Path:
    return folder / "env" / (f"Scripts/{name}.exe" if sys.platform == "win32" else f"bin/{name}")


def check_path_length(folder: Path) -> None:
    if sys.platform == "win32" and len(str(folder)) + LONGEST_PATH > WINDOWS_PATH_LIMIT:
        import winreg

        path = r"SYSTEM\CurrentControlSet\Control\FileSystem"
        with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            if winreg.QueryValueEx(key, "LongPathsEnabled")[0]:
                return
        raise SetUpError(f"{folder} is too long for Windows: choose a shorter Engine Folder.")


def torch_backend() -> str | None:
    """For uv, which then uses torch's own index.

    The usual index has torch for Apple's GPUs, for CUDA on Linux, and for CPUs on Windows.
    """
    if sys.platform == "darwin" or {"UV_DEFAULT_INDEX", "UV_TORCH_BACKEND"} & set(os.environ):
        return None
    # Not always `auto`, which takes any Intel display for a GPU.
    return "auto" if any(map(shutil.which, ("nvidia-smi", "rocm_agent_enumerator"))) else "cpu"


def newest_uv(files: list[dict[str, Any]], system: str, processor: str) -> dict[str, Any]:
    """Of the files that a package index lists, the latest release's wheel for this machine."""
    ends = PROCESSORS.get(processor.lower(), "arm64|aarch64")
    pattern = re.compile(rf"uv-([\d.]+)-py3-none-{SYSTEMS[system]}\w*_({ends})\..*whl")
    found = {
        tuple(map(int, name[1].split("."))): file
        for file in files
        if (name := pattern.fullmatch(file["filename"])) and not file.get("yanked")
    }
    if not found:
        raise SetUpError(f"The package index has no uv for {system} on {processor}.")
    return found[max(found)]


def download(url: str, kind: str = "*/*") -> bytes:
    try:
        with urlopen(Request(url, headers={"Accept": kind}), timeout=60) as response:
            return bytes(response.read())
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise SetUpError(f"Cannot download uv: {cause}. Check the connection.") from None


def fetch_uv(folder: Path) -> Path:
    page = f"{os.environ.get('UV_DEFAULT_INDEX', 'https://pypi.org/simple').rstrip('/')}/uv/"
    try:
        files = json.loads(download(page, "application/vnd.pypi.simple.v1+json"))["files"]
    except ValueError:  # A network's login page, or a mirror that has only HTML.
        raise SetUpError(
            f"{page} does not list uv's files as JSON: check the connection, or UV_DEFAULT_INDEX."
        ) from None
    file = newest_uv(files, sys.platform, platform.machine())
    contents = download(urljoin(page, file["url"]))
    if hashlib.sha256(contents).hexdigest() != file["hashes"]["sha256"]:
        raise SetUpError("The download of uv is damaged: try again.")
    uv = folder / ("uv.exe" if sys.platform == "win32" else "uv")
    with ZipFile(BytesIO(contents)) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith(f"/scripts/{uv.name}"))
        uv.write_bytes(wheel.read(name))
    uv.chmod(0o755)
    return uv


def downloaded_shares(lines: Iterator[str]) -> Iterator[float]:
    """uv names each large package as its download starts, and as it ends."""
    sizes, done = {}, 0.0
    for line in lines:
        if started := re.match(r"\s*Downloading (\S+).* \(([\d.]+)([KMG]iB)\)", line):
            sizes[started[1]] = float(started[2]) * UNITS[started[3]]
        elif (ended := re.match(r"\s*Downloaded (\S+)", line)) and ended[1] in sizes:
            done += sizes[ended[1]]
            yield done / sum(sizes.values())


class Installer:
    def __init__(self, folder: Path, uv: Path) -> None:
        self.folder, self.uv = folder, uv
        python = program(folder, "python")
        self.pip_install = "pip", "install", f"--python={python}", "--compile-bytecode"

    def lines(self, *arguments: str) -> Iterator[str]:
        """Run uv, with its output in the log."""
        print("uv", *arguments, flush=True)
        with subprocess.Popen(
            [str(self.uv), "--no-config", *arguments],
            env=os.environ | {"UV_PYTHON_INSTALL_DIR": str(self.folder / "python")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            said = ""
            for line in process.stdout or ():
                print(line, end="", flush=True)
                said = line if line.startswith("error") else said + line
                yield line
        if process.returncode:
            raise SetUpError(f"Set-up failed: {' '.join(said.split())[:300]}")

    def run(self, step: str, start: float, end: float, *arguments: str) -> None:
        say(step=step, done=start)
        for share in downloaded_shares(self.lines(*arguments)):
            say(done=start + share * (end - start))

    def install(self, wheel: Path) -> None:
        venv = "venv", "--no-project", f"--python={PYTHONS}", str(self.folder / "env")
        self.run("Getting Python", 0.05, 0.1, *venv)
        torch = "Installing PyTorch", 0.1, 0.85, *self.pip_install, str(wheel)
        if choice := torch_backend():
            try:
                self.run(*torch, f"--torch-backend={choice}")
                return
            except SetUpError:
                # A firewall may block torch's index, or the driver be too old for any build.
                say(message="No PyTorch made for this machine was found, so it has the usual one.")
        self.run(*torch)

    def add_triton(self) -> None:
        """On Linux it comes with torch. Without it, plain torch does its work."""
        if sys.platform == "win32" and shutil.which("nvidia-smi"):
            with suppress(SetUpError):
                self.run("Installing Triton", 0.85, 0.9, *self.pip_install, "triton-windows>=3.8")

    def examine(self, blender_flag: str) -> dict[str, Any]:
        say(step="Checking the engine", done=0.9)
        command = [str(program(self.folder, "inbetween")), "doctor", blender_flag]
        done = subprocess.run([*command, "--progress=json"], stdout=subprocess.PIPE)
        if not done.stdout:
            raise SetUpError("The engine does not start: see the log.")
        return dict(json.loads(done.stdout.splitlines()[0])["findings"])


def set_up(folder: Path, wheel: Path, blender_flag: str) -> None:
    check_path_length(folder)
    folder.mkdir(parents=True, exist_ok=True)
    say(step="Getting uv", done=0)
    installer = Installer(folder, fetch_uv(folder))
    for mark in folder.glob(f"{READY}*"):
        mark.unlink()
    # uv would refuse to clear what a cancelled set-up has left.
    shutil.rmtree(folder / "env", ignore_errors=True)
    installer.install(wheel)
    installer.add_triton()
    findings = installer.examine(blender_flag)
    (folder / f"{READY}{wheel.name.split('-')[1]}").touch()
    say(findings=findings, finished=True)


if __name__ == "__main__":
    # A shim such as pyenv's changes it, and a distribution's Blender finds its Python by it.
    os.environ["PATH"] = sys.argv[4]
    try:
        set_up(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    except (SetUpError, OSError) as error:
        sys.exit(f"inbetween: {error}")
