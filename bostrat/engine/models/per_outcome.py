"""Any BoTorch model of one outcome, as a model of them all."""

import functools
from typing import Any, NamedTuple

import numpy as np
import torch
from botorch.models.model import Model as BoTorchModel
from torch import Tensor

from bostrat.engine.models.dense.kernel import Hyperparameters
from bostrat.engine.models.dense.prior import Prior
from bostrat.engine.models.fitted import FittedModel, estimates, or_default
from bostrat.engine.models.posterior import Stacked
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData, TrainingData
from bostrat.problem.expression import Array
from bostrat.strategy.model import PerOutcomeModel

_PROBES = 20


class Dataset(NamedTuple):
    """One outcome's results, best first.

    Attributes:
        X: `n × d` inputs in the unit cube, with categories one-hot.
        Y: `n × 1` standardised values. An objective is better when larger.
        Yvar: Their noise variances, unless those are to be inferred.
        key: Tells this fit from the ask's others, for a model that keeps a state.
    """

    X: Tensor
    Y: Tensor
    Yvar: Tensor | None
    key: str


@or_default
def fit(part: PerOutcomeModel, data: TrainingData, step: Step) -> FittedModel:
    transforms = [_most_normal(part, each[each.present], data.X[each.present]) for each in data.outcomes]
    pairs = list(zip(data.outcomes, transforms, strict=True))
    Y = step.tensor(np.column_stack([transform(each.values) for each, transform in pairs]))
    known = step.tensor(np.column_stack([each.variance(transform) for each, transform in pairs]))
    X, models, noise = step.tensor(data.X), [], []
    for at, outcome in enumerate(data.outcomes):
        rows = outcome.present
        dataset = Dataset(
            X[rows], Y[rows][:, [at]], known[rows][:, [at]] + part.noise_floor, f"{data.key} {at}"
        )
        model, variance = _trained(part, dataset, outcome.measured[rows], step)
        models.append(model)
        noise.append(variance)
    stacked = Stacked(models, torch.stack(noise))
    with torch.no_grad():
        variances = known.where(~known.isnan(), stacked.noise).where(~Y.isnan(), torch.inf)
        values = estimates(part, Y, variances, stacked.marginals(X)[0])
    ones = torch.ones_like(stacked.noise)
    lengthscale = torch.stack([_lengthscale(part, each, step) for each in models])
    kernel = Hyperparameters(lengthscale, ones, detail=0 * ones, trend=ones, mean=0 * ones)
    return FittedModel(stacked, transforms, kernel, values, models[0] if len(models) == 1 else None)


def _most_normal(part: PerOutcomeModel, outcome: OutcomeData, X: Array) -> OutcomeTransform:
    """By the criterion of Box and Cox (1964). All are standardised, so the Jacobian decides."""
    return max(outcome.transforms(X, part.warp), key=lambda each: np.log(each.slope(outcome.values)).sum())


def _trained(
    part: PerOutcomeModel, data: Dataset, measured: Array, step: Step
) -> tuple[BoTorchModel, Tensor]:
    """The model, and the noise variance of a new measurement. `data.Yvar` is NaN where it is unknown."""
    assert data.Yvar is not None
    if not (inferred := data.Yvar.isnan()).any():
        noise = data.Yvar[measured if measured.any() else slice(None)].median()
        return part.train_outcome(data, step).requires_grad_(False).eval(), noise
    model = part.train_outcome(data._replace(Yvar=None), step).requires_grad_(False).eval()
    posterior: Any = functools.partial(model.posterior, data.X[:_PROBES])
    noisy, clean = posterior(observation_noise=True), posterior()
    noise = (noisy.variance - clean.variance).detach().median().clamp_min(part.noise_floor)
    if measured.all() or part.import_path:  # a plug-in may have no argument for the noise
        return model, noise
    # Projections must weigh less than measurements.
    return _trained(part, data._replace(Yvar=data.Yvar.where(~inferred, noise)), measured, step)


def _lengthscale(part: PerOutcomeModel, model: BoTorchModel, step: Step) -> Tensor:
    """For each column, the shortest that any of the model's kernels has, or else the default prior's."""
    width = step.space.width
    shortest = step.tensor(np.full(width, np.inf))
    for kernel in model.modules():
        if isinstance(own := getattr(kernel, "lengthscale", None), Tensor) and not step.strategy.embedding:
            columns = slice(None) if (active := getattr(kernel, "active_dims", None)) is None else active
            if own.shape[-1] in (1, len(shortest[columns])):
                typical = own.detach().reshape(-1, own.shape[-1]).median(0).values
                shortest[columns] = shortest[columns].minimum(typical)
    usual = step.tensor(Prior.of(part, step.space, step.data.X).centre[:width]).exp()
    return shortest.where(shortest.isfinite(), usual)
