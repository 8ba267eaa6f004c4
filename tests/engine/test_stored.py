"""What earlier releases wrote, kept in tests/samples. Never write those files again."""

import json
import shutil
from pathlib import Path

import pytest

from blender_addon.messages import Request
from engine import fingerprint
from engine.files import read_json
from engine.header import read_header, read_job
from engine.report.export import export

SAMPLES = Path(__file__).parents[1] / "samples"


def exported(name, tmp_path):
    job, blend = read_job(shutil.copytree(SAMPLES / name, tmp_path / name))
    for kind in "html", "csv", "json":
        export(job, blend, tmp_path / f"report.{kind}")
    return json.loads((tmp_path / "report.json").read_text())


@pytest.mark.parametrize("name", ["job-1", "job-2"])
def test_a_stored_job_opens_whole(name, tmp_path):
    report = exported(name, tmp_path)
    actions = [tile["action"] for tile in report["tiles"] if tile["x"] == 0]
    assert actions == ["rendered", "interpolated", "rendered"]
    assert report["settings"]["budget"] == 0.01
    assert {"probe", "plan", "tiles", "fill", "finish"} <= set(report["stages_s"])
    probe = read_json(SAMPLES / name / "records/probe.2.json")
    assert [tile["probe_s"] for tile in report["tiles"][2:4]] == pytest.approx(
        probe["tile_s"], abs=1e-6
    )


def test_a_report_still_has_all_that_the_first_had(tmp_path):
    stored, report = read_json(SAMPLES / "report-1.json"), exported("job-1", tmp_path)
    assert report["format_version"] == stored["format_version"]
    assert stored.keys() <= report.keys()
    assert report["tiles"] == [pytest.approx(tile, abs=1e-4) for tile in stored["tiles"]]


def test_a_stored_job_keeps_its_fingerprint_and_so_resumes(monkeypatch):
    monkeypatch.setattr(fingerprint, "digest", lambda _: "")
    monkeypatch.setattr(fingerprint, "version", lambda _: "0.1.0")
    (job, _), request = read_job(SAMPLES / "job-2"), read_header(SAMPLES / "job-2")["request"]
    found = fingerprint.fingerprint(Request(**request), job.settings, job.shot)
    assert found == "31b0f44db6dbd75d2cfffa7fa2bec4bf"
