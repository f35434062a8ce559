"""What to take away from a study: the best point, the front and predictions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
lazy import moocore
lazy import pandas as pd

from bostrat.errors import BostratError, remedy
from bostrat.problem import Params, Problem, Trial
from bostrat.problem.expression import Array
from bostrat.problem.front import best_observed, front_rows, reference_point, utilities
from bostrat.problem.parameters import is_number
from bostrat.problem.replicates import Noise, averaged, noise_of, overrules, replicates
from bostrat.problem.trials import NOISE_SUFFIX, is_recommendable, is_whole, meets_requirements
from bostrat.study.client import EngineClient
from bostrat.study.notes import reasons

SURELY_FEASIBLE = 0.9
"""With noisy constraints, points at least this likely to be feasible come first."""


@dataclass(frozen=True)
class Recommendation[Value]:
    """A point to take away. Values are numbers for `best()`, and dicts by objective for `pareto()`.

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


type Point = Recommendation[dict[str, float]]


class _NothingYet(BostratError):
    """No result can be recommended so far."""


def best(engine: EngineClient, *, evaluated: bool) -> Recommendation[float]:
    problem = engine.job.problem
    if len(problem.objectives) > 1:
        raise BostratError("with several objectives no one point is best; use pareto()")
    (name,) = problem.objectives
    utility = problem.objectives[name].utility
    if not evaluated:
        # A measured peak may stand above all that the model can draw.
        tried = [] if problem.compared or problem.safety else best_points(engine, 1)
        options = [_model_optimum(engine), *(each for each in tried if each.feasibility >= SURELY_FEASIBLE)]
        return _single(name, max(options, key=lambda each: utility(each.predicted[name])))
    top = _ranked(engine, _evaluated(engine))[0]
    if not (notes := tuple(reasons(engine, passed := _passed_over(engine, [top])))):
        return _single(name, top)
    other = _predicted(engine, passed[0].params, passed[0])
    return replace(_single(name, top), notes=notes, best_measured=_single(name, other))


def best_points(engine: EngineClient, count: int) -> list[Point]:
    """Up to `count` evaluated settings, best first; none while none can be recommended."""
    try:
        return _ranked(engine, _evaluated(engine))[:count]
    except _NothingYet:
        return []


def is_model_free(engine: EngineClient) -> bool:
    """Whether the results are declared exact, so that the best of them needs no model."""
    problem = engine.job.problem
    return not (problem.safety or problem.compared) and _noise_levels(problem, _completed(engine)) == {0}


def _front(engine: EngineClient) -> list[Point]:
    candidates = _evaluated(engine)
    scores = utilities(engine.job.problem, [candidate.predicted for candidate in candidates])
    return [candidates[row] for row in front_rows(scores)]


def pareto(engine: EngineClient) -> list[Point]:
    front = _front(engine)
    notes = tuple(reasons(engine, _passed_over(engine, front)))
    return [replace(point, notes=notes) for point in front]


def hypervolume(engine: EngineClient, given: Mapping[str, float]) -> float:
    problem = engine.job.problem
    if not isinstance(given, Mapping):
        raise BostratError(f"the reference must be a dict of a number per objective, got {given!r}")
    for name, value in given.items():
        if name not in problem.objectives:
            raise BostratError(f"{name!r} is not an objective; {remedy(name, problem.objectives)}")
        if not (is_number(value) and math.isfinite(value)):
            raise BostratError(f"the reference for {name!r} must be a finite number, got {value!r}")
    scores = utilities(problem, [point.predicted for point in _front(engine)])
    return float(moocore.hypervolume(-scores, ref=-reference_point(problem, scores, given)))


def predict(engine: EngineClient, points: list[Params]) -> pd.DataFrame:
    _completed(engine)
    outcomes = engine.job.problem.outcomes
    titles = [name + suffix for name in outcomes for suffix in ("", "_low", "_high")]
    if not points:
        return pd.DataFrame(columns=titles, dtype=float)
    found = engine.estimate(points, outcomes)
    bands = np.stack([found.centre, found.low, found.high], axis=-1)
    return pd.DataFrame(bands.reshape(len(points), -1), columns=titles)


def _single(name: str, point: Point) -> Recommendation[float]:
    (low, high), observed = point.interval, point.observed[name] if point.observed else None
    interval = low[name], high[name]
    return Recommendation(
        point.params, point.predicted[name], interval, observed, point.feasibility, point.id
    )


def _observed(point: Point) -> dict[str, float]:
    assert point.observed is not None
    return point.observed


def _distinct_results(engine: EngineClient) -> list[Trial]:
    """One trial for each setting that could be recommended, with the mean of its measurements."""
    problem = engine.job.problem
    groups = replicates(trial for trial in engine.job.trials if is_recommendable(problem, trial))
    return [averaged(problem, group) for group in groups]


def _passed_over(engine: EngineClient, given: Sequence[Point]) -> list[Trial]:
    """The settings that measured best, or on the front, and that beat all of those `given` in something."""
    problem = engine.job.problem
    if problem.compared or is_model_free(engine):
        return []
    leading = best_observed(problem, _distinct_results(engine))
    standards = utilities(problem, [_observed(each) for each in given])
    scores = utilities(problem, [each.values for each in leading])
    return list(compress(leading, ((score > standards).any(axis=1).all() for score in scores)))


