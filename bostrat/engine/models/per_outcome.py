"""Any BoTorch model of one outcome, as a model of them all."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.models.dense.missing import UNSEEN, fit_with_missing
from bostrat.engine.models.fitted import NUMERICAL_ERRORS, FittedModel, estimates, fit_default
from bostrat.engine.models.posterior import Stacked
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData, TrainingData
from bostrat.strategy.model import Model, PerOutcomeModel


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


def fit(part: PerOutcomeModel, data: TrainingData, step: Step) -> FittedModel:
    if lacks_results(part, data, step):
        return fit_default(part, data, step)
    gp, transforms = fit_with_missing(part, data, step)
    datasets = [
        Dataset(
            gp.X[rows],
            gp.Y[rows][:, [at]],
            gp.Y_noise[rows][:, [at]] if _has_noise_per_row(part, each) else None,
            f"{data.key} {at}",
        )
        for at, (each, rows) in enumerate(zip(data.outcomes, gp.Y_noise.T < UNSEEN, strict=True))
    ]
    try:
        models = [part.train_outcome(each, step).requires_grad_(False).eval() for each in datasets]
    except NUMERICAL_ERRORS as error:
        note_failure(part, step, error)
        return FittedModel(gp, transforms, gp.hyper, estimates(part, gp.Y, gp.Y_noise, gp.fitted))
    model = Stacked(models, gp.noise)
    with torch.no_grad():
        values = estimates(part, gp.Y, gp.Y_noise, model.marginals(gp.X)[0])
    return FittedModel(model, transforms, gp.hyper, values, models[0] if len(models) == 1 else None)


def lacks_results(part: Model, data: TrainingData, step: Step) -> bool:
    if lacking := any(each.present.sum() < min(2, len(data.X)) for each in data.outcomes):
        step.note_fallback(
            f"an outcome has too few results for the {part.label} model, so the default GP stood in"
        )
    return lacking


def note_failure(part: Model, step: Step, error: Exception) -> None:
    step.note_fallback(
        f"the {part.label} model failed ({type(error).__name__}: {error}), so the default GP stood in"
    )


def _has_noise_per_row(part: PerOutcomeModel, outcome: OutcomeData) -> bool:
    """Projections need it to weigh less than measurements, but a plug-in may have no argument for it."""
    known = np.isfinite(outcome.std[outcome.present]).all()
    return bool(known or ((outcome.present != outcome.measured).any() and not part.import_path))
