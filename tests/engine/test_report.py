"""The report of a real job, in each format."""

import csv
import json
import re
import shutil
import subprocess

import pandas as pd
import pytest

from engine.timesheet import ACTIVITIES
from tests.conftest import COMMAND, Studio

LAYER = "=1+1</script><img src=x> 層"
# A user's steps, and what the page then shows.
DRIVE = """<script type="module">
const scrubber = document.getElementById("scrubber"), map = document.getElementById("map");
const seen = [];
for (const [frame, mode] of [[0, "none"], [0, "actions"], [2, "none"], [2, "actions"]]) {
  scrubber.value = frame;
  document.querySelector(`[value=${mode}]`).click();
  await new Promise((done) => setTimeout(done, 200));
  seen.push([...map.getContext("2d").getImageData(99, 99, 1, 1).data]);
}
document.title = JSON.stringify([seen, document.images.length]);
</script>"""


@pytest.fixture(scope="module")
def done(blender, shots, tmp_path_factory):
    studio = Studio(tmp_path_factory.mktemp("report"), blender)
    script = studio.script(f"bpy.context.view_layer.name = {LAYER!r}")
    flags = "--method", "fixed", "--budget", 0.001, "--tile", 32, "--time-each-tile"
    studio.report = studio.render(shots["slow"], "-P", script, *flags)
    return studio


def export(studio, name, job="job"):
    command = [COMMAND, "report", job, "-o", name]
    return subprocess.run(command, cwd=studio.folder, capture_output=True, text=True)


def test_each_second_is_counted_once(done):
    report, times = done.report, done.report["times"]
    parts = {activity: sum(row[f"{activity}_s"] for row in times) for activity in ACTIVITIES}
    assert sum(parts.values()) == pytest.approx(report["wall_s"], rel=0.01)
    assert [activity for activity, seconds in parts.items() if not seconds] == ["stock"]
    assert {row["frame"] for row in times if row["stage"] == "fill"} == set(range(1, 7))
    assert all(row["cpu_s"] > 0 for row in times if row["stage"] == "tiles")
    beauty_s = sum(tile["beauty_s"] for tile in report["tiles"])
    traced_s = sum(row["tracing_s"] for row in times if row["stage"] == "tiles")
    assert beauty_s == pytest.approx(traced_s, rel=0.1)
    assert {t["timing"] for t in report["tiles"] if t["action"] == "rendered"} == {"measured"}


def test_a_later_export_is_the_same_report(done):
    assert export(done, "again.JSON").returncode == 0
    assert json.loads((done.folder / "again.JSON").read_text()) == done.report


def test_the_csv_has_a_row_for_each_tile_and_no_formula(done):
    export(done, "new/tiles.csv")
    with (done.folder / "new/tiles.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, quoting=csv.QUOTE_STRINGS))
    assert rows == [tile | {"view_layer": f"'{LAYER}"} for tile in done.report["tiles"]]
    table, tiles = pd.read_csv(done.folder / "new/tiles.csv"), pd.DataFrame(done.report["tiles"])
    pd.testing.assert_frame_equal(table, tiles.assign(view_layer=f"'{LAYER}"))


def test_a_stopped_and_damaged_job_reports_what_it_has(done):
    job = shutil.copytree(done.folder / "job", done.folder / "stopped")
    (job / "records/finish.6.json").unlink()
    (job / "records/finish.5.json").write_text("{")
    (job / "times.jsonl").write_bytes((job / "times.jsonl").read_bytes()[:-5])
    assert export(done, "stopped.html", job).returncode == 0
    page = (done.folder / "stopped.html").read_text()
    assert "4 of 6 frames" in page
    assert "unfinished" in page
    assert "<img" not in page


@pytest.mark.parametrize("job", ["absent", "out", "report.json"])
def test_what_is_no_job_is_named(done, job):
    (line,) = export(done, "no.csv", job).stderr.splitlines()
    assert f"{job} is not a job's folder" in line


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_scrubs_and_keeps_names_as_text(done):
    export(done, "page.html")
    page = done.folder / "page.html"
    page.write_text(page.read_text() + DRIVE)
    flags = "--headless", "--no-sandbox", "--virtual-time-budget=5000", "--dump-dom"
    profile = f"--user-data-dir={done.folder}/profile"
    shown = subprocess.run(["chromium", *flags, profile, page], capture_output=True, text=True)
    (key, marked, filled, unmarked), images = json.loads(
        re.search("<title>(.*)</", shown.stdout)[1]
    )
    assert key[3] == 255
    assert key != marked
    assert filled == unmarked
    assert images == 0
    assert "Frame 3, =1+1&lt;/script&gt;" in shown.stdout
