"""What the multi-fidelity methods know before any result is in: the target, and what is cheap."""

import math

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.step import Step
from bostrat.problem.expression import Array


def to_target(step: Step, X: Tensor) -> Tensor:
    """`X` with each fidelity at its target."""
    return torch.where(step.tensor(step.domain.fidelity) > 0, step.tensor(step.domain.target), X)


def cheapest(step: Step) -> Array:
    """A row with each fidelity at its cheap end: by the cost's formula, or else the lower one."""
    row = np.full(step.space.width, 0.5)
    for column in np.flatnonzero(step.domain.fidelity):
        ends = np.array([row, row])
        ends[:, column] = 0, 1
        low, high = _known_cost(step, ends)
        row[column] = step.domain.target[column] == 0 if low == high or np.isnan(low - high) else high < low
    return row


def affordable(step: Step, x: Array) -> float:
    """How many trials at the fidelity of `x` the budgets allow, as far as is known in advance."""
    (cost,) = _known_cost(step, np.where(step.domain.fidelity, x, 0.5)[None])
    by_cost = step.problem.cost_budget / cost if step.problem.cost_budget and cost > 0 else math.inf
    return float(min(step.problem.budget or math.inf, by_cost))


def _known_cost(step: Step, X: Array) -> Array:
    if (formula := step.problem.cost_formula) is None or step.problem.measured_cost:
        return np.full(len(X), np.nan)
    return np.broadcast_to(formula(step.space.columns(X, formula.names)), len(X))
