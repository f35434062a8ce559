"""What the models that are worked out from a fitted one share."""

from copy import copy
from functools import cache
from typing import Self

import numpy as np
import torch
from botorch.utils.transforms import is_ensemble
from scipy import stats
from torch import Tensor

from bostrat.engine.models.mixture import MomentMatched
from bostrat.engine.models.posterior import GaussianModel
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.step import Step
from bostrat.problem.expression import Array

JITTER = 1e-10


@cache
def normal_nodes(dimensions: int) -> Array:
    """A few fixed points with the mean and covariance of the standard normal, in mirrored pairs."""
    count = max(16, 2 ** int(np.ceil(np.log2(4 * dimensions))))
    sobol = stats.qmc.Sobol(dimensions, rng=np.random.default_rng(0)).random(count)
    half = stats.norm.ppf((stats.rankdata(sobol, axis=0) - 0.5) / count)
    if dimensions > 1:
        half = np.vstack([half, -half])
    left, _, right = np.linalg.svd(half, full_matrices=False)
    return np.asarray(left @ right * np.sqrt(len(half)))


def untransformed(transform: OutcomeTransform, outputs: Tensor) -> Tensor:
    """`transform.inverse`, with its gradient."""
    values = transform.inverse(outputs.numpy(force=True))
    found = torch.from_numpy(values).to(outputs)
    if not outputs.requires_grad:
        return found
    return found + (outputs - outputs.detach()) / torch.from_numpy(transform.slope(values)).to(outputs)


class View(GaussianModel):
    """What is measured is `inner`'s outputs, so a pending point takes `inner`'s own prediction."""

    def __init__(self, inner: GaussianModel, noise: Tensor, step: Step) -> None:
        super().__init__(noise)
        self._inner, self.step = (MomentMatched([inner]) if is_ensemble(inner) else inner,), step

    @property
    def inner(self) -> GaussianModel:
        return self._inner[0]  # in a tuple, so that a copy does not share it as a submodule

    def extended(self, X: Tensor, Y: Tensor, noise: Tensor) -> Self:
        other, predicted = copy(self), self.inner.marginals(X)[0]
        other._inner = (
            self.inner.condition_on_observations(X, predicted, noise.amin().expand_as(predicted)),
        )
        return other
