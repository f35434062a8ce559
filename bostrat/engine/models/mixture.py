"""Several models as one."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from botorch.utils.transforms import is_ensemble
from torch import Tensor

from bostrat.engine.models.fitted import FittedModel
from bostrat.engine.models.posterior import GaussianModel, LazyPosterior
from bostrat.engine.step import Step
from bostrat.engine.training import TrainingData
from bostrat.strategy.model import Model


def fit(members: Sequence[Model], data: TrainingData, step: Step) -> FittedModel:
    first = members[0].train(data, step)
    data = data.through(first.transforms)
    others = (
        each.train(replace(data, key=f"{data.key} member {at}"), step) for at, each in enumerate(members[1:])
    )
    fits = [first, *others]
    values = first.values + torch.stack([each.values - first.values for each in fits]).mean(
        0
    )  # exact if all agree
    return FittedModel(MomentMatched([each.model for each in fits]), first.transforms, first.kernel, values)


class MomentMatched(GaussianModel):
    """Normal, with the mean and covariance of an even mixture of `models`."""

    def __init__(self, models: Sequence[GaussianModel]) -> None:
        super().__init__(torch.stack([model.noise for model in models]).mean(0))
        self.models = tuple(models)

    def latent(self, X: Tensor) -> LazyPosterior:
        return _matched(
            [
                _matched(each.latent(X).members()) if is_ensemble(each) else each.latent(X)
                for each in self.models
            ]
        )


def _matched(members: Sequence[LazyPosterior]) -> LazyPosterior:
    means = torch.stack([each.mean for each in members])
    gaps = (means - means.mean(0)).mT.movedim(0, -1) / len(members) ** 0.5
    return LazyPosterior(
        means.mean(0),
        lambda: torch.stack([each.variance for each in members]).mean(0) + gaps.square().sum(-1).mT,
        lambda: torch.stack([each.covariance() for each in members]).mean(0) + gaps @ gaps.mT,
    )
