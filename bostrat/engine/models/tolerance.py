"""Outputs on average over the errors with which the parameters are held."""

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.models.posterior import GaussianModel, LazyPosterior
from bostrat.engine.models.views import JITTER, View, normal_nodes
from bostrat.engine.step import Step
from bostrat.problem import Real
from bostrat.problem.expression import Array


def perturbed(step: Step, X: Tensor) -> Tensor:
    """`… × K × d`: equally likely settings that holding each of `… × d` points gives, within the bounds."""
    tolerances, space = step.problem.tolerances, step.space
    nodes = step.tensor(normal_nodes(len(tolerances)))
    columns = list(X[..., None, :].expand(*X.shape[:-1], len(nodes), -1).unbind(-1))
    activity = space.activity(X.numpy(force=True).reshape(-1, X.shape[-1]))
    for (name, deviation), errors in zip(tolerances.items(), nodes.T, strict=True):
        parameter, at = space.parameters[name], space.blocks[name].start
        assert isinstance(parameter, Real)
        low, high = parameter.bounds
        if name in activity:
            errors = errors * step.tensor(activity[name]).view(*X.shape[:-1], 1)
        if parameter.log:
            values = low * (high / low) ** columns[at] + deviation * errors
            columns[at] = (values.clamp(low, high) / low).log() / np.log(high / low)
        else:
            columns[at] = (columns[at] + deviation * errors / (high - low)).clamp(0, 1)
    return torch.stack(columns, dim=-1)


class Averaged(View):
    """Each output's mean over the tolerances, as with BoTorch's `InputPerturbation` and `Expectation`.

    The mean of a GP is itself normal, so that it needs no sampling and suits the analytic acquisitions. A
    constraint must hold at the settings that really occur, so its variance gains their spread.
    """

    def __init__(self, inner: GaussianModel, step: Step) -> None:
        super().__init__(inner, inner.noise, step)
        self.is_constraint = step.tensor(np.arange(inner.num_outputs) >= len(step.problem.objectives))

    def latent(self, X: Tensor) -> LazyPosterior:
        around = perturbed(self.step, X)
        apart, (q, count) = self.inner.latent(around), around.shape[-3:-1]
        spread = apart.mean.var(-2, correction=0) * self.is_constraint

        def covariance() -> Tensor:
            whole = self.inner.latent(around.flatten(-3, -2)).covariance()
            means: Tensor = whole.unflatten(-1, (q, count)).mean(-1).unflatten(-2, (q, count)).mean(-2)
            return means + torch.diag_embed(spread.mT)

        return LazyPosterior(
            apart.mean.mean(-2), lambda: apart.covariance().mean((-2, -1)) + spread, covariance
        )

    @torch.no_grad()
    def most_telling(self, x: Array) -> Array:
        """The new point at which one result would tell most about the mean around `x`."""
        step, box = self.step, self.step.search_bounds()
        around = perturbed(step, step.tensor(x))
        options = step.domain.allowed_near(box.clip(around.numpy(force=True)), box)
        options = np.vstack([x, options[step.candidates.is_new(options) & step.domain.allows(options)]])
        covariance = self.inner.latent(torch.cat([step.tensor(options), around])).covariance()
        variance = covariance.diagonal(dim1=-2, dim2=-1)[:, : len(options)] + self.noise[:, None]
        gain = covariance[:, : len(options), len(options) :].mean(-1).square() / variance.clamp_min(JITTER)
        return np.asarray(options[int(gain.sum(0).argmax())])
