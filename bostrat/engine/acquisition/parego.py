"""Random Chebyshev scalarisations of several objectives."""

import numpy as np
import torch
from botorch.acquisition.multi_objective.objective import GenericMCMultiOutputObjective
from botorch.acquisition.multi_objective.parego import qLogNParEGO
from torch import Tensor

from bostrat.engine.acquisition.base import log_improvement, sampled, screened
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy.acquisition import ParEGO


def parego(part: ParEGO, surrogate: Surrogate, step: Step) -> Score:
    weights = step.tensor(step.rng.dirichlet(np.ones(surrogate.goal.num_objectives)))
    rows = surrogate.feasible_rows
    scores = surrogate.utilities[rows]
    ideal = scores.amax(0)
    slopes = weights / (ideal - scores.amin(0)).clamp_min(1e-12)
    shortfall = (slopes * (ideal - scores)).amax(-1)
    # The baseline sets the normalisation as well as the incumbent, so the extremes stay in.
    kept = torch.cat([shortfall.argsort()[: part.baseline], scores.argmax(0)]).unique()
    function = qLogNParEGO(
        X_baseline=surrogate.X[rows[kept]],
        scalarization_weights=weights,
        objective=GenericMCMultiOutputObjective(surrogate.goal.utility),
        **sampled(surrogate, part.samples),
    )

    def worst_improvement(X: Tensor) -> Tensor:
        mean, std = surrogate.objectives.marginals(X[:, 0])
        gain, spread = shortfall.min() - slopes * (ideal - surrogate.goal.utility(mean)), slopes * std
        return (log_improvement(gain / spread) + spread.log()).amin(-1)

    return screened(function, surrogate, worst_improvement)
