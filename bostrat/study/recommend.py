"""What to take away from a study: the best point, the front and predictions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
lazy import moocore
lazy import pandas as pd

from bostrat.errors import BostratError, remedy
from bostrat.problem import Params, Trial
from bostrat.problem.context import expected_context
from bostrat.problem.desirability import Desirability
from bostrat.problem.front import best_observed, front_rows, reference_point, utilities
from bostrat.problem.parameters import is_number
from bostrat.problem.replicates import Noise, averaged, noise_of, overrules
from bostrat.problem.starts import BASELINE
from bostrat.problem.trials import is_whole
from bostrat.study.client import EngineClient
from bostrat.study.notes import reasons
from bostrat.study.points import (
    SURELY_FEASIBLE,
    NothingYet,
    Point,
    Recommendation,
    completed_trials,
    distinct_results,
    evaluated_points,
    is_model_free,
    measurements_compete,
    model_optimum,
    predicted_point,
)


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
    top = _ranked(engine, evaluated_points(engine, context))[0]
    if engine.job.problem.is_weighted or not (
        notes := tuple(reasons(engine, passed := _passed_over(engine, [top])))
    ):
        return top
    return replace(top, notes=notes, best_measured=predicted_point(engine, passed[0].params, passed[0]))


def _best_anywhere(engine: EngineClient, context: Params) -> Point:
    """A measured peak may stand above all that the model can draw."""
    problem = engine.job.problem
    tried = [] if problem.compared or problem.safety else best_points(engine, 1, context)
    options = [
        model_optimum(engine, context),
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
            params = problem.space.moved(trial.params, context)
            same = [each for each in whole if each.params == params]
            return predicted_point(engine, params, averaged(problem, same) if same else None)
    return None


def best_points(engine: EngineClient, count: int, context: Params | None = None) -> list[Point]:
    """Up to `count` evaluated settings, best first; none while none can be recommended."""
    try:
        return _ranked(engine, evaluated_points(engine, context or _context(engine, {})))[:count]
    except NothingYet:
        return []


def leading_trials(engine: EngineClient, count: int) -> list[int]:
    """A trial with the settings of each of the `best_points`, though its context may be another."""
    context, trials, moved = _context(engine, {}), engine.job.trials, engine.job.problem.space.moved
    return [
        next(each.id for each in reversed(trials) if moved(each.params, context) == point.params)
        if point.id is None
        else point.id
        for point in best_points(engine, count)
    ]


def _context(engine: EngineClient, given: Params) -> Params:
    return expected_context(engine.job.problem, engine.job.trials, given)


def _front(engine: EngineClient, given: Params) -> list[Point]:
    candidates = evaluated_points(engine, _context(engine, given))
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
    completed_trials(engine)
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
    fields: dict[str, Any] = vars(point) | {"interval": (low[name], high[name])}
    fields |= {each: fields[each][name] for each in ("predicted", "observed", "gain") if fields[each]}
    fields |= {each: _single(fields[each]) for each in ("best_measured", "baseline") if fields[each]}
    return Recommendation(**fields)


def _observed(point: Point) -> dict[str, float]:
    assert point.observed is not None
    return point.observed


def _passed_over(engine: EngineClient, given: Sequence[Point]) -> list[Trial]:
    """The settings that measured best, or on the front, and that beat all of those `given` in something."""
    problem = engine.job.problem
    if not measurements_compete(problem) or is_model_free(engine):
        return []
    leading = [each for each in best_observed(problem, distinct_results(engine)) if not each.censored]
    standards = utilities(problem, [_observed(each) for each in given])
    scores = utilities(problem, [each.values for each in leading])
    return list(compress(leading, ((score > standards).any(axis=1).all() for score in scores)))


def _ranked(engine: EngineClient, candidates: list[Point]) -> list[Point]:
    """By prediction. Until noise has shown itself, the best measurement leads if it is nearly as good."""
    problem, ranked = engine.job.problem, _by_merit(engine, candidates)
    (name, objective), *others = problem.objectives.items()
    untested = noise_of(problem, engine.job.trials, [name]) is Noise.UNTESTED
    bounded = any(name in engine.job.trials[each.id or 0].censored for each in ranked[:1])
    if others or bounded or not (untested and measurements_compete(problem)):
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
