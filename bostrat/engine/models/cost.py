"""What a trial is expected to cost."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from bostrat.engine.models.censoring import uncensored
from bostrat.engine.models.dense.fit import fit_dense
from bostrat.engine.optim.gradient import Function
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData, TrainingData, thin
from bostrat.problem.trials import budgeted, costs

_OVERHEAD = 0.01
"""Every evaluation is charged at least this share of the dearest, or a free one would always win."""


def log_cost_of(step: Step) -> Function:
    """The log cost of `N × d` points: by a GP of reported costs, by the formula, or else by fidelity."""
    return step.cached("cost", lambda: _fit_log_cost(step))


def share_left(step: Step) -> float:
    """How much is left of whichever budget is running out first; 1 if there is none."""
    problem, asked = step.problem, budgeted(step.data.history)
    by_count = (len(asked) + len(step.candidates.points)) / problem.budget if problem.budget else 0
    by_cost = sum(costs(problem, asked)) / problem.cost_budget if problem.cost_budget else 0
    return max(1 - max(by_count, by_cost), 0)


def _fit_log_cost(step: Step) -> Function:
    problem = step.problem
    name = problem.measured_cost
    known = (each for each in step.data.trials if each.status == "completed" or each.censored)
    if name and (completed := [each for each in known if name in each.values]):
        trials = [completed[-1 - row] for row in thin(len(completed), step.strategy.model.fit_rows)]
        paid = np.array([trial.values[name] for trial in trials])
        logs = np.log(paid.clip(min=_OVERHEAD**2 * paid.max() or 1.0))
        X, timed_out = (
            step.data.inputs(trials),
            np.array([trial.censored.get(name) == ">" for trial in trials]),
        )
        outcome = uncensored(step, X, replace(OutcomeData.inferred(logs), sides=1 * timed_out), "cost")
        data = TrainingData("cost", X, [outcome])
        gp, (transform,) = fit_dense(step.strategy.model, data, step)

        def log_mean(X: Tensor) -> Tensor:
            """Of a log-normal."""
            mean, std = (each[:, 0] * (transform.scale * transform.unit) for each in gp.marginals(X))
            return mean + transform.shift * transform.unit + std.square() / 2

        return log_mean
    if name or (formula := problem.cost_formula) is None:
        columns, target = step.tensor(step.domain.fidelity), step.tensor(step.domain.target)
        return lambda X: (1 - columns * (X - target).abs() * (1 - 10 * _OVERHEAD)).log().sum(-1)
    dearest = float(np.nanmax(step.space.linearise(formula, step.data.inputs(step.data.trials[-100:]))[0]))
    overhead = _OVERHEAD * dearest if 0 < dearest < np.inf else 1.0

    def log_cost(X: Tensor) -> Tensor:
        value, gradient = step.space.linearise(formula, X.numpy(force=True))
        cost = step.tensor(value) + (step.tensor(gradient) * (X - X.detach())).sum(-1)
        return cost.clamp_min(overhead).log()

    return log_cost
