"""What learning curves tell the model: where a stopped trial would have ended, and lower fidelities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bostrat.problem import Problem, Trial
from bostrat.problem.expression import Array
from bostrat.problem.trials import NOISE_SUFFIX

_PEERS = 200
"""The latest so many completed curves are consulted."""
_SLOPE_VARIANCE = 0.25
"""Before any evidence, a lag at one step is kept to the end, give or take half."""
_BEND = 0.3
"""Beyond the peers' range the line may bend: this share of the extrapolated lag is further error."""


def with_projections(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    """The trials. A stopped one gets its likely end as its first objective, with a noise to match."""
    if not any(trial.status == "stopped" for trial in trials):
        return list(trials)
    projections = _projections(problem, trials)
    return [
        replace(trial, values=projections.get(trial.id, {})) if trial.status == "stopped" else trial
        for trial in trials
    ]


def traces(problem: Problem, trials: Sequence[Trial], count: int) -> list[Trial]:
    """Up to `count` evenly spaced points of each completed curve that ends at its trial's fidelity.

    They are numbered on from `trials`, and never recommended.
    """
    found: list[Trial] = []
    objective = next(iter(problem.objectives))
    for trial in (trial for trial in trials if count and trial.status == "completed" and _curve(trial)):
        *earlier, (last, _) = _ordered(trial).tolist()
        for name in [name for name in problem.fidelities if trial.params[name] == last][:1]:
            inside = [point for point in earlier if problem.parameters[name].contains(point[0])]
            for at in sorted({len(inside) * share // (count + 1) for share in range(1, count + 1) if inside}):
                step, value = inside[at]
                params, values = trial.params | {name: step}, {objective: value}
                found.append(Trial(len(trials) + len(found), params, "completed", values, admissible=False))
    return found


def project(value: float, then: Array, finals: Array) -> tuple[float, float]:
    """The mean and standard deviation of the end of a curve at `value`.

    A Bayesian regression of its peers' `finals` on their values `then`, with a prior that the slope is 1.
    The residual variance has one pseudo-observation, so that a few peers that line up do not give certainty.
    """
    count, lag = len(then), value - then.mean()
    x, y = then - then.mean(), finals - finals.mean()
    spread = x @ x
    misfit = y @ y - (x @ y) ** 2 / spread if spread > 0 else y @ y
    variance = (max(misfit, 0) + np.mean((finals - then) ** 2) / count) / max(count - 2, 1)
    shrinkage = variance / _SLOPE_VARIANCE
    weight = spread + shrinkage
    slope = max((x @ y + shrinkage) / weight, 0) if weight else 1.0
    slope_variance = variance / weight if weight else _SLOPE_VARIANCE
    beyond = value - np.clip(value, then.min(), then.max())
    total = variance * (1 + 1 / count) + slope_variance * lag**2 + (_BEND * slope * beyond) ** 2
    return float(finals.mean() + slope * lag), float(np.sqrt(total))


def _projections(problem: Problem, trials: Sequence[Trial]) -> dict[int, dict[str, float]]:
    name, objective = next(iter(problem.objectives.items()))
    completed = [trial for trial in trials if trial.status == "completed" and name in trial.values]
    stopped = [trial for trial in trials if trial.status == "stopped" and _curve(trial)]
    if not (completed and stopped):
        return {}
    results = np.array([trial.values[name] for trial in completed])
    best = results[objective.utility(results).argmax()]
    peers = [trial for trial in completed if _curve(trial)][-_PEERS:]
    steps, lasts = np.array([_ordered(trial)[-1] for trial in stopped]).T
    finals = np.array([peer.values[name] for peer in peers])
    passed = np.reshape([_values_at(peer, steps) for peer in peers], (len(peers), len(stopped)))
    fidelities = [_fidelity(problem, peer) for peer in peers]
    projections = {}
    for trial, last, then in zip(stopped, lasts, passed.T, strict=True):
        known, own = ~np.isnan(then), _fidelity(problem, trial)
        alike = known & np.array([each == own for each in fidelities], dtype=bool)
        known = alike if alike.any() else known
        if known.any():
            mean, std = project(last, then[known], finals[known])
        else:  # nothing to compare with, so it may have ended anywhere between here and the best
            mean, std = last, max(abs(last - best), results.std())
        if objective.target is None and objective.utility(mean) > objective.utility(best):
            mean = best  # a guess must not set the standard
        if np.isfinite([mean, std]).all():
            projections[trial.id] = {name: mean, name + NOISE_SUFFIX: std}
    return projections


def _curve(trial: Trial) -> Sequence[tuple[float, float]]:
    return trial.execution.curve if trial.execution else ()


def _ordered(trial: Trial) -> Array:
    """The curve's rows by step. Of two values at one step, the later counts."""
    return np.array(sorted(dict(_curve(trial)).items()))


def _values_at(trial: Trial, steps: Array) -> Array:
    """NaN where the trial's curve does not reach."""
    reported, values = _ordered(trial).T
    return np.asarray(np.interp(steps, reported, values, left=np.nan, right=np.nan))


def _fidelity(problem: Problem, trial: Trial) -> list[object]:
    return [trial.params[name] for name in problem.fidelities]
