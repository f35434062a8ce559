"""The allowed point that the model likes best, whether or not it has been tried."""

import math

import numpy as np
from torch import Tensor

from bostrat.engine.acquisition.desirability import merit_of
from bostrat.engine.analysis.outputs import Outputs
from bostrat.engine.analysis.predict import log_feasibility
from bostrat.engine.analysis.preferences import learned
from bostrat.engine.generators import eubo
from bostrat.engine.isolation import isolated
from bostrat.engine.job import Job
from bostrat.engine.models.failure import FailureClassifier
from bostrat.engine.models.safe_set import SafeSet
from bostrat.engine.optim.gradient import Function
from bostrat.engine.optim.score import Score, maximize
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.errors import BostratError
from bostrat.problem import Params
from bostrat.problem.expression import Array

_START_POINTS = 5


def optimum(outputs: Outputs, confidence: float, context: Params) -> Params:
    """The allowed point with the best posterior mean among those likely enough to be feasible."""
    with isolated(job := outputs.step.job.holding(context)):
        step, problem = Step(job), job.problem  # with its own generator, so that no earlier answer matters
        step.candidates.avoid(step.data.with_status("failed") + step.data.with_status("stopped"))
        if problem.safety:
            return _surest(step)
        is_plain = not (problem.formulas or problem.tolerances or problem.is_weighted)
        value, log_chance = _by_ensemble(outputs) if is_plain else _by_surrogate(step)
        failures, fit = FailureClassifier.fit(step), outputs.objectives[0].fit

        def penalised_mean(X: Tensor) -> Tensor:
            usable = log_chance(X[:, 0]) + (failures.log_probability(X[:, 0]) if failures else 0)
            return value(X[:, 0]) - 100 * (math.log(confidence) - usable).clamp_min(0)

        score, tried = Score(penalised_mean), _in_context(step, fit.data.X)
        start_points = tried[np.argsort(-score(step, tried), kind="stable")[:_START_POINTS]]
        (found,) = maximize(step, score, step.search_bounds(), start_points, fit.lengthscale)
        return _best_of(step, score, found)


def _by_ensemble(outputs: Outputs) -> tuple[Function, Function]:
    """The worth of `N × d` points, and the log chance that they are feasible."""
    (output,) = outputs.objectives
    leading, target = output.posterior.components[0], outputs.step.problem.objectives[output.name].target

    def value(X: Tensor) -> Tensor:
        mean = output.posterior.marginals(leading, X)[0].mean(-1)
        return mean if target is None else -(mean - float(leading.transform(target))).abs()

    return value, lambda X: log_feasibility(outputs, X)


def _by_surrogate(step: Step) -> tuple[Function, Function]:
    """The same by the search's model, which has gradients through formulas, tolerances and weights."""
    surrogate = Surrogate.fit(step, step.data.results)
    merit = merit_of(surrogate, step) if step.problem.is_weighted else None

    def value(X: Tensor) -> Tensor:
        means = surrogate.model.marginals(X)[0]
        return merit(means) if merit else surrogate.goal.utility(means)[..., 0]

    return value, surrogate.log_feasibility


def _in_context(step: Step, X: Array) -> Array:
    return step.space.snap(X) if step.problem.contexts else X


def _surest(step: Step) -> Params:
    """The safe point with the best pessimistic bound."""
    known = SafeSet(step)
    safe, _ = known.survey()
    if not len(safe := safe[step.candidates.is_new(safe)]):
        raise BostratError("no point is known to be safe")
    return step.space.decode(safe[[known.bound(safe, -1).argmax()]])[0] | step.problem.fidelities


def most_liked(job: Job) -> Params:
    """The allowed point with the highest learned utility."""
    with learned(job) as preferences:
        preferences.step.candidates.avoid(preferences.step.data.with_status("failed"))
        score = Score(lambda X: preferences.mean(X[:, 0]))
        found = eubo.search(preferences, score, eubo.favourites(preferences))
        return _best_of(preferences.step, score, found)


def _best_of(step: Step, score: Score, found: Array | None) -> Params:
    """What the search found, unless a completed trial scores higher."""
    known = step.data.inputs(trial for trial in step.data.with_status("completed") if trial.admissible)
    known = _in_context(step, known)
    known = known[step.space.feasible(known) | (not step.problem.contexts)]
    X = np.vstack([known[step.domain.at_target(known)], *([] if found is None else [found])])
    if not len(X):
        raise BostratError("no point was found that meets the constraints")
    return step.space.decode(X[[score(step, X).argmax()]])[0] | step.problem.fidelities