def _ranked(engine: EngineClient, candidates: list[Point]) -> list[Point]:
    """By prediction. Until noise has shown itself, the best measurement leads if it is nearly as good."""
    problem = engine.job.problem
    ((name, objective),) = problem.objectives.items()
    ranked = sorted(candidates, key=lambda candidate: -objective.utility(candidate.predicted[name]))
    if problem.compared or noise_of(problem, engine.job.trials, [name]) is not Noise.UNTESTED:
        return ranked
    values = np.array([(_observed(each)[name], each.predicted[name]) for each in ranked])
    observed, predicted = objective.utility(values).T
    if not overrules(predicted, observed):
        ranked.insert(0, ranked.pop(int(observed.argmax())))
    return ranked


def _judged(engine: EngineClient, completed: list[Trial]) -> list[Point]:
    """The trials that have been compared, each with its learned utility."""
    problem = engine.job.problem
    if not (trials := [trial for trial in completed if trial.admissible and problem.at_target(trial.params)]):
        raise _NothingYet("no trial that has been compared lies within the bounds and constraints")
    found = engine.estimate([trial.params for trial in trials], problem.outcomes)
    return [
        replace(_recommendation(problem, trial.params, (centre, low, high), 1, None), id=trial.id)
        for trial, centre, low, high in zip(trials, found.centre, found.low, found.high, strict=True)
    ]


def _evaluated(engine: EngineClient) -> list[Point]:
    """One recommendation per distinct feasible setting."""
    problem, completed = engine.job.problem, _completed(engine)
    if problem.compared:
        return _judged(engine, completed)
    if not (trials := _distinct_results(engine)):
        if partial := [trial for trial in completed if trial.admissible and problem.at_target(trial.params)]:
            missing = next(name for name in problem.criteria if name not in partial[-1].values)
            raise _NothingYet(f"no result has every outcome yet; trial {partial[-1].id} lacks {missing!r}")
        raise _NothingYet("no result lies within the bounds and constraints, at the target fidelity")
    observed = np.array([[trial.values[name] for name in problem.objectives] for trial in trials])
    met = np.array(meets_requirements(problem, trials))
    centre, low, high, feasibility = observed, observed, observed, met.astype(float)
    levels = _noise_levels(problem, completed)
    if not is_model_free(engine):
        found = engine.estimate([trial.params for trial in trials], tuple(problem.objectives))
        centre, low, high = found.centre, found.low, found.high
        feasibility = found.feasibility if found.noisy_constraints else feasibility
    # A measurement inside the limit may be luck, so the model must agree as well.
    keep = met & (feasibility >= _sure(problem))
    keep = keep if keep.any() or problem.safety else met & (feasibility >= (0.5 if any(levels) else 0))
    if not keep.any():
        constraints = " and ".join(problem.outcome_constraints)
        raise _NothingYet(f"no result is known to be feasible yet: {constraints}")
    rows = compress(zip(trials, feasibility, centre, low, high, strict=True), keep)
    return [_recommendation(problem, trial.params, band, chance, trial) for trial, chance, *band in rows]


def _model_optimum(engine: EngineClient) -> Point:
    problem, completed = engine.job.problem, _completed(engine)
    if unmeasured := [name for name in problem.criteria if _is_unmeasured(problem, name, completed)]:
        raise BostratError(f"no result has {unmeasured[0]!r} yet")
    params = engine.optimum(_sure(problem))
    same = [trial for trial in completed if trial.params == params and is_whole(problem, trial)]
    if (point := _predicted(engine, params, averaged(problem, same) if same else None)).feasibility < 0.5:
        constraints = " and ".join(problem.outcome_constraints)
        raise BostratError(f"the model knows of no feasible point yet: {constraints}")
    return point


def _predicted(engine: EngineClient, params: Params, trial: Trial | None) -> Point:
    found = engine.estimate([params], tuple(engine.job.problem.objectives))
    band = found.centre[0], found.low[0], found.high[0]
    return _recommendation(engine.job.problem, params, band, found.feasibility[0], trial)


def _recommendation(
    problem: Problem, params: Params, band: Sequence[Array], feasibility: float, trial: Trial | None
) -> Point:
    """`band` is the centre, low and high value of each objective."""
    centre, low, high = (dict(zip(problem.objectives, row.tolist(), strict=True)) for row in band)
    observed = {name: trial.values[name] for name in problem.objectives} if trial else None
    trial_id = trial.id if trial else None
    return Recommendation(dict(params), centre, (low, high), observed, float(feasibility), trial_id)


def _completed(engine: EngineClient) -> list[Trial]:
    if completed := [trial for trial in engine.job.trials if trial.status == "completed"]:
        return completed
    failed = [trial for trial in engine.job.trials if trial.status == "failed"]
    failures = f"; {len(failed)} failed, the last with: {failed[-1].reason}" if failed else ""
    raise _NothingYet(f"there are no results yet{failures}")


def _sure(problem: Problem) -> float:
    return 1 - problem.safety.risk if problem.safety else SURELY_FEASIBLE


def _is_unmeasured(problem: Problem, outcome: str, completed: Sequence[Trial]) -> bool:
    return not problem.compared and all(outcome not in trial.values for trial in completed)


def _noise_levels(problem: Problem, trials: Sequence[Trial]) -> set[float | None]:
    """The standard deviations of these results; `None` stands for those that are to be inferred."""
    declared = {name: problem.noise_level(name) for name in problem.outcomes}
    return {
        trial.values.get(name + NOISE_SUFFIX, level)
        for trial in trials
        for name, level in declared.items()
        if name in trial.values
    }
