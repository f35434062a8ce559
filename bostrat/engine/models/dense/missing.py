"""One dense GP for outcomes that do not all have a measurement in every row."""

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.models.dense import likelihood
from bostrat.engine.models.dense.fit import fit_dense
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.kernel import Hyperparameters
from bostrat.engine.models.dense.prior import Prior
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData, TrainingData
from bostrat.problem.expression import Array
from bostrat.strategy.model import Model

UNSEEN = 1e14
"""The noise variance of a gap. Under it a row tells the model nothing."""


def fit_with_missing(part: Model, data: TrainingData, step: Step) -> tuple[DenseGP, list[OutcomeTransform]]:
    """As `fit_dense`. Each outcome gets its transform and hyperparameters from its own rows."""
    key, X, outcomes = data.key, data.X, data.outcomes
    if all(each.measured.all() for each in outcomes):
        return fit_dense(part, data, step)
    groups: dict[bytes, list[int]] = {}
    for output, each in enumerate(outcomes):
        groups.setdefault(each.present.tobytes(), []).append(output)
    fitted: dict[int, tuple[DenseGP, OutcomeTransform]] = {}
    for outputs in groups.values():
        if (rows := outcomes[outputs[0]].present).any():
            name = key if len(groups) == 1 else f"{key} {outputs}"
            group = TrainingData(name, X[rows], [outcomes[output][rows] for output in outputs])
            gp, transforms = fit_dense(part, group, step)
            fitted |= {output: (gp.subset_output([at]), transforms[at]) for at, output in enumerate(outputs)}
        else:
            identity = OutcomeTransform((-np.inf, np.inf), unit=1.0)
            fitted |= dict.fromkeys(outputs, (prior_gp(part, step, X), identity))
    gps, chosen = zip(*(fitted[output] for output in range(len(outcomes))), strict=True)
    inputs = step.tensor(X)
    columns = [_padded(gp, inputs, each) for gp, each in zip(gps, outcomes, strict=True)]
    Y, Y_noise, noise = (torch.stack(parts, dim=-1) for parts in zip(*columns, strict=True))
    hyper = Hyperparameters(*map(torch.cat, zip(*(vars(gp.hyper).values() for gp in gps), strict=True)))
    return DenseGP(inputs, Y, Y_noise, hyper, noise), list(chosen)


@torch.no_grad()
def _padded(gp: DenseGP, X: Tensor, outcome: OutcomeData) -> tuple[Tensor, Tensor, Tensor]:
    """A value and a noise variance for every row, and the variance of a new measurement.

    A gap holds the prediction itself, so that it moves no mean.
    """
    Y, Y_noise = gp.marginals(X)[0][:, 0].clone(), torch.full_like(X[:, 0], UNSEEN)
    if outcome.present.any():
        Y[outcome.present], Y_noise[outcome.present] = gp.Y[:, 0], gp.Y_noise[:, 0]
    return Y, Y_noise, Y_noise[outcome.measured].median() if outcome.measured.any() else gp.noise[0]


def prior_gp(part: Model, step: Step, X: Array) -> DenseGP:
    """The model of an outcome that was never measured. As a constraint, it has even odds everywhere."""
    theta = step.tensor(Prior.of(part, step.space, X).centre[None])
    zero = theta.new_zeros(1, 1)
    hyper = likelihood.hyperparameters(theta, zero[0])
    return DenseGP(step.tensor(X[:1]), zero, zero + UNSEEN, hyper, theta[:, -1].exp())
