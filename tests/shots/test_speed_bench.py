import re

import numpy as np
import pytest

from shots.bench.speed.replay import break_even
from tests.shots.test_bench import bench


def test_the_break_even_is_where_stock_takes_as_long():
    stock = np.array([1.0, 4, 16, 64])
    assert break_even(stock, 6 + stock / 4) == pytest.approx(8)


@pytest.mark.thorough
def test_each_part_writes_its_table(blender, tmp_path):
    parts = "overheads", "headline", "length", "memory", "interfaces", "gpu-costs"
    done = bench(tmp_path, "--quick", "--to", "page", "--speed", *parts)
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "page/speed.md").read_text()
    assert re.findall(r"^## (.*)", page, re.MULTILINE) == list(parts)
    assert all(table in page for table in done.stdout.split("\n\n"))
    memory = re.search(r"\| 20 frames of 48x32, `.*` \| [\d.]+ \| ([\d.]+) GB", page)
    assert float(memory[1]) > 0  # The engine was seen.
