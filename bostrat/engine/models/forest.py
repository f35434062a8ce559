"""A random forest as SMAC uses one (Hutter et al. 2011): the trees' disagreement is the uncertainty.

Departures: scikit-learn's trees split midway between results, and no random points are interleaved.
"""

from typing import Any

import numpy as np
import torch
from botorch.models.model import Model
from torch import Tensor
lazy from sklearn.ensemble import RandomForestRegressor

from bostrat.engine.models.per_outcome import Dataset
from bostrat.engine.models.posterior import GaussianModel, LazyPosterior
from bostrat.engine.step import Step
from bostrat.strategy.model import RandomForest

_MIN_VARIANCE = 1e-6
"""Where all the trees agree, this still ranks points by their mean."""


class Forest(GaussianModel):
    """Normal, with the mean and the total variance of the mixture of the trees' leaves."""

    def __init__(self, trees: list[Any], noise: Tensor) -> None:
        super().__init__(noise)
        self.trees = trees

    def latent(self, X: Tensor) -> LazyPosterior:
        rows = np.ascontiguousarray(X.numpy(force=True).reshape(-1, X.shape[-1]), dtype=np.float32)
        leaves = [(tree, tree.apply(rows)) for tree in self.trees]
        means, variances = (
            torch.as_tensor(np.stack(each, axis=-1)).to(X).view(*X.shape[:-1], -1)
            for each in zip(*((tree.value[at, 0, 0], tree.impurity[at]) for tree, at in leaves), strict=True)
        )
        means = means + 0 * X[..., :1]  # a gradient of zero, for the rules that ask for one
        mean, within = means.mean(-1, keepdim=True), variances.mean(-1).clamp_min(0) + _MIN_VARIANCE
        between = (means - mean) / len(self.trees) ** 0.5
        return LazyPosterior(
            mean,
            lambda: (between.square().sum(-1) + within).unsqueeze(-1),
            lambda: (between @ between.mT + torch.diag_embed(within)).unsqueeze(-3),
        )


def fit(part: RandomForest, data: Dataset, step: Step) -> Model:
    forest = RandomForestRegressor(
        part.trees, max_features=part.feature_share, random_state=step.rng.integers(2**31)
    )
    forest.fit(data.X.numpy(force=True), data.Y[:, 0].numpy(force=True))
    return Forest([each.tree_ for each in forest.estimators_], data.Y.new_zeros(1))
