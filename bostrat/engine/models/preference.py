"""A utility learned from comparisons (Chu and Ghahramani 2005), by BoTorch's pairwise GP."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from botorch.models.pairwise_gp import PairwiseGP, PairwiseLaplaceMarginalLogLikelihood
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from botorch.optim.fit import fit_gpytorch_mll_scipy
from botorch.utils.constraints import LogTransformedInterval
from gpytorch.kernels import RBFKernel, ScaleKernel
from gpytorch.means import Mean
from gpytorch.priors import LogNormalPrior
from torch import Tensor

from bostrat.engine.step import Step
from bostrat.problem.front import utilities
from bostrat.problem.trials import is_comparable

_MAX_COMPARISONS = 200
"""The latest so many are modelled."""
_SLOPE = 5.0
"""The prior utility of an objective's whole range, where a gap of 1 wins three times in four."""


@dataclass(frozen=True)
class PreferenceModel:
    """Over the settings if the objective is compared, and otherwise over the measured objectives."""

    gp: PairwiseGP
    step: Step
    low: Tensor
    span: Tensor

    @classmethod
    def fit(cls, step: Step) -> PreferenceModel | None:
        """`None` before the first comparison. One lapses if a correction turns its trial into a failure."""
        standing = {trial.id for trial in step.data.trials if is_comparable(step.problem, trial)}
        made = [each for each in step.data.comparisons if standing.issuperset(each[:2])][-_MAX_COMPARISONS:]
        if not made:
            return None
        pairs = [each[:2] for each in made] + [each[1::-1] for each in made if each.tie]
        ids, rows = np.unique(pairs, return_inverse=True)
        seen = _described(step, sorted(standing))
        low, span = seen.amin(0), seen.amax(0) - seen.amin(0)
        if step.problem.compared:
            low, span = torch.zeros_like(low), torch.ones_like(span)
        span = span.where(span > 0, 1.0)
        kernel = ScaleKernel(
            get_covar_module_with_dim_scaled_prior(len(low)) if step.problem.compared else _gentle(len(low)),
            outputscale_prior=LogNormalPrior(3.0, 1.0),  # people can usually tell two trials apart
            outputscale_constraint=LogTransformedInterval(1e-2, 1e3, initial_value=7.0),
        )
        points = (_described(step, ids.tolist()) - low) / span
        comparisons = torch.as_tensor(rows.reshape(-1, 2), device=low.device)
        gp = PairwiseGP(points, comparisons, covar_module=kernel.to(low))
        if not step.problem.compared:
            gp.mean_module = _Rising()
        mll = PairwiseLaplaceMarginalLogLikelihood(gp.likelihood, gp)
        fit_gpytorch_mll_scipy(mll, options={"maxiter": step.strategy.model.fit_iterations, "ftol": 1e-4})
        return cls(gp.requires_grad_(False).eval(), step, low, span)

    def scaled(self, described: Tensor) -> Tensor:
        """Beyond the worst result the GP would forget what it has learned, and hope again."""
        scaled = (described - self.low) / self.span
        return scaled if self.step.problem.compared else scaled.clamp_min(0)

    def features(self, ids: Sequence[int]) -> Tensor:
        return self.scaled(_described(self.step, ids))

    def mean(self, features: Tensor) -> Tensor:
        """The utility at each of `… × d` rows. BoTorch's posterior would solve a system for every one."""
        gp, rows = self.gp, features.reshape(-1, features.shape[-1])
        mean: Tensor = gp.mean_module(rows) + gp.covar_module(rows, gp.datapoints) @ self._weights
        return mean.view(features.shape[:-1])

    def std(self, features: Tensor) -> Tensor:
        posteriors: Iterator[Any] = map(self.gp.posterior, features.split(500))
        return torch.cat([each.variance[:, 0].sqrt() for each in posteriors])

    @cached_property
    def _weights(self) -> Tensor:
        centred = self.gp.utility - self.gp.mean_module(self.gp.datapoints)
        return torch.cholesky_solve(centred[:, None], self.gp.covar_chol)[:, 0].detach()


class _Rising(Mean):  # type: ignore[misc]
    """Each objective has a direction, so before any comparison more of it is liked more."""

    def forward(self, features: Tensor) -> Tensor:
        return _SLOPE * features.sum(-1)


def _gentle(objectives: int) -> RBFKernel:
    """Liking changes steadily with an objective, so lengthscales are about the range of the results."""
    return RBFKernel(
        ard_num_dims=objectives,
        lengthscale_prior=LogNormalPrior(0.0, 0.5),
        lengthscale_constraint=LogTransformedInterval(0.05, 20.0, initial_value=1.0),
    )


def _described(step: Step, ids: Sequence[int]) -> Tensor:
    trials = [step.data.history[each] for each in ids]
    if step.problem.compared:
        return step.tensor(step.data.inputs(trials))
    return step.tensor(utilities(step.problem, [trial.values for trial in trials]))
