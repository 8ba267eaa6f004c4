"""Write the benchmark's page and its plots."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from engine.files import atomic, write_json
from shots.bench.curves import frontier
from shots.bench.measure import Result, Run
from shots.bench.tables import TABLES

PAGE, PLOT = "benchmark.md", "benchmark.png"
COLUMNS = 4


def draw(axes: Axes, result: Result) -> None:
    def plot(runs: Sequence[Run], style: str, colour: str, label: str | None = None) -> None:
        # Ours are brought to the pace at which the machine made the sweep.
        seconds = [run.seconds / getattr(run, "pace", 1) for run in runs]
        axes.plot(seconds, [run.scores.psnr for run in runs], style, color=colour, label=label)

    def ours(*starts: str) -> list[Run]:
        found = [run for name, run in result.ours.items() if name.startswith(starts)]
        return sorted(found, key=lambda run: run.seconds)

    plot(frontier(result.stock.values()), "-", "grey")
    plot(list(result.stock.values()), ".", "grey", "Stock: fewer samples, more noise")
    plot([result.stock["full"]], "s", "black", "The full render")
    plot([result.minterpolate], "x", "tab:brown", "minterpolate")
    plot(ours("paper"), "v:", "tab:red", "The paper's fixed interval")
    plot(ours("even"), "^", "tab:green", "Even keyframes")
    plot(ours("budget"), "o-", "tab:blue", "Inbetween, --budget")
    plot(ours("draft", "balanced", "final"), "*", "tab:orange", "Inbetween, --quality")
    axes.set(xscale="log", xlabel="seconds", ylabel="PSNR against the truth, dB")
    axes.set_title(result.name, parse_math=False)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter=ScalarFormatter())
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)


def plots(results: Sequence[Result]) -> Figure:
    columns, rows = min(len(results) + 1, COLUMNS), len(results) // COLUMNS + 1
    figure = Figure((3.3 * columns, 3.1 * rows), layout="constrained")
    for index, result in enumerate(results, 1):
        draw(figure.add_subplot(rows, columns, index), result)
    key = figure.add_subplot(rows, columns, len(results) + 1)
    key.legend(*figure.axes[0].get_legend_handles_labels(), loc="center", frameon=False)
    key.set_axis_off()
    return figure


def renew(path: Path, heading: str, tables: dict[str, str]) -> None:
    """Replace the tables between their marks, and keep the prose around them."""
    page = path.read_text(encoding="utf-8") if path.exists() else heading
    for title, table in tables.items():
        start, end = f"<!-- {title} -->", "<!-- end -->"
        old = re.search(f"{re.escape(start)}.*?{end}", page, re.DOTALL)
        new = f"{start}\n\n{table}\n\n{end}"
        page = page.replace(old[0], new) if old else f"{page}\n## {title}\n\n{new}\n"
    with atomic(path) as partial:
        partial.write_text(page, encoding="utf-8")


def publish(results: Sequence[Result], folder: Path) -> str:
    """Return the tables."""
    tables = {title: table(results) for title, table in TABLES.items()}
    renew(folder / PAGE, f"# Benchmark\n\n![Time and quality]({PLOT})\n", tables)
    with atomic(folder / PLOT) as partial:
        plots(results).savefig(partial, dpi=90)
    write_json(folder / "benchmark.json", [asdict(result) for result in results])
    return "\n\n".join(f"{title}\n\n{table}" for title, table in tables.items())
