"""Choose the plan that meets a goal: the quickest that is good enough, or the best in time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engine.planner.search import Levels, Problem, improve, totals

BISECTIONS = 7
# Of the full render's tracing. Where visits are dear, as on a GPU, bargains would use up the gain.
MOST_FOR_BARGAINS = 2 / 3


class Scored(NamedTuple):
    harm: float
    seconds: float
    plan: Levels


@dataclass(frozen=True)
class Goal:
    """One limit, on the chunk's totals."""

    harm: float = math.inf
    seconds: float = math.inf

    def met(self, option: Scored) -> bool:
        return option.harm <= self.harm and option.seconds <= self.seconds

    def best(self, options: list[Scored]) -> Scored:
        """If none meets the goal, the cheapest: only time can be out of reach."""
        met = [option for option in options if self.met(option)]
        if met and self.harm == math.inf:
            return min(met, key=lambda option: (option.harm, option.seconds))
        return min(met or options, key=lambda option: option.seconds)


def even_patterns(count: int, levels: int, keys: list[int], to_ends: bool) -> Levels:  # [P, T]
    """Evenly spaced keys, with each lower level between them."""
    patterns = []
    for number in keys:
        centred = (np.arange(number) + 0.5) * count / max(number, 1) - 0.5
        places = np.linspace(0, count - 1, number) if to_ends else centred
        for level in range(levels - 1):
            patterns.append(np.full(count, level))
            patterns[-1][places.round().astype(int)] = levels - 1
    return np.unique(patterns, axis=0)


def all_patterns(problem: Problem) -> Levels:  # [P, T]
    count, _, levels = problem.costs.tracing.shape
    keys = [number for number in (0, 1, 2, 3, 4, 5, 6, 8, 12) if number < count] + [count]
    return np.unique(
        np.concatenate([even_patterns(count, levels, keys, ends) for ends in (False, True)]), axis=0
    )


def score(problem: Problem, plan: Levels) -> Scored:
    return Scored(*totals(problem, plan), plan)


def whole_frames(problem: Problem, patterns: Levels) -> list[Scored]:
    key = len(problem.samples) - 1
    return [score(problem, np.where(problem.forced, key, each[:, None])) for each in patterns]


def choose_fixed(problem: Problem, goal: Goal, to_ends: bool = True) -> Scored:
    """Whole keyframes at an even interval. With `to_ends`, the baseline of Briedis et al."""
    count, _, levels = problem.costs.tracing.shape
    keys = list(range(min(count, 2), count + 1))
    patterns = (
        even_patterns(count, levels, keys, to_ends=True) if to_ends else all_patterns(problem)
    )
    return goal.best(whole_frames(problem, patterns))


def choose_adaptive(
    problem: Problem,
    goal: Goal,
    clock: Callable[[], float] = lambda: 0,  # the search's own seconds come out of the goal's
) -> Scored:
    """Minimise harm + price * seconds, and search for the price at which that meets the goal."""
    deadline = clock() + goal.seconds
    patterns = all_patterns(problem)
    options = whole_frames(problem, patterns)
    cheapest = min(options, key=lambda option: option.seconds)
    if cheapest.seconds > goal.seconds or cheapest.harm <= goal.harm < math.inf:
        return cheapest
    # Around the price at which rendering everything would just pay.
    middle = (cheapest.harm + 1e-12) / (max(option.seconds for option in options) + 1e-6)
    low, high = middle / 300, middle * 300
    for _ in range(BISECTIONS):
        price = math.sqrt(low * high)
        start = min(options, key=lambda option: option.harm + price * option.seconds)
        found = score(problem, improve(problem, start.plan, patterns, price, math.inf, math.inf))
        options.append(found)
        goal = replace(goal, seconds=deadline - clock())
        dear = found.seconds > goal.seconds or found.harm <= goal.harm < math.inf
        low, high = (price, high) if dear else (low, price)
    # Plans come in steps, so use up what the best one leaves of the goal.
    best = goal.best(options)
    for factor in (1.3, 2, 8):
        price = low / factor if goal.harm == math.inf else high * factor
        spare = goal.harm - best.harm, goal.seconds - best.seconds
        found = score(problem, improve(problem, best.plan, patterns, price, *spare))
        best = goal.best([best, found])
    return best


def take_bargains(problem: Problem, chosen: Scored, spent_s: float) -> Scored:
    """Go beyond a quality while error times time falls, which more samples alone never achieve.

    The first key tiles of a calm shot gain several dB, and cover a forecast that was too hopeful.
    """
    floor = (problem.floors * problem.forecast.area).sum()
    patterns = all_patterns(problem)
    options = [chosen, *whole_frames(problem, patterns)]
    most_s = max(MOST_FOR_BARGAINS * problem.costs.tracing[..., -1].sum() - spent_s, chosen.seconds)

    def most_efficient() -> Scored:
        better = (option for option in options if Goal(chosen.harm, most_s).met(option))
        return min(better, key=lambda option: (floor + option.harm) * (spent_s + option.seconds))

    for _ in range(2):
        best = most_efficient()
        price = (floor + best.harm) / (spent_s + best.seconds)
        spare = chosen.harm - best.harm, most_s - best.seconds
        options.append(score(problem, improve(problem, best.plan, patterns, price, *spare)))
    return most_efficient()
