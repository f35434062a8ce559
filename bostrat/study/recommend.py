"""What to take away from a study: the best point, the front and predictions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
lazy import moocore
lazy import pandas as pd

from bostrat.errors import BostratError, remedy
from bostrat.problem import Params, Problem, Trial
from bostrat.problem.context import expected_context
from bostrat.problem.desirability import Desirability
from bostrat.problem.expression import Array
from bostrat.problem.front import best_observed, front_rows, reference_point, utilities
from bostrat.problem.parameters import is_number
from bostrat.problem.replicates import Noise, averaged, noise_of, overrules, replicates, settings
from bostrat.problem.starts import BASELINE
from bostrat.problem.trials import NOISE_SUFFIX, is_recommendable, is_whole, meets_requirements
from bostrat.study.client import EngineClient
from bostrat.study.notes import reasons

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


class _NothingYet(BostratError):
    """No result can be recommended so far."""


def best(engine: EngineClient, *, evaluated: bool, given: Params) -> Recommendation[Any]:
    problem, context = engine.job.problem, _context(engine, given)
    if problem.explores:
        raise BostratError(
            "no one point is best when you explore; use predict(), or pareto() for all that count"
        )
    if len(problem.objectives) > 1 and not problem.is_weighted:
        raise BostratError(
            "with several objectives no one point is best; use pareto(), or give each a weight"
        )
    top = _best_tried(engine, context) if evaluated else _best_anywhere(engine, context)
    if baseline := _baseline(engine, context):
        gain = {
            name: float(each.utility(top.predicted[name]) - each.utility(baseline.predicted[name]))
            for name, each in problem.objectives.items()
        }
        top = replace(top, baseline=baseline, gain=gain)
    return top if problem.is_weighted else _single(top)


def _best_tried(engine: EngineClient, context: Params) -> Point:
    top = _ranked(engine, _evaluated(engine, context))[0]
    if engine.job.problem.is_weighted or not (
        notes := tuple(reasons(engine, passed := _passed_over(engine, [top])))
    ):
        return top
    return replace(top, notes=notes, best_measured=_predicted(engine, passed[0].params, passed[0]))


def _best_anywhere(engine: EngineClient, context: Params) -> Point:
    """A measured peak may stand above all that the model can draw."""
    problem = engine.job.problem
    tried = [] if problem.compared or problem.safety else best_points(engine, 1, context)
    options = [
        _model_optimum(engine, context),
        *(each for each in tried if each.feasibility >= SURELY_FEASIBLE),
    ]
    return _by_merit(engine, options)[0]


def _baseline(engine: EngineClient, context: Params) -> Point | None:
    """Other settings may share some defaults, so it is the trial that was asked for unless they are whole."""
    problem = engine.job.problem
    if not (defaults := problem.baseline) or problem.compared:
        return None
    whole = [trial for trial in engine.job.trials if is_whole(problem, trial)]
    known = {*defaults, *problem.contexts, *problem.fidelities}
    for trial in (trial for trial in whole if defaults.items() <= trial.params.items()):
        if trial.why == BASELINE or (
            problem.at_target(trial.params) and known >= trial.params.keys() & problem.space.free
        ):
            params = trial.params | context
            same = [each for each in whole if each.params == params]
            return _predicted(engine, params, averaged(problem, same) if same else None)
    return None


def best_points(engine: EngineClient, count: int, context: Params | None = None) -> list[Point]:
    """Up to `count` evaluated settings, best first; none while none can be recommended."""
    try:
        return _ranked(engine, _evaluated(engine, context or _context(engine, {})))[:count]
    except _NothingYet:
        return []


def is_model_free(engine: EngineClient) -> bool:
    """Whether the results are declared exact, so that the best of them needs no model."""
    problem = engine.job.problem
    if problem.safety or not _measurements_compete(problem):
        return False
    completed = _completed(engine)
    return _noise_levels(problem, completed) == {0} and not any(trial.censored for trial in completed)


def _measurements_compete(problem: Problem) -> bool:
    """Whether what a trial measured is what its settings are judged by, but for noise."""
    binary = any(problem.all_outcomes[name].type == "binary" for name in problem.objectives)
    return not (problem.compared or problem.contexts or problem.tolerances or binary)


def _context(engine: EngineClient, given: Params) -> Params:
    return expected_context(engine.job.problem, engine.job.trials, given)


def _front(engine: EngineClient, given: Params) -> list[Point]:
    candidates = _evaluated(engine, _context(engine, given))
    scores = utilities(engine.job.problem, [candidate.predicted for candidate in candidates])
    return [candidates[row] for row in front_rows(scores)]


def pareto(engine: EngineClient, given: Params) -> list[Point]:
    front = _front(engine, given)
    notes = tuple(reasons(engine, _passed_over(engine, front)))
    front = _with_desirability(engine, front) if engine.job.problem.is_weighted else front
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
    scores = utilities(problem, [point.predicted for point in _front(engine, {})])
    return float(moocore.hypervolume(-scores, ref=-reference_point(problem, scores, given)))


def predict(engine: EngineClient, points: list[Params]) -> pd.DataFrame:
    _completed(engine)
    outcomes = list(engine.job.problem.all_outcomes)
    titles = [name + suffix for name in outcomes for suffix in ("", "_low", "_high")]
    if not points:
        return pd.DataFrame(columns=titles, dtype=float)
    found = engine.estimate(points, outcomes)
    bands = np.stack([found.centre, found.low, found.high], axis=-1)
    return pd.DataFrame(bands.reshape(len(points), -1), columns=titles)


def _single(point: Point) -> Recommendation[float]:
    """With the one objective's number in place of each dict."""
    (name,), (low, high) = point.predicted, point.interval
    numbers = {
        field: each[name] if (each := getattr(point, field)) else None
        for field in ("predicted", "observed", "gain")
    }
    others = {
        field: each and _single(each)
        for field in ("best_measured", "baseline")
        for each in [getattr(point, field)]
    }
    return Recommendation(**vars(point) | numbers | others | {"interval": (low[name], high[name])})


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
    if not _measurements_compete(problem) or is_model_free(engine):
        return []
    leading = [each for each in best_observed(problem, _distinct_results(engine)) if not each.censored]
    standards = utilities(problem, [_observed(each) for each in given])
    scores = utilities(problem, [each.values for each in leading])
    return list(compress(leading, ((score > standards).any(axis=1).all() for score in scores)))


