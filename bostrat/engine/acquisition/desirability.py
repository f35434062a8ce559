"""Expected improvement of the desirability of several weighted objectives."""

import torch
from botorch.acquisition import GenericMCObjective
from botorch.acquisition.logei import qLogExpectedImprovement
from torch import Tensor

from bostrat.engine.acquisition.base import sampled
from bostrat.engine.optim.gradient import Function
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.desirability import Desirability


def merit_of(surrogate: Surrogate, step: Step) -> Function:
    """From the model's `… × outputs` values to their desirability."""
    on_tensors = Desirability(
        *map(step.tensor, vars(Desirability.of(step.problem, step.data.trials)).values())
    )
    return lambda outputs: on_tensors.merit(surrogate.utilities_in_units(step, outputs))


def improvement(samples: int, surrogate: Surrogate, step: Step) -> Score:
    merit = merit_of(surrogate, step)

    def objective(outputs: Tensor, X: Tensor | None = None) -> Tensor:
        return merit(outputs)

    with torch.no_grad():
        best = merit(surrogate.values[surrogate.feasible_rows]).max()
    function = qLogExpectedImprovement(
        best_f=best, objective=GenericMCObjective(objective), **sampled(surrogate, samples)
    )
    return Score(function, constrained=True)
