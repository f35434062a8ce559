"""A GP with the user's kernel, prior and way of fitting."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms.input import ChainedInputTransform, InputTransform, Warp
from botorch.optim.fit import fit_gpytorch_mll_scipy
from botorch.posteriors.fully_bayesian import MCMC_DIM, GaussianMixturePosterior
from botorch.utils.constraints import LogTransformedInterval
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.means import ConstantMean
from gpytorch.mlls import ExactMarginalLogLikelihood, LeaveOneOutPseudoLikelihood
from gpytorch.priors import LogNormalPrior, NormalPrior
from torch import Tensor

from bostrat.engine.internals import mark_ensemble
from bostrat.engine.models.hmc import sample_hyperparameters
from bostrat.engine.models.kernels import Builder
from bostrat.engine.models.per_outcome import Dataset
from bostrat.engine.regions.embedding import EmbeddedDomain
from bostrat.engine.step import Step
from bostrat.engine.training import thin
from bostrat.strategy.kernel_grammar import parse_kernel
from bostrat.strategy.model import KernelGP
from bostrat.strategy.state import State

_LEAST_NOISE = 1e-6
_TOLERANCE = 1e-5
_BASES, _DEPTH = ("rbf", "matern32", "periodic", "linear"), 3
_SEARCH_GROWTH = 1.25
"""The kernel is searched for again once the data has grown by this factor."""


@dataclass(frozen=True)
class _Found:
    kernel: str
    rows: int


_KERNELS = State("kernels", dict[str, _Found], {})


def fit(part: KernelGP, data: Dataset, step: Step) -> Model:
    rows = thin(len(data.X), part.fit_rows)
    few = data._replace(X=data.X[rows], Y=data.Y[rows], Yvar=None if data.Yvar is None else data.Yvar[rows])
    kernel = _searched(part, step, few, len(data.X)) if part.kernel == "search" else part.kernel
    batch, model = torch.Size([part.chains] if part.fit == "mcmc" else []), _fitted(part, step, few, kernel)
    if batch:
        model = _copied(model, build(part, step, few, kernel, batch))
        sample_hyperparameters(model, part.chain_steps)
    return model if len(rows) == len(data.X) else _copied(model, build(part, step, data, kernel, batch))


def _copied(source: SingleTaskGP, model: SingleTaskGP) -> SingleTaskGP:
    """`model`, with the hyperparameters of `source` in each of its members."""
    for parameter, value in zip(model.parameters(), source.parameters(), strict=True):
        parameter.data.copy_(value)
    return model


def build(part: KernelGP, step: Step, data: Dataset, kernel: str, batch: torch.Size) -> SingleTaskGP:
    """Unfitted. With a batch shape, it is an ensemble of that many."""
    transforms: dict[str, InputTransform] = {}
    width, ordered = step.space.width, np.flatnonzero(step.space.ordered).tolist()
    if isinstance(step.domain, EmbeddedDomain):
        transforms["embedding"], width = _Projection(step.domain), step.domain.dimensions
        ordered = list(range(width))
    builder = Builder(part, step, width, batch)
    if part.input_warp and ordered:  # Kumaraswamy's distribution functions, as in Snoek et al. (2014)
        shapes = {f"concentration{i}_prior": builder.prior(LogNormalPrior(0.0, 0.75**0.5)) for i in (0, 1)}
        cube = torch.tensor([[0.0], [1.0]]).expand(2, width)
        transforms["warp"] = Warp(width, ordered, batch_shape=batch, bounds=cube, **shapes)  # type: ignore[arg-type]
    floor, initial = max(part.noise_floor, _LEAST_NOISE), max(0.01, 2 * part.noise_floor)
    bounds = LogTransformedInterval(floor, 10.0, initial_value=initial)
    noise = GaussianLikelihood(builder.prior(LogNormalPrior(-4.0, 1.0)), bounds, batch)
    model = (_Ensemble if batch else SingleTaskGP)(
        data.X.expand(*batch, -1, -1),
        data.Y.expand(*batch, -1, -1),
        None if data.Yvar is None else data.Yvar.expand(*batch, -1, -1),
        likelihood=noise if data.Yvar is None else None,
        covar_module=builder.kernel(parse_kernel(kernel)),
        mean_module=ConstantMean(builder.prior(NormalPrior(0.0, 2.0)), batch_shape=batch),
        outcome_transform=None,
        input_transform=ChainedInputTransform(**transforms).to(data.X) if transforms else None,
    )
    mark_ensemble(model, bool(batch))
    return model


def _fitted(part: KernelGP, step: Step, data: Dataset, kernel: str) -> SingleTaskGP:
    """The best of a fit from the usual start and of those from random ones."""
    score = LeaveOneOutPseudoLikelihood if part.fit == "loo" else ExactMarginalLogLikelihood
    options, fits = {"maxiter": part.fit_iterations, "ftol": _TOLERANCE}, []
    for attempt in range(1 + part.fit_restarts):
        model = build(part, step, data, kernel, torch.Size())
        if attempt:
            for parameter in model.covar_module.parameters():
                parameter.data += torch.randn_like(parameter) / 2
        result = fit_gpytorch_mll_scipy(score(model.likelihood, model), options=options)
        fits.append((np.nan_to_num(result.fval, nan=np.inf), model))
    return min(fits, key=lambda fit: fit[0])[1]


def _searched(part: KernelGP, step: Step, data: Dataset, rows: int) -> str:
    """Duvenaud et al. (2013): add or multiply by a base kernel for as long as the BIC improves.

    Departures: a base kernel spans all the inputs, and none is ever swapped out.
    """
    known, key = step.state[_KERNELS], data.key
    if key in known and rows < known[key].rows * _SEARCH_GROWTH:
        return known[key].kernel
    least, best, options = math.inf, _BASES[0], list(_BASES)
    for _ in range(_DEPTH):
        criterion, kernel = min((bic(_fitted(part, step, data, each)), each) for each in options)
        if criterion >= least:
            break
        least, best = criterion, kernel
        options = [f"{best} + {base}" for base in _BASES] + [f"({best}) * {base}" for base in _BASES]
    step.state[_KERNELS] = {**known, key: _Found(best, rows)}
    return best


@torch.no_grad()
def bic(model: SingleTaskGP) -> float:
    evidence = model.likelihood(model(*model.train_inputs)).log_prob(model.train_targets)
    size = sum(parameter.numel() for parameter in model.parameters())
    return float(size * math.log(len(model.train_targets)) - 2 * evidence)


class _Ensemble(SingleTaskGP):
    """A batch of models that acquisitions average over."""

    def posterior(self, X: Tensor, *arguments: Any, **options: Any) -> GaussianMixturePosterior:
        posterior: Any = super().posterior(X.unsqueeze(MCMC_DIM), *arguments, **options)
        return GaussianMixturePosterior(posterior.distribution)


class _Projection(InputTransform):
    """Onto an embedding's coordinates, moved to about the unit cube."""

    transform_on_train = transform_on_eval = transform_on_fantasize = True

    def __init__(self, domain: EmbeddedDomain) -> None:
        super().__init__()
        self._domain = domain

    def transform(self, X: Tensor) -> Tensor:
        return (self._domain.project(X) + 1) / 2