def _ranked(engine: EngineClient, candidates: list[Point]) -> list[Point]:
    """By prediction. Until noise has shown itself, the best measurement leads if it is nearly as good."""
    problem, ranked = engine.job.problem, _by_merit(engine, candidates)
    (name, objective), *others = problem.objectives.items()
    untested = noise_of(problem, engine.job.trials, [name]) is Noise.UNTESTED
    bounded = any(name in engine.job.trials[each.id or 0].censored for each in ranked[:1])
    if others or bounded or not (untested and _measurements_compete(problem)):
        return ranked
    values = np.array([(_observed(each)[name], each.predicted[name]) for each in ranked])
    observed, predicted = objective.utility(values).T
    if not overrules(predicted, observed):
        ranked.insert(0, ranked.pop(int(observed.argmax())))
    return ranked


def _by_merit(engine: EngineClient, points: list[Point]) -> list[Point]:
    """Best first, by the prediction or, with weights, by its desirability."""
    problem = engine.job.problem
    scores = utilities(problem, [point.predicted for point in points])
    if problem.is_weighted:
        points, scores = _with_desirability(engine, points), _desirability(engine).merit(scores)[:, None]
    return [points[row] for row in np.argsort(-scores[:, 0], kind="stable")]


def _with_desirability(engine: EngineClient, points: list[Point]) -> list[Point]:
    found = _desirability(engine)(utilities(engine.job.problem, [point.predicted for point in points]))
    return [
        replace(point, desirability=min(each, 1.0))
        for point, each in zip(points, found.tolist(), strict=True)
    ]


def _desirability(engine: EngineClient) -> Desirability:
    return Desirability.of(engine.job.problem, engine.job.trials)


