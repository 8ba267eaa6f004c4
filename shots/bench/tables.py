"""The benchmark's tables, in Markdown."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from statistics import StatisticsError, correlation, fmean, geometric_mean

import numpy as np

from engine.settings import QUALITIES
from shots.bench.catalogue import BUDGETS
from shots.bench.curves import score_at, seconds_for
from shots.bench.measure import OurRun, Result, Run
from shots.bench.metrics import decibels

MAIN = "budget-0.2"
SAME_TIME = 1.05


@dataclass(frozen=True)
class Column:
    title: str
    run: str  # a shot without this run of ours gets an empty cell
    value: Callable[[Result, OurRun], float | None]
    style: str
    mean: Callable[[Iterable[float]], float] | None = fmean


def markdown(rows: Sequence[Sequence[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(c.replace('|', r'\|') for c in line)} |" for line in lines)


def by_shot(results: Sequence[Result], columns: Sequence[Column]) -> str:
    cells = [["Shot", *(result.name for result in results), "Mean"]]
    for column in columns:
        values = [
            column.value(result, result.ours[column.run]) if column.run in result.ours else None
            for result in results
        ]
        if known := [value for value in values if value is not None]:
            values.append(column.mean(known) if column.mean else None)
            cells.append(
                [column.title, *("" if v is None else column.style.format(v) for v in values)]
            )
    return markdown(list(zip(*cells, strict=True)))


def speed_up(result: Result, run: OurRun) -> float:
    return result.stock["full"].seconds * run.pace / run.seconds


def stock_needs(result: Result, run: OurRun) -> float:
    return seconds_for(result.stock.values(), run.scores.psnr) * run.pace / run.seconds


def beside_stock(name: str) -> Callable[[Result, OurRun], tuple[float, float]]:
    """One of our scores, and stock's at the same time."""
    read = attrgetter(name)
    return lambda result, run: (
        read(run.scores),
        score_at(result.stock.values(), run.seconds / run.pace, read),
    )


def gain(name: str) -> Callable[[Result, OurRun], float]:
    return lambda result, run: float(np.subtract(*beside_stock(name)(result, run)))


def ratio(name: str) -> Callable[[Result, OurRun], float]:
    return lambda result, run: float(np.divide(*beside_stock(name)(result, run)))


def lead_over(result: Result, rival: OurRun) -> float | None:
    """Our PSNR at a rival method's time, less the rival's. None if we have no run that quick."""
    seconds = rival.seconds / rival.pace
    own = [
        Run(run.seconds / run.pace, run.scores)
        for name, run in result.ours.items()
        if not name.startswith(("even", "paper"))
    ]
    if not any(run.seconds <= seconds * SAME_TIME for run in own):
        return None
    return score_at(own, seconds, attrgetter("psnr")) - rival.scores.psnr


def added_errors(result: Result, run: OurRun) -> np.ndarray:  # [frames]
    return np.subtract(run.scores.errors, result.stock["full"].scores.errors)


def rank_correlation(_: Result, run: OurRun) -> float | None:
    with suppress(StatisticsError):  # too few tiles, or all alike
        return correlation([a for a, _ in run.tiles], [b for _, b in run.tiles], method="ranked")
    return None


def times(title: str, run: str, value: Callable[[Result, OurRun], float]) -> Column:
    return Column(title, run, value, "{:.2f}x", geometric_mean)


def shots(results: Sequence[Result]) -> str:
    rows = [["Shot", "Size", "Full render", "`minterpolate`"]]
    for result in results:
        runs = result.stock["full"], result.minterpolate
        cells = [f"{run.seconds:.0f} s, {run.scores.psnr:.1f} dB" for run in runs]
        rows.append([result.name, result.description, *cells])
    return markdown(rows)


def against_stock(results: Sequence[Result]) -> str:
    columns = [
        Column("Our time", MAIN, lambda _, run: run.seconds, "{:.0f} s", None),
        Column("Share spent", MAIN, lambda *both: 1 / speed_up(*both), "{:.3f}"),
        Column("PSNR", MAIN, lambda _, run: run.scores.psnr, "{:.1f}"),
        times("Stock needs", MAIN, stock_needs),
        Column("PSNR gain", MAIN, gain("psnr"), "{:+.1f}"),
        Column("Worst frame gain", MAIN, gain("worst"), "{:+.1f}"),
        Column("SSIM gain", MAIN, gain("ssim"), "{:+.4f}"),
        times("FLIP", MAIN, ratio("flip")),
        times("Flicker", MAIN, ratio("flicker")),
    ]
    joins = [
        f"\n\nOn {result.name}, the flicker at the loop's join is"
        f" {flickers[-1] / fmean(flickers[:-1]):.2f}x that of the other steps."
        for result in results
        if result.loops and MAIN in result.ours and (flickers := result.ours[MAIN].scores.flickers)
    ]
    return by_shot(results, columns) + "".join(joins)


def against_full(results: Sequence[Result]) -> str:
    columns = []
    for title, run in ("`--budget 0.14`", "budget-0.14"), ("No flags", "balanced"):
        columns.append(times(title, run, speed_up))
        columns.append(Column("dB from full", run, lambda _, run: run.from_full, "{:.1f}"))
    return by_shot(results, [*columns, times("Stock needs, no flags", "balanced", stock_needs)])


def promise(results: Sequence[Result]) -> str:
    columns = []
    for name, level in QUALITIES.items():
        columns += [
            Column(
                f"`{name}` ({level:g})",
                name,
                lambda *both: decibels(added_errors(*both).mean()),
                "{:.1f}",
                None,
            ),
            Column(
                "Worst", name, lambda *both: decibels(added_errors(*both).max()), "{:.1f}", None
            ),
            times("Speed", name, speed_up),
        ]
    return by_shot(results, columns)


def planner(results: Sequence[Result]) -> str:
    columns = [
        Column("Over the paper's fixed interval", "paper-0.2", lead_over, "{:+.1f} dB"),
        Column("Over even keyframes", "even-0.2", lead_over, "{:+.1f} dB"),
        Column("Rank correlation", MAIN, rank_correlation, "{:.2f}"),
    ]
    return by_shot(results, columns)


def table_3(results: Sequence[Result]) -> str:
    """Means over the shots that have every run of it."""
    names = [f"{kind}-{share}" for kind in ("budget", "paper") for share in BUDGETS]
    whole = [result for result in results if set(names) <= set(result.ours)]
    if not whole:
        return "No shot has every run of this table."
    rows = [["Budget", "Pixels rendered", "Speed-up", "PSNR"]]
    rows[0] += ["Fixed interval: pixels", "Speed-up", "PSNR"]
    for share in sorted(BUDGETS, reverse=True):
        rows.append([str(share)])
        for kind in "budget", "paper":
            runs = [result.ours[f"{kind}-{share}"] for result in whole]
            rows[-1] += [
                f"{fmean(run.rendered for run in runs):.1%}",
                f"{geometric_mean(map(speed_up, whole, runs, strict=True)):.2f}x",
                f"{fmean(run.from_full for run in runs):.2f}",
            ]
    names_used = ", ".join(result.name for result in whole)
    return f"{markdown(rows)}\n\nMeans over {names_used}. The paper had other shots."


TABLES = {
    "Shots": shots,
    "Against stock at `--budget 0.2`": against_stock,
    "Against the full render": against_full,
    "What `--quality` delivers": promise,
    "What the planner adds": planner,
    "The paper's Table 3": table_3,
}
