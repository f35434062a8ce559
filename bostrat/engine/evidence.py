"""Results as the series that a model is fitted to, best first."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.spatial.distance import cdist

from bostrat.engine.models.fitting import Series, thin
from bostrat.engine.models.warps import Role
from bostrat.engine.plan import Plan
from bostrat.problem import Problem, Trial
from bostrat.problem.constraints import Constraint
from bostrat.problem.expression import Array
from bostrat.problem.front import filled, merit, utilities
from bostrat.problem.replicates import Noise, noise_of, replicates
from bostrat.problem.trials import NOISE_SUFFIX, is_whole

_BORROWED_DEGREES = 8


@dataclass(frozen=True)
class Evidence:
    X: Array
    objectives: list[Series]
    constraints: list[Series]
    eligible: Array
    """The rows that could be recommended: whole, admissible, and at the target fidelity."""
    trials: list[Trial]

    @classmethod
    def of(cls, plan: Plan, trials: Sequence[Trial]) -> Evidence:
        problem, limit = plan.problem, plan.strategy.model.max_rows
        trials = rank(problem, _merged(problem, trials, pooling=len(trials) > limit))
        trials = _thinned(plan, trials, limit) if len(trials) > limit else trials
        X = plan.rows(trials)
        objectives = []
        for name, objective in problem.objectives.items():
            # Distances to a target, and volumes of several objectives, must keep their proportions.
            role: Role = (
                "objective" if len(problem.objectives) == 1 and objective.target is None else "linear"
            )
            objectives.append(outcome_series(problem, trials, name, role, objective.sign))
        eligible = np.array([trial.admissible and is_whole(problem, trial) for trial in trials])
        eligible &= plan.at_target(X)
        return cls(
            X,
            objectives,
            [_residuals(problem, trials, each) for each in problem.requirements],
            eligible,
            trials,
        )


def _merged(problem: Problem, trials: Sequence[Trial], *, pooling: bool) -> list[Trial]:
    """Repeats that agree become one row, as they would pass the roughness of a function off as signal.

    With `pooling`, the others become their mean, with its standard error as the noise.
    """
    groups = replicates(trial for trial in trials if is_whole(problem, trial))
    if not (groups := [group for group in groups if len(group) > 1]):
        return list(trials)
    if noise_of(problem, trials, problem.criteria) is not Noise.PRESENT:
        merged = {group[0].id: group[0] for group in groups}
    elif pooling:
        means = [_pooled(problem, groups, name) for name in problem.criteria]
        merged = {
            first.id: replace(first, values=first.values | dict(ChainMap(*values)))
            for (first, *_), *values in zip(groups, *means, strict=True)
        }
    else:
        return list(trials)
    absorbed = {trial.id for group in groups for trial in group[1:]}
    return [merged.get(trial.id, trial) for trial in trials if trial.id not in absorbed]


def _pooled(problem: Problem, groups: list[list[Trial]], name: str) -> list[dict[str, float]]:
    """Each group's mean and its standard error. A small group borrows its variance from the others."""
    values = [np.array([trial.values[name] for trial in group]) for group in groups]
    squares, degrees = np.array([(len(each) * each.var(), len(each) - 1) for each in values]).T
    variances = (squares + _BORROWED_DEGREES * squares.sum() / degrees.sum()) / (degrees + _BORROWED_DEGREES)
    pooled = []
    for group, each, inferred in zip(groups, values, variances, strict=True):
        variance = np.nan_to_num(_deviations(problem, group, name) ** 2, nan=inferred)
        weights = 1 / variance if variance.all() else 1.0 * (variance == 0)
        error = np.sqrt(weights**2 @ variance) / weights.sum()
        pooled.append({name: float(np.average(each, weights=weights)), name + NOISE_SUFFIX: float(error)})
    return pooled


def _thinned(plan: Plan, ranked: list[Trial], limit: int) -> list[Trial]:
    """The best row or the front, the rows nearest to it, and an even sample of the rest in order of time.

    To keep the best rows would be to keep the luckiest noise.
    """
    violation, merits = standing(plan.problem, ranked)
    front = np.flatnonzero((violation == violation[0]) & (merits == merits[0]))
    front = front[thin(len(front), limit // 6)]
    X = plan.rows(ranked)
    kept = np.zeros(len(ranked), dtype=bool)
    kept[np.argsort(cdist(X, X[front]).min(axis=1), kind="stable")[: limit // 3]] = True
    rest = np.array([row for row in np.argsort([trial.id for trial in ranked]) if not kept[row]])
    kept[rest[np.linspace(0, len(rest) - 1, limit - limit // 3).astype(int)]] = True
    return list(compress(ranked, kept))


def informative(problem: Problem, trials: Sequence[Trial]) -> bool:
    """Whether these trials are enough for a model: three results that are not all alike."""
    return len(trials) >= 3 and any(
        len({trial.values[name] for trial in trials if name in trial.values}) > 1
        for name in problem.outcomes
        if name != problem.measured_cost or name in problem.objectives
    )


def standing(problem: Problem, trials: Sequence[Trial]) -> tuple[Array, Array]:
    """Each result's total violation of the outcome constraints, and its merit, as measured.

    One that is not whole has an infinite violation, and a missing objective counts as the worst seen.
    """
    violation = np.array([0.0 if is_whole(problem, trial) else np.inf for trial in trials])
    for requirement in problem.requirements:
        series = _residuals(problem, trials, requirement)
        if len(residual := series.values[series.present]):
            violation[series.present] += residual.clip(min=0) / (np.median(np.abs(residual)) or 1.0)
    return violation, merit(filled(utilities(problem, [trial.values for trial in trials])))


def rank(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    violation, merits = standing(problem, trials)
    return [trials[row] for row in np.lexsort((-merits, violation))]


def outcome_series(problem: Problem, trials: Sequence[Trial], name: str, role: Role, sign: int = 1) -> Series:
    values = np.array([trial.values.get(name, np.nan) for trial in trials])
    return Series(sign * values, _deviations(problem, trials, name), role, _projected(trials))


def _projected(trials: Sequence[Trial]) -> Array:
    return np.array([trial.status == "stopped" for trial in trials])


def _deviations(problem: Problem, trials: Sequence[Trial], name: str) -> Array:
    declared, key = problem.noise_level(name), name + NOISE_SUFFIX
    return np.array([trial.values.get(key, declared) for trial in trials], dtype=float)


def _residuals(problem: Problem, trials: Sequence[Trial], requirement: Constraint) -> Series:
    """The residual is modelled as a whole, so any formula of outcomes and parameters will do."""
    assert requirement.residual is not None
    outcomes = [name for name in requirement.names if name in problem.outcomes]
    blank = dict.fromkeys(outcomes, np.nan)
    columns = problem.space.gather(
        [blank | trial.params | trial.values for trial in trials], requirement.names
    )
    missing = np.isnan(np.array([columns[name] for name in outcomes])).any(axis=0)
    residual, variance = requirement.residual(columns), np.zeros(len(trials))
    for name in outcomes:
        deviation = _deviations(problem, trials, name)
        variance += (requirement.residual(columns | {name: columns[name] + deviation}) - residual) ** 2
    largest = np.abs(residual[np.isfinite(residual) & ~missing]).max(initial=0) or 1.0
    residual = np.nan_to_num(residual, nan=largest, posinf=largest, neginf=largest)
    residual = np.where(requirement.holds(columns), residual.clip(max=0), residual)
    return Series(np.where(missing, np.nan, residual), np.sqrt(variance), "constraint", _projected(trials))
