"""Set-up against an index of our own, whose uv only notes its calls. The walk runs the real one."""

import hashlib
import json
import os
import platform
import runpy
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread
from zipfile import ZipFile

import pytest

INSTALLER = Path(__file__).parents[2] / "blender_addon/extension/installer.py"
installer = runpy.run_path(str(INSTALLER))
TAGS = [
    "macosx_10_12_x86_64",
    "macosx_11_0_arm64",
    "manylinux2014_x86_64.manylinux_2_17_x86_64",
    "manylinux_2_28_aarch64",
    "musllinux_1_1_x86_64",
    "win32",
    "win_amd64",
    "win_arm64",
]
UV = """#!/bin/sh
cd "$(dirname "$0")"
echo "$*" >> calls
case "$*" in
*--torch-backend*) echo "error: no such build"; exit 2;;
*" venv "*) mkdir -p env/bin; ln -s "$PWD/../doctor" env/bin/inbetween;;
*" install "*) echo 'Downloading torch (1.5GiB)'
    printf 'Downloading numba (512.0MiB)\\n Downloaded numba\\n';;
esac
"""


@pytest.mark.parametrize(
    "system, processor, tag",
    [
        ("darwin", "arm64", 1),
        ("linux", "x86_64", 2),
        ("linux", "aarch64", 3),
        ("win32", "AMD64", 6),
    ],
)
def test_the_newest_uv_for_each_machine(system, processor, tag):
    versions = {"0.9.0": False, "0.14.1": False, "0.15.0": True, "1.0.0rc1": False}
    files = [
        {"filename": f"uv-{version}-py3-none-{each}.whl", "yanked": yanked}
        for version, yanked in versions.items()
        for each in TAGS
    ]
    chosen = installer["newest_uv"](files, system, processor)
    assert chosen["filename"] == f"uv-0.14.1-py3-none-{TAGS[tag]}.whl"


@pytest.fixture
def index(tmp_path):
    (tmp_path / "uv").mkdir()
    wheel = tmp_path / f"uv/uv-1.0-py3-none-manylinux_2_28_{platform.machine()}.whl"
    with ZipFile(wheel, "w") as archive:
        archive.writestr("uv-1.0.data/scripts/uv", UV)
    hashes = {"sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()}
    files = [{"filename": wheel.name, "url": wheel.name, "hashes": hashes}]
    (tmp_path / "uv/index.html").write_text(json.dumps({"files": files}))
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as site:
        Thread(target=site.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{site.server_port}", wheel
        site.shutdown()


def set_up(folder, url):
    command = [sys.executable, "-I", INSTALLER, folder, "inbetween-7.0-py3-none-any.whl", "-"]
    env = os.environ | {"UV_DEFAULT_INDEX": url}
    return subprocess.run([*command, env["PATH"]], env=env, capture_output=True, text=True)


def test_set_up_shows_its_progress_and_what_the_doctor_finds(index, tmp_path):
    (tmp_path / "doctor").write_text("""#!/bin/sh\necho '{"findings": {"Device": "cpu"}}'""")
    (tmp_path / "doctor").chmod(0o755)
    done = set_up(tmp_path / "engine", index[0])
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert {"done": pytest.approx(0.1 + 0.75 / 4)} in lines
    assert lines[-1] == {"findings": {"Device": "cpu"}, "finished": True}
    assert (tmp_path / "engine/ready-7.0").exists()


def test_a_damaged_download_is_never_run(index, tmp_path):
    with index[1].open("ab") as wheel:
        wheel.write(b"!")
    done = set_up(tmp_path / "engine", index[0])
    assert done.stderr == "inbetween: The download of uv is damaged: try again.\n"
    assert not list((tmp_path / "engine").iterdir())


def test_an_index_that_answers_with_a_web_page_is_named(index, tmp_path):
    (tmp_path / "uv/index.html").write_text("<html>Please log in</html>")
    done = set_up(tmp_path / "engine", index[0])
    assert done.stderr.startswith(f"inbetween: {index[0]}/uv/ does not list uv's files")


@pytest.mark.parametrize("tool, choice", [("nvidia-smi", "auto"), ("other", "cpu")])
def test_torch_suits_the_driver_or_else_is_the_usual_one(tmp_path, monkeypatch, tool, choice):
    monkeypatch.setattr("shutil.which", lambda name: name == tool)
    for name in "UV_DEFAULT_INDEX", "UV_TORCH_BACKEND":
        monkeypatch.delenv(name, raising=False)
    (uv := tmp_path / "uv").write_text(UV)
    uv.chmod(0o755)
    installer["Installer"](tmp_path, uv).install(Path("engine.whl"))
    _, first, second = (tmp_path / "calls").read_text().splitlines()
    assert first == f"{second} --torch-backend={choice}"
