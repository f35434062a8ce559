"""What the fit of any model gives."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from botorch.exceptions.errors import CandidateGenerationError, ModelFittingError, OptimizationGradientError
from botorch.models.model import Model as BoTorchModel
from linear_operator.utils.errors import NanError, NotPSDError
from torch import Tensor

from bostrat.engine.models.dense.kernel import Hyperparameters
from bostrat.engine.models.dense.missing import fit_with_missing
from bostrat.engine.models.posterior import GaussianModel
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.step import Step
from bostrat.engine.training import TrainingData
from bostrat.strategy.model import Model

NUMERICAL_ERRORS = (
    torch.linalg.LinAlgError,  # type: ignore[attr-defined]
    np.linalg.LinAlgError,
    NanError,
    NotPSDError,
    ModelFittingError,
    OptimizationGradientError,
    CandidateGenerationError,
    FloatingPointError,
    OverflowError,
)
"""What a fit or a search raises on awkward data. Anything else is a fault that no fallback may hide."""


@dataclass(frozen=True)
class FittedModel:
    """One model of all the outcomes.

    Attributes:
        model: A BoTorch model with an independent output for each.
        transforms: From each outcome to the model's output.
        kernel: The model's lengthscales, as a stationary kernel. They shape trust regions and the search.
        values: Its estimate of each result, which is the measurement itself where that is exact.
        correlated: The same outputs with their correlations, where the model has any.
    """

    model: GaussianModel
    transforms: list[OutcomeTransform]
    kernel: Hyperparameters
    values: Tensor
    correlated: BoTorchModel | None = None


type Fit[Part] = Callable[[Part, TrainingData, Step], FittedModel]


def fit_default(part: Model, data: TrainingData, step: Step) -> FittedModel:
    """The default GP, with the options of `part`."""
    gp, transforms = fit_with_missing(part, data, step)
    return FittedModel(gp, transforms, gp.hyper, estimates(part, gp.Y, gp.Y_noise, gp.fitted))


def estimates(part: Model, Y: Tensor, noise: Tensor, means: Tensor) -> Tensor:
    """`means`, but the measurement where that is exact, so that a result on a limit stays feasible."""
    return means if part.doubts_results else torch.where(noise < 100 * part.noise_floor, Y, means)


def or_default[Part: Model](fit: Fit[Part]) -> Fit[Part]:
    """Let the default GP stand in, with a note, where `fit` has too few results or fails numerically."""

    @functools.wraps(fit)
    def guarded(part: Part, data: TrainingData, step: Step) -> FittedModel:
        if any(each.present.sum() < min(2, len(data.X)) for each in data.outcomes):
            cause = f"an outcome has too few results for the {part.label} model"
        else:
            try:
                return fit(part, data, step)
            except NUMERICAL_ERRORS as error:
                cause = f"the {part.label} model failed ({type(error).__name__}: {error})"
        step.note_fallback(f"{cause}, so the default GP stood in")
        return fit_default(part, data, step)

    return guarded
