import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter

from shots.bench import catalogue, curves, metrics, renders, tables
from shots.bench.measure import OurRun, Result, Run
from shots.bench.minterpolate import between


def scores(psnr):
    return metrics.Scores([10 ** (-psnr / 10)] * 2, ssim=0.9, flip=1 / psnr, flickers=[0.01, 0.02])


def runs(*points):
    return [Run(seconds, scores(psnr)) for seconds, psnr in points]


def bench(folder, *flags):
    command = [sys.executable, "-m", "engine", "bench", *map(str, flags), "--cache", "cache"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_stock_is_read_along_its_best_settings():
    sweep = runs((10, 40), (20, 41), (40, 46), (50, 44))
    assert curves.seconds_for(sweep, 43) == pytest.approx(20)
    assert curves.seconds_for(sweep, 60) == pytest.approx(40)
    assert curves.seconds_for(sweep, 30) == pytest.approx(1)
    assert curves.score_at(sweep, 20, lambda found: found.psnr) == pytest.approx(43)


@given(st.lists(st.tuples(st.floats(1, 1e4), st.floats(20, 60)), min_size=1))
def test_no_stock_setting_beats_its_curve(points):
    for seconds, psnr in points:
        assert curves.seconds_for(runs(*points), psnr - 1e-6) <= seconds * (1 + 1e-6)


def test_a_slow_spell_of_the_machine_is_not_counted_against_either_side():
    stock = dict(zip(("few", "full"), runs((10, 40), (100, 50)), strict=True))
    ours = OurRun(20, scores(50), pace=2, from_full=45, rendered=0.1, tiles=[])
    result = Result("a|b", "", False, stock, stock["few"], {tables.MAIN: ours})
    assert tables.stock_needs(result, ours) == pytest.approx(10)
    assert tables.gain("psnr")(result, ours) == pytest.approx(10)
    assert tables.against_stock([result]).splitlines()[2].startswith(r"| a\|b | 20 s | 0.100 |")


def test_what_was_not_measured_stays_blank():
    slow, quick = (OurRun(seconds, scores(45), 1, 45, 0.1, [(40, 50)] * 3) for seconds in (20, 12))
    result = Result("a", "", False, {}, slow, {tables.MAIN: slow, "paper-0.2": quick})
    assert tables.lead_over(result, quick) is None
    assert tables.rank_correlation(result, slow) is None


def test_colour_under_transparency_is_no_error(tmp_path):
    Image.new("RGBA", (2, 2), (200, 0, 0, 0)).save(tmp_path / "1.png")
    assert not metrics.read_picture(tmp_path, 1).any()


def test_a_file_s_layer_samples_and_driven_seed_do_not_reach_the_truth(studio, shots):
    blend = studio.folder / "odd{name}.blend"
    lines = [
        f"bpy.ops.wm.open_mainfile(filepath={str(shots['fixed'])!r})",
        "scene = bpy.context.scene",
        "scene.view_layers[0].samples, scene.frame_end = 16, 10",
        "scene.render.resolution_percentage = 50",
        "scene.cycles.driver_add('seed').driver.expression = 'frame'",
        f"bpy.ops.wm.save_as_mainfile(filepath={str(blend)!r})",
    ]
    subprocess.run([*studio.blender, studio.script("\n".join(lines))], check=True)
    found = renders.Renders.open(catalogue.find_shot(str(blend), {}, studio.folder))
    assert found.samples == 16
    found.ours(found.folder / "ours", "-f 1")
    assert (found.folder / "ours/1.png").exists()
    for name, changes in {
        "own": {},
        "few": {"cycles.samples": 1},
        "seed": {"cycles.seed": 9},
    }.items():
        found.stock(found.folder / name, changes, [1])
    names = "own", "few", "seed"
    assert len({metrics.read_picture(found.folder / name, 1).tobytes() for name in names}) == 3


def test_flicker_follows_the_motion():
    gap = np.random.default_rng(0).normal(0, 0.01, (40, 50, 3))
    moved = np.roll(gap, (2, 3), (0, 1))
    # Cycles gives now minus next, with y up.
    vectors = np.broadcast_to([0.0, 0, -3, 2], (40, 50, 4))
    assert metrics.flicker(gap, moved, vectors) < 1e-6
    assert metrics.flicker(gap, moved, 0 * vectors) == pytest.approx(0.01 * 2**0.5, rel=0.05)


def test_minterpolate_finds_the_middle_frame(tmp_path):
    texture = gaussian_filter(np.random.default_rng(0).normal(128, 400, (96, 140, 3)), (3, 3, 0))
    pictures = [texture[:, shift : shift + 128].clip(0, 255).astype("u1") for shift in (0, 3, 6)]
    for number in 0, 2:
        Image.fromarray(pictures[number]).save(tmp_path / f"{number}.png")
    found = np.asarray(between(tmp_path / "0.png", tmp_path / "2.png"), float)
    faded = np.mean(pictures[::2], 0)
    assert np.abs(found - pictures[1]).mean() < np.abs(faded - pictures[1]).mean() / 3


def test_the_turntable_loops_and_its_join_is_judged(studio, tmp_path):
    entry = catalogue.find_shot("turntable", catalogue.picture(48, 32, 16), tmp_path)
    assert renders.Renders.open(entry).pairs[-1] == (24, 1)
    first = studio.stock(entry.blend, 1, 1, name="first")
    last, beyond = studio.stock(entry.blend, 24, 25)
    assert studio.psnr(first, beyond) > studio.psnr(first, last) + 5


@pytest.mark.thorough
def test_a_file_is_measured_once_and_the_page_keeps_its_prose(studio, shots):
    before = shots["slow"].read_bytes()
    flags = shots["slow"], "--size", "48x32", "--samples", 16, "--frames", "1..10", "--to", "page"
    done = bench(studio.folder, *flags, "--runs", "budget-0.2")
    assert done.returncode == 0, done.stderr
    assert shots["slow"].read_bytes() == before
    [result] = json.loads((studio.folder / "page/benchmark.json").read_text())
    errors = {name: np.mean(run["scores"]["errors"]) for name, run in result["stock"].items()}
    assert 0 < errors["full"] < errors["samples-4"] < errors["samples-1"]
    assert list(result["ours"]) == ["budget-0.2"]
    [copy] = studio.folder.glob("cache/*/shot.blend")
    full = np.asarray(Image.open(next(copy.parent.glob("*/full/2.png")))) / 255
    assert (full == studio.stock(copy, 2, 2)).all()

    page = studio.folder / "page/benchmark.md"
    written = page.read_text().replace("## Shots", "## Shots\n\nOur words.")
    assert "| slow | 10 frames of 48x32, 16 samples |" in written
    page.write_text(written.replace("48x32", "stale"))
    again = bench(studio.folder, *flags, "--runs")
    assert (again.stdout, again.stderr) == (done.stdout, "")
    assert page.read_text() == written


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["absent.blend"], "absent.blend"),
        (["--frames", "1..3"], "1..3"),
        (["--size", "9"], "--size"),
    ],
)
def test_bad_input_is_named(tmp_path, flags, cause):
    done = bench(tmp_path, *flags)
    assert done.returncode
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1
