"""Pareto fronts of utilities, where larger is better in every column."""

from collections.abc import Mapping, Sequence

import numpy as np
lazy import moocore

from bostrat.problem.expression import Array
from bostrat.problem.problem import Problem
from bostrat.problem.trials import Trial, budgeted, counting


def utilities(problem: Problem, results: Sequence[Mapping[str, float]]) -> Array:
    """A row per result and a column per objective; NaN where one is missing."""
    columns = [
        each.utility(np.array([result.get(name, np.nan) for result in results]))
        for name, each in problem.objectives.items()
    ]
    return np.stack(columns, axis=1)


def front_rows(scores: Array) -> Array:
    """The rows that no other row dominates, best first in the first column."""
    if scores.shape[1] == 1:
        return np.flatnonzero(scores == scores.max())
    rows = np.flatnonzero(moocore.is_nondominated(-scores, keep_weakly=True))
    return rows[np.argsort(-scores[rows, 0], kind="stable")]


def inferred_reference(scores: Array) -> Array:
    """A tenth of the front's range behind its worst values."""
    front = scores[front_rows(scores)]
    spread = np.where(np.ptp(front, axis=0) > 0, np.ptp(front, axis=0), np.ptp(scores, axis=0))
    return np.asarray(front.min(axis=0) - 0.1 * np.where(spread > 0, spread, 1.0))


def reference_point(problem: Problem, scores: Array, given: Mapping[str, float] | None = None) -> Array:
    """As utilities. Each objective's is the one given, or else the problem's, or else inferred."""
    reference = inferred_reference(scores)
    for column, (name, objective) in enumerate(problem.objectives.items()):
        if (declared := (given or {}).get(name, objective.reference)) is not None:
            reference[column] = objective.utility(declared)
    return reference


def filled(scores: Array) -> Array:
    """A missing value counts as the worst seen."""
    return np.asarray(np.fmax(scores, np.nan_to_num(np.fmin.reduce(scores))))


def merit(scores: Array) -> Array:
    """One number per row, larger for better: the utility itself, or minus the depth behind the front."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    return -np.asarray(moocore.pareto_rank(-scores), dtype=float)


def best_observed(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    """The best measurement, or the front of them, without a model. Under noise it flatters."""
    if problem.explores or not (feasible := counting(problem, trials)):
        return []
    feasible = [
        each for each in feasible if not (each.censored and _may_be_far_worse(problem, each))
    ] or feasible
    rows = front_rows(utilities(problem, [trial.values for trial in feasible]))
    return [feasible[row] for row in rows[: 1 if len(problem.objectives) == 1 else None]]


def _may_be_far_worse(problem: Problem, trial: Trial) -> bool:
    """Whether an objective is only a bound, and the truth lies on its bad side."""
    bounds = ((problem.objectives.get(name), side) for name, side in trial.censored.items())
    return any(
        each and (each.target is not None or (side == "<") == (each.sign > 0)) for each, side in bounds
    )


def reaches_target(problem: Problem, values: Mapping[str, float]) -> bool:
    """Whether these values are as good as the stopping rule `target` asks."""
    (name, objective), target = next(iter(problem.objectives.items())), problem.stopping.target
    return target is not None and bool(objective.utility(values[name]) >= objective.utility(target))


def stalled_for(problem: Problem, trials: Sequence[Trial], initial: int) -> int:
    """How many results have left the best measurement, or the front, as it was.

    Only a trial that the model chose, knowing the best, had a fair chance to beat it.
    """
    leaders = best_observed(problem, trials)
    first = max((initial, *(trial.known_from for trial in leaders))) if leaders else len(trials)
    return sum(
        each.settled and each.learn and each.repeat_of is None and problem.at_target(each.params)
        for each in budgeted(trials[first:])
    )
