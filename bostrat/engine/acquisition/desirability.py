"""Expected improvement of the desirability of several weighted objectives."""

import torch
from botorch.utils.safe_math import log_fatplus, logmeanexp
from botorch.utils.sampling import draw_sobol_normal_samples
from torch import Tensor

from bostrat.engine.optim.gradient import Function
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.desirability import Desirability
from bostrat.strategy.acquisition import ExpectedDesirability


def merit_of(surrogate: Surrogate, step: Step) -> Function:
    """From the model's `… × outputs` values to their desirability."""
    on_tensors = Desirability(
        *map(step.tensor, vars(Desirability.of(step.problem, step.data.trials)).values())
    )
    return lambda outputs: on_tensors.merit(surrogate.utilities_in_units(step, outputs))


def improvement(part: ExpectedDesirability, surrogate: Surrogate, step: Step) -> Score:
    merit, count = merit_of(surrogate, step), surrogate.goal.num_objectives
    normals = draw_sobol_normal_samples(count, part.samples, device=surrogate.X.device, dtype=torch.float64)
    normals = normals[:, None] * part.spread(step)
    with torch.no_grad():
        best = merit(surrogate.values[surrogate.feasible_rows]).max()

    def score(X: Tensor) -> Tensor:
        mean, std = surrogate.objectives.marginals(X[:, 0])
        return logmeanexp(log_fatplus(merit(mean + std * normals) - best, tau=1e-6), dim=0)

    return Score(score)
