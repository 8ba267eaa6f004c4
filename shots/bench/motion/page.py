"""Run the motion benchmark, and write its tables and its plot."""

from dataclasses import asdict
from pathlib import Path

from matplotlib.figure import Figure

from engine.files import atomic, write_json
from shots.bench.motion.measure import (
    SURE,
    WRONG,
    Costs,
    Tracking,
    Trust,
    tracking,
    training,
    trust,
)
from shots.bench.motion.pairs import all_sets
from shots.bench.motion.trackers import TRACKERS
from shots.bench.motion.whole import whole_renders
from shots.bench.tables import markdown
from shots.predictor_speed import one_thread
from triton_kernels.predictors.sampling import PATTERNS

METHODS = {"ours": "Ours", "plain": "Plain torch", "classic": "Classic"}


def tables(sets: dict[str, Tracking], trusts: dict[str, Trust], costs: Costs) -> str:
    errors = [["Median error, px", "Points", *TRACKERS]]
    rates = [["Patches a second", *TRACKERS, "Ours over ECC", "Over ECC, blurred"]]
    for name, found in sets.items():
        errors.append([name, f"{found.points:,}", *(f"{e:.3f}" for e in found.errors.values())])
        leads = (
            f"{found.rates['Ours'] / found.rates[peer]:.1f}x" for peer in ("ECC", "ECC, blurred")
        )
        rates.append([name, *(f"{round(r, -2):,.0f}" for r in found.rates.values()), *leads])
    doubts = [["Predicted error", "Rank correlation", f"Under {SURE} px", "Their median error"]]
    doubts[0].append(f"Under {SURE} px, yet off by {WRONG}")
    for name, told in trusts.items():
        sure_error = "" if told.sure_error is None else f"{told.sure_error:.3f}"
        doubts.append([name, f"{told.rank_correlation:.2f}", f"{told.sure:.0%}", sure_error])
        doubts[-1].append(f"{told.sure_but_wrong:.2%}")
    trainings = [
        ["Training, µs a patch", *METHODS.values(), "Ours over classic", "Y and Q, s once"]
    ]
    trainings += [
        [
            f"{row['warps']:,} warps, {row['warp']}",
            *(f"{1e6 * row[method]:,.0f}" for method in METHODS),
            f"{row['classic'] / row['ours']:.0f}x",
            f"{row['build']:.1f}",
        ]
        for row in costs.by_warps
    ]
    return "\n\n".join(map(markdown, (errors, rates, doubts, trainings)))


def plot(costs: Costs) -> Figure:
    figure = Figure((9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    rows = [row for row in costs.by_warps if row["warp"] == "translation"]
    for method, label in METHODS.items():
        left.plot([r["warps"] for r in rows], [1e6 * r[method] for r in rows], "o-", label=label)
    left.set(xscale="log", yscale="log", xlabel="warps", ylabel="training, µs a patch")
    left.set_title(f"Lattice pattern, {2 * rows[0]['radius'] + 1} px wide")
    for name, marker in zip(PATTERNS, "s^o", strict=True):
        rows = [row for row in costs.by_size if row["pattern"] == name]
        widths = [2 * row["radius"] + 1 for row in rows]
        right.plot(widths, [1e6 * row["ours"] for row in rows], f"{marker}-C0", label=name)
    right.set(
        xlabel="pattern's width, px", xticks=widths, title=f"Ours, {rows[0]['warps']:,} warps"
    )
    for axes in left, right:
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    return figure


def publish_motion(cache: Path, folder: Path, quick: bool) -> str:
    """Return the tables."""
    folder.mkdir(parents=True, exist_ok=True)
    pairs = all_sets(cache, quick)
    together = {"All": [pair for some in pairs.values() for pair in some]}
    with one_thread():
        trusts = {name: trust(some) for name, some in (pairs | together).items()}
        sets, costs = {name: tracking(some) for name, some in pairs.items()}, training(quick)
    with atomic(folder / "motion.png") as partial:
        plot(costs).savefig(partial, dpi=90)
    figures = {
        title: {name: asdict(found) for name, found in group.items()}
        for title, group in (("tracking", sets), ("trust", trusts))
    }
    write_json(folder / "motion.json", figures | {"training": asdict(costs)})
    return tables(sets, trusts, costs) + ("" if quick else f"\n\n{markdown(whole_renders(cache))}")
