import json
import re
from pathlib import Path

import numpy as np
import pytest

from blender_addon.messages import InbetweenError
from engine.cli import build_parser
from shots.bench.motion import measure, pairs, trackers


def bench(*flags):
    parsed = build_parser().parse_args(["bench", "--motion", *map(str, flags)])
    parsed.run(parsed)


def test_the_quick_run_meets_the_accuracy_of_its_peers(tmp_path, capsys):
    bench("--quick", "--to", tmp_path / "new")
    errors = json.loads((tmp_path / "new/motion.json").read_text())["tracking"]["Textures"][
        "errors"
    ]
    # No peer is set up to fail: standing still would be off by most of a pixel.
    assert errors["Ours"] == min(errors.values()) and max(errors.values()) < 0.1
    assert f"| {errors['Ours']:.3f} |" in capsys.readouterr().out
    assert (tmp_path / "new/motion.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("flags", [["fast"], ["--preset", "paper"], ["--quick", "--samples", 16]])
def test_flags_for_shots_are_refused(flags):
    with pytest.raises(InbetweenError, match="--motion"):
        bench(*flags)


@pytest.mark.thorough
def test_rendered_probes_move_by_their_shifts(blender, tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "SHOT", pairs.SHOT | {"width": 96, "height": 64})
    some = pairs.rendered([pairs.probes(41, tmp_path)], "raw", at_corners=True)
    still, followed = (
        np.median(measure.misses(some, [tracker(pair) for pair in some]))
        for tracker in (lambda pair: pair.points, trackers.lucas_kanade)
    )
    assert followed < still / 3


def test_the_manuals_examples_run():
    page = Path(__file__).parents[2] / "docs" / "motion.md"
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(example, names)
    assert (names["positions"] - names["points"] - names["shift"])[:2].abs().max() < 0.02
    assert names["error"][:2].max() < 0.05 and names["error"][2] == 8
    assert names["predictors"].matrices.shape == (100, 6, 41)
