"""The points that an answer chooses among, each with what is expected of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from bostrat.errors import BostratError
from bostrat.problem import Params, Problem, Trial
from bostrat.problem.expression import Array
from bostrat.problem.parameters import copied
from bostrat.problem.replicates import averaged, replicates, settings
from bostrat.problem.trials import NOISE_SUFFIX, is_recommendable, is_whole, meets_requirements
from bostrat.study.client import EngineClient

SURELY_FEASIBLE = 0.9
"""With noisy constraints, points at least this likely to be feasible come first."""


@dataclass(frozen=True)
class Recommendation[Value]:
    """A point to take away. Values are numbers with one objective, and otherwise dicts by objective.

    Attributes:
        params: Its settings.
        predicted: The value to expect there.
        interval: Holds the noise-free value with 95% probability.
        observed: The mean of the measurements at these settings; `None` if there are none.
        feasibility: The probability that the outcome constraints hold.
        id: A trial with these settings; `None` if there is none.
        notes: Why a setting that measured better was passed over, in plain words.
        best_measured: The setting that measured best, if it is another and that may not have been luck.
        warnings: The verdict on the model and its grounds, if the answer rests on one that is not trusted.
        desirability: With weighted objectives, from 0 to 1.
        baseline: The trial with the parameters' defaults, once it has a result.
        gain: How much better the predicted value is than the baseline's.
    """

    params: Params
    predicted: Value
    interval: tuple[Value, Value]
    observed: Value | None
    feasibility: float
    id: int | None
    notes: tuple[str, ...] = ()
    best_measured: Recommendation[Value] | None = None
    warnings: tuple[str, ...] = ()
    desirability: float | None = None
    baseline: Recommendation[Value] | None = None
    gain: Value | None = None


type Point = Recommendation[dict[str, float]]


class NothingYet(BostratError):
    """No result can be recommended so far."""


def is_model_free(engine: EngineClient) -> bool:
    """Whether the results are declared exact, so that the best of them needs no model."""
    problem = engine.job.problem
    if problem.safety or not measurements_compete(problem):
        return False
    completed = completed_trials(engine)
    return _noise_levels(problem, completed) == {0} and not any(trial.censored for trial in completed)


def measurements_compete(problem: Problem) -> bool:
    """Whether what a trial measured is what its settings are judged by, but for noise."""
    binary = any(problem.all_outcomes[name].type == "binary" for name in problem.objectives)
    return not (problem.compared or problem.contexts or problem.tolerances or binary)


def distinct_results(engine: EngineClient) -> list[Trial]:
    """One trial for each setting that could be recommended, with the mean of its measurements."""
    problem = engine.job.problem
    groups = replicates(trial for trial in engine.job.trials if is_recommendable(problem, trial))
    return [averaged(problem, group) for group in groups]


def _judged(engine: EngineClient, completed: list[Trial]) -> list[Point]:
    """The trials that have been compared, each with its learned utility."""
    problem = engine.job.problem
    if not (trials := [trial for trial in completed if trial.admissible and problem.at_target(trial.params)]):
        raise NothingYet("no trial that has been compared lies within the bounds and constraints")
    found = engine.estimate([trial.params for trial in trials], problem.measured)
    return [
        replace(_recommendation(problem, trial.params, (centre, low, high), 1, None), id=trial.id)
        for trial, centre, low, high in zip(trials, found.centre, found.low, found.high, strict=True)
    ]


def evaluated_points(engine: EngineClient, context: Params) -> list[Point]:
    """One recommendation per distinct feasible setting, in this `context`."""
    problem, completed = engine.job.problem, completed_trials(engine)
    if problem.compared:
        return _judged(engine, completed)
    if not (trials := distinct_results(engine)):
        if partial := [trial for trial in completed if trial.admissible and problem.at_target(trial.params)]:
            missing = next(name for name in problem.criteria if name not in partial[-1].values)
            raise NothingYet(f"no result has every outcome yet; trial {partial[-1].id} lacks {missing!r}")
        raise NothingYet("no result lies within the bounds and constraints, at the target fidelity")
    points, tried = _in_context(problem, trials, context)
    verdicts = iter(meets_requirements(problem, list(filter(None, tried))))
    met, levels = (
        np.array([trial is None or next(verdicts) for trial in tried]),
        _noise_levels(problem, completed),
    )
    if is_model_free(engine):
        centre = low = high = _as_measured(problem, trials)
        feasibility = met.astype(float)
    else:
        found = engine.estimate(points, tuple(problem.objectives), as_held=True)
        centre, low, high = found.centre, found.low, found.high
        by_model = found.noisy_constraints or problem.contexts or problem.tolerances
        feasibility = found.feasibility if by_model else met.astype(float)
    # A measurement inside the limit may be luck, so the model must agree as well.
    keep = met & (feasibility >= _sure(problem))
    keep = (
        keep
        if keep.any() or problem.safety
        else met & (feasibility >= (0.5 if any(levels) or context else 0))
    )
    if not keep.any():
        constraints = " and ".join(problem.outcome_constraints)
        raise NothingYet(f"no result is known to be feasible yet: {constraints}")
    rows = compress(zip(points, tried, feasibility, centre, low, high, strict=True), keep)
    return [_recommendation(problem, params, band, chance, trial) for params, trial, chance, *band in rows]


def _in_context(
    problem: Problem, trials: list[Trial], context: Params
) -> tuple[list[Params], list[Trial | None]]:
    """The distinct settings of `trials` in this `context`, each with any trial that had them there."""
    if not context:
        return [trial.params for trial in trials], list(trials)
    found: dict[frozenset[object], tuple[Params, Trial | None]] = {}
    for trial in trials:
        if (params := problem.space.moved(trial.params, context)) == trial.params:
            found[settings(params)] = params, trial
        elif problem.space.admits([params])[0]:
            found.setdefault(settings(params), (params, None))
    if not found:
        raise NothingYet("no settings that have been tried meet the constraints in this context")
    return [params for params, _ in found.values()], [trial for _, trial in found.values()]


def _as_measured(problem: Problem, trials: list[Trial]) -> Array:
    """A row of the objectives for each, within their outcomes' bounds."""
    limits = np.array([problem.all_outcomes[name].limits for name in problem.objectives])
    values = np.array([[trial.values[name] for name in problem.objectives] for trial in trials])
    return np.asarray(values.clip(*limits.T))


