"""Write a report in the format that its file's name asks for."""

import csv
import json
from collections.abc import Callable
from io import StringIO
from pathlib import Path
from typing import Any

from engine.files import atomic
from engine.job import Job
from engine.report.build import build_report
from engine.report.page import as_html

COLUMNS = (
    *("frame", "view_layer", "x", "y", "width", "height", "action", "samples"),
    *("probe_s", "beauty_s", "fill_s", "timing", "predicted_error_db"),
)


def as_cell(name: str) -> str:
    """A spreadsheet would run a name that starts like a formula, quoted or not."""
    return f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name


def as_csv(report: dict[str, Any], *_: object) -> str:
    # Excel takes a file for UTF-8 only if it starts with this mark.
    text = StringIO()
    text.write("\ufeff")
    writer = csv.DictWriter(text, COLUMNS, quoting=csv.QUOTE_STRINGS)
    writer.writeheader()
    writer.writerows(tile | {"view_layer": as_cell(tile["view_layer"])} for tile in report["tiles"])
    return text.getvalue()


WRITERS: dict[str, Callable[[dict[str, Any], Job, str], str]] = {
    ".html": as_html,
    ".csv": as_csv,
    ".json": lambda report, *_: json.dumps(report, allow_nan=False),
}


def export(job: Job, blend: str, path: Path) -> None:
    text = WRITERS[path.suffix.lower()](build_report(job), job, blend)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as partial:
        # A file's name need not be valid Unicode.
        partial.write_bytes(text.encode(errors="replace"))
