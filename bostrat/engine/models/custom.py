"""A GP with the user's kernel, prior and way of fitting."""

import math
from typing import Any

import numpy as np
import torch
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms.input import ChainedInputTransform, InputTransform, Warp
from botorch.optim.fit import fit_gpytorch_mll_scipy
from botorch.posteriors.fully_bayesian import MCMC_DIM, GaussianMixturePosterior
from botorch.utils.constraints import LogTransformedInterval
from gpytorch import priors
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.means import ConstantMean
from gpytorch.mlls import ExactMarginalLogLikelihood, LeaveOneOutPseudoLikelihood
from torch import Tensor

from bostrat.engine.models.fitting import thin
from bostrat.engine.models.kernels import Builder
from bostrat.engine.models.sampling import sample_hyperparameters
from bostrat.engine.models.stock import Output, fit_one, frozen
from bostrat.engine.plan import Plan
from bostrat.engine.search.embedding import Embedded
from bostrat.strategy import parts

_LEAST_NOISE = 1e-6
_TOLERANCE = 1e-5
_BASES, _DEPTH = ("rbf", "matern32", "periodic", "linear"), 3
_SEARCH_GROWTH = 1.25
"""The kernel is searched for again once the data has grown by this factor."""


@fit_one.register
def _custom(part: parts.KernelModel, plan: Plan, data: Output) -> Model:
    rows = thin(len(data.X), part.fit_rows)
    few = data._replace(
        X=data.X[rows], Y=data.Y[rows], noise=None if data.noise is None else data.noise[rows]
    )
    kernel = _searched(part, plan, few, len(data.X)) if part.kernel == "search" else part.kernel
    batch, model = torch.Size([part.chains] if part.fit == "mcmc" else []), _fitted(part, plan, few, kernel)
    if batch:
        model = _copied(model, build(part, plan, few, kernel, batch))
        sample_hyperparameters(model, part.chain_steps)
    return frozen(
        model if len(rows) == len(data.X) else _copied(model, build(part, plan, data, kernel, batch))
    )


def _copied(source: SingleTaskGP, model: SingleTaskGP) -> SingleTaskGP:
    """`model`, with the hyperparameters of `source` in each of its members."""
    for parameter, value in zip(model.parameters(), source.parameters(), strict=True):
        parameter.data.copy_(value)
    return model


def build(part: parts.KernelModel, plan: Plan, data: Output, kernel: str, batch: torch.Size) -> SingleTaskGP:
    """Unfitted. With a batch shape, it is an ensemble of that many."""
    transforms: dict[str, InputTransform] = {}
    width, ordered = plan.space.width, np.flatnonzero(plan.space.ordered).tolist()
    if isinstance(plan.domain, Embedded):
        transforms["embedding"], width = _Projection(plan.domain), plan.domain.dimensions
        ordered = list(range(width))
    builder = Builder(part, plan, width, batch)
    if part.input_warp and ordered:  # Kumaraswamy's distribution functions, as in Snoek et al. (2014)
        shapes = {
            f"concentration{i}_prior": builder.prior(priors.LogNormalPrior(0.0, 0.75**0.5)) for i in (0, 1)
        }
        cube = torch.tensor([[0.0], [1.0]]).expand(2, width)
        transforms["warp"] = Warp(width, ordered, batch_shape=batch, bounds=cube, **shapes)  # type: ignore[arg-type]
    noise = GaussianLikelihood(
        builder.prior(priors.LogNormalPrior(-4.0, 1.0)),
        LogTransformedInterval(
            max(part.noise_floor, _LEAST_NOISE), 10.0, initial_value=max(0.01, 2 * part.noise_floor)
        ),
        batch,
    )
    return (_Ensemble if batch else SingleTaskGP)(
        data.X.expand(*batch, -1, -1),
        data.Y.expand(*batch, -1, -1),
        None if data.noise is None else data.noise.expand(*batch, -1, -1),
        likelihood=noise if data.noise is None else None,
        covar_module=builder.kernel(parts.parse_kernel(kernel)),
        mean_module=ConstantMean(builder.prior(priors.NormalPrior(0.0, 2.0)), batch_shape=batch),
        outcome_transform=None,
        input_transform=ChainedInputTransform(**transforms).to(data.X) if transforms else None,
    )


def _fitted(part: parts.KernelModel, plan: Plan, data: Output, kernel: str) -> SingleTaskGP:
    """The best of a fit from the usual start and of those from random ones."""
    score = LeaveOneOutPseudoLikelihood if part.fit == "loo" else ExactMarginalLogLikelihood
    fits = []
    for attempt in range(1 + part.fit_restarts):
        model = build(part, plan, data, kernel, torch.Size())
        for parameter in model.covar_module.parameters() if attempt else ():
            parameter.data += torch.randn_like(parameter) / 2
        result = fit_gpytorch_mll_scipy(
            score(model.likelihood, model), options={"maxiter": part.fit_iterations, "ftol": _TOLERANCE}
        )
        fits.append((np.nan_to_num(result.fval, nan=np.inf), model))
    return min(fits, key=lambda fit: fit[0])[1]


def _searched(part: parts.KernelModel, plan: Plan, data: Output, rows: int) -> str:
    """Duvenaud et al. (2013): add or multiply by a base kernel for as long as the BIC improves.

    Departures: a base kernel spans all the inputs, and none is ever swapped out.
    """
    known, key = plan.state.get("kernels", {}), f"{data.key} {data.column}"
    if key in known and rows < known[key]["rows"] * _SEARCH_GROWTH:
        return str(known[key]["kernel"])
    least, best, options = math.inf, _BASES[0], list(_BASES)
    for _ in range(_DEPTH):
        criterion, kernel = min((bic(_fitted(part, plan, data, each)), each) for each in options)
        if criterion >= least:
            break
        least, best = criterion, kernel
        options = [f"{best} + {base}" for base in _BASES] + [f"({best}) * {base}" for base in _BASES]
    plan.state["kernels"] = {**known, key: {"kernel": best, "rows": rows}}
    return best


@torch.no_grad()
def bic(model: SingleTaskGP) -> float:
    evidence = model.likelihood(model(*model.train_inputs)).log_prob(model.train_targets)
    size = sum(parameter.numel() for parameter in model.parameters())
    return float(size * math.log(len(model.train_targets)) - 2 * evidence)


class _Ensemble(SingleTaskGP):
    """A batch of models that acquisitions average over."""

    _is_ensemble = True

    def posterior(self, X: Tensor, *arguments: Any, **options: Any) -> GaussianMixturePosterior:
        posterior: Any = super().posterior(X.unsqueeze(MCMC_DIM), *arguments, **options)
        return GaussianMixturePosterior(posterior.distribution)


class _Projection(InputTransform):
    """Onto an embedding's coordinates, moved to about the unit cube."""

    transform_on_train = transform_on_eval = transform_on_fantasize = True

    def __init__(self, domain: Embedded) -> None:
        super().__init__()
        self._domain = domain

    def transform(self, X: Tensor) -> Tensor:
        return (self._domain.project(X) + 1) / 2