def _judged(engine: EngineClient, completed: list[Trial]) -> list[Point]:
    """The trials that have been compared, each with its learned utility."""
    problem = engine.job.problem
    if not (trials := [trial for trial in completed if trial.admissible and problem.at_target(trial.params)]):
        raise _NothingYet("no trial that has been compared lies within the bounds and constraints")
    found = engine.estimate([trial.params for trial in trials], problem.measured)
    return [
        replace(_recommendation(problem, trial.params, (centre, low, high), 1, None), id=trial.id)
        for trial, centre, low, high in zip(trials, found.centre, found.low, found.high, strict=True)
    ]


def _evaluated(engine: EngineClient, context: Params) -> list[Point]:
    """One recommendation per distinct feasible setting, in this `context`."""
    problem, completed = engine.job.problem, _completed(engine)
    if problem.compared:
        return _judged(engine, completed)
    if not (trials := _distinct_results(engine)):
        if partial := [trial for trial in completed if trial.admissible and problem.at_target(trial.params)]:
            missing = next(name for name in problem.criteria if name not in partial[-1].values)
            raise _NothingYet(f"no result has every outcome yet; trial {partial[-1].id} lacks {missing!r}")
        raise _NothingYet("no result lies within the bounds and constraints, at the target fidelity")
    points, tried = _in_context(problem, trials, context)
    verdicts = iter(meets_requirements(problem, list(filter(None, tried))))
    met, levels = (
        np.array([trial is None or next(verdicts) for trial in tried]),
        _noise_levels(problem, completed),
    )
    if is_model_free(engine):
        centre = low = high = np.array([_as_measured(problem, trial) for trial in trials])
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
        raise _NothingYet(f"no result is known to be feasible yet: {constraints}")
    rows = compress(zip(points, tried, feasibility, centre, low, high, strict=True), keep)
    return [_recommendation(problem, params, band, chance, trial) for params, trial, chance, *band in rows]


def _in_context(
    problem: Problem, trials: list[Trial], context: Params
) -> tuple[list[Params], list[Trial | None]]:
    """The distinct settings of `trials` in this `context`, each with any trial that had them there."""
    found: dict[frozenset[object], tuple[Params, Trial | None]] = {}
    for trial in trials:
        if (params := trial.params | context) == trial.params:
            found[settings(params)] = params, trial
        elif problem.space.admits([params])[0]:
            found.setdefault(settings(params), (params, None))
    if not found:
        raise _NothingYet("no settings that have been tried meet the constraints in this context")
    return [params for params, _ in found.values()], [trial for _, trial in found.values()]


def _as_measured(problem: Problem, trial: Trial) -> Array:
    """The objectives, within their outcomes' bounds."""
    return np.array(
        [np.clip(trial.values[name], *problem.all_outcomes[name].limits) for name in problem.objectives]
    )


def _model_optimum(engine: EngineClient, context: Params) -> Point:
    problem, completed = engine.job.problem, _completed(engine)
    if unmeasured := [name for name in problem.criteria if _is_unmeasured(problem, name, completed)]:
        raise BostratError(f"no result has {unmeasured[0]!r} yet")
    params = engine.optimum(_sure(problem), context)
    same = [trial for trial in completed if trial.params == params and is_whole(problem, trial)]
    if (point := _predicted(engine, params, averaged(problem, same) if same else None)).feasibility < 0.5:
        constraints = " and ".join(problem.outcome_constraints)
        raise BostratError(f"the model knows of no feasible point yet: {constraints}")
    return point


def _predicted(engine: EngineClient, params: Params, trial: Trial | None) -> Point:
    problem = engine.job.problem
    if trial and is_model_free(engine):
        met = meets_requirements(problem, [trial])[0]
        return _recommendation(problem, params, [_as_measured(problem, trial)] * 3, met, trial)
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
    declared = {name: problem.noise_level(name) for name in problem.measured}
    return {
        trial.values.get(name + NOISE_SUFFIX, level)
        for trial in trials
        for name, level in declared.items()
        if name in trial.values
    }