def model_optimum(engine: EngineClient, context: Params) -> Point:
    problem, completed = engine.job.problem, completed_trials(engine)
    if unmeasured := [name for name in problem.criteria if _is_unmeasured(problem, name, completed)]:
        raise BostratError(f"no result has {unmeasured[0]!r} yet")
    params = engine.optimum(_sure(problem), context)
    same = [trial for trial in completed if trial.params == params and is_whole(problem, trial)]
    if (
        point := predicted_point(engine, params, averaged(problem, same) if same else None)
    ).feasibility < 0.5:
        constraints = " and ".join(problem.outcome_constraints)
        raise BostratError(f"the model knows of no feasible point yet: {constraints}")
    return point


def predicted_point(engine: EngineClient, params: Params, trial: Trial | None) -> Point:
    problem = engine.job.problem
    if trial and is_model_free(engine):
        met = meets_requirements(problem, [trial])[0]
        return _recommendation(problem, params, [*_as_measured(problem, [trial])] * 3, met, trial)
    found = engine.estimate([params], tuple(problem.objectives), as_held=True)
    band = found.centre[0], found.low[0], found.high[0]
    return _recommendation(problem, params, band, found.feasibility[0], trial)


def _recommendation(
    problem: Problem, params: Params, band: Sequence[Array], feasibility: float, trial: Trial | None
) -> Point:
    """`band` is the centre, low and high value of each objective."""
    centre, low, high = (dict(zip(problem.objectives, row.tolist(), strict=True)) for row in band)
    observed = {name: trial.values[name] for name in problem.objectives} if trial else None
    trial_id = trial.id if trial else None
    return Recommendation(copied(params), centre, (low, high), observed, float(feasibility), trial_id)


def completed_trials(engine: EngineClient) -> list[Trial]:
    if completed := [trial for trial in engine.job.trials if trial.status == "completed"]:
        return completed
    failed = [trial for trial in engine.job.trials if trial.status == "failed"]
    failures = f"; {len(failed)} failed, the last with: {failed[-1].reason}" if failed else ""
    raise NothingYet(f"there are no results yet{failures}")


def _sure(problem: Problem) -> float:
    return 1 - problem.safety.risk if problem.safety else SURELY_FEASIBLE


def _is_unmeasured(problem: Problem, outcome: str, completed: Sequence[Trial]) -> bool:
    return not problem.compared and all(outcome not in trial.values for trial in completed)


def _noise_levels(problem: Problem, trials: Sequence[Trial]) -> set[float | None]:
    """The standard deviations of these results; `None` stands for those that are to be inferred."""
    declared = {name: problem.noise_level(name) for name in problem.measured}
    return {
        trial.values.get(name + NOISE_SUFFIX, level)
        for trial in trials
        for name, level in declared.items()
        if name in trial.values
    }
