"""Models that are worked out from a fitted one: formulas of its outputs, and averages over a tolerance."""

from collections.abc import Mapping
from copy import copy
from functools import cache
from typing import Self

import numpy as np
import torch
from botorch.utils.transforms import is_ensemble
from scipy import stats
from torch import Tensor

from bostrat.engine.models.mixture import MomentMatched
from bostrat.engine.models.posterior import GaussianModel, LazyPosterior
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.step import Step
from bostrat.problem import Real
from bostrat.problem.expression import Array, Expression

_NUDGE, _JITTER = 1e-6, 1e-10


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


class Composite(View):
    """Formulas of parameters and modelled outcomes (Astudillo and Frazier 2019), as normals of equal moments.

    Args:
        inner: Its first outputs are those of this model, and its last ones the `inputs`.
        formulas: What stands in for some of the first, by position, with the linear transform of each.
        inputs: The transform of each outcome that the formulas name.
        step: The ask in progress.
    """

    def __init__(
        self,
        inner: GaussianModel,
        formulas: Mapping[int, tuple[Expression, OutcomeTransform]],
        inputs: Mapping[str, OutcomeTransform],
        step: Step,
    ) -> None:
        self.formulas, self.inputs, self.count = formulas, inputs, inner.num_outputs - len(inputs)
        noise = inner.noise[: self.count].clone()
        for at, (formula, _) in formulas.items():
            used = [name in formula.names for name in inputs]
            noise[at] = inner.noise[self.count :][used].mean() if any(used) else _JITTER**2
        super().__init__(inner, noise, step)
        self.nodes = step.tensor(normal_nodes(len(inputs)) if inputs else np.zeros((1, 0)))

    def outputs_at(self, X: Tensor, values: Tensor) -> Tensor:
        """This model's outputs, given the `values` of all of the inner model's at each row of `X`."""
        outputs = list(values[..., : self.count].unbind(-1))
        for at, each in self._formulas(X, values[..., None, self.count :]).items():
            outputs[at] = each[..., 0]
        return torch.stack(outputs, dim=-1)

    def latent(self, X: Tensor) -> LazyPosterior:
        inner, count = self.inner.latent(X), self.count
        std = inner.variance[..., count:].sqrt()
        draws = self._formulas(X, inner.mean[..., None, count:] + std[..., None, :] * self.nodes)
        means, variances = (list(each[..., :count].unbind(-1)) for each in (inner.mean, inner.variance))
        for at, each in draws.items():
            means[at], variances[at] = each.mean(-1), each.var(-1, correction=0) + _JITTER

        def covariance() -> Tensor:
            """Between points, that of the straight line which fits a formula best."""
            whole = inner.covariance()
            blocks = list(whole[..., :count, :, :].unbind(-3))
            for at, each in draws.items():
                slopes = (each @ self.nodes / len(self.nodes) / std).mT
                shared = (slopes[..., None] * whole[..., count:, :, :] * slopes[..., None, :]).sum(-3)
                rest = variances[at] - shared.diagonal(dim1=-2, dim2=-1)
                blocks[at] = shared + torch.diag_embed(rest.clamp_min(_JITTER))
            return torch.stack(blocks, dim=-3)

        return LazyPosterior(torch.stack(means, dim=-1), lambda: torch.stack(variances, dim=-1), covariance)

    def _formulas(self, X: Tensor, draws: Tensor) -> dict[int, Tensor]:
        """Each one's transformed values, `… × S`, at `… × d` points with `… × S × inputs` draws."""
        problem, outcomes = self.step.problem, {}
        for at, (name, transform) in enumerate(self.inputs.items()):
            values = untransformed(transform, draws[..., at]).clamp(*problem.all_outcomes[name].limits)
            outcomes[name] = values.reshape(-1, draws.shape[-2])
        found = {}
        for at, (formula, linear) in self.formulas.items():
            values = evaluate(
                self.step, formula, X.expand(*draws.shape[:-2], -1).reshape(-1, X.shape[-1]), outcomes
            )
            worst = _UNDEFINED if at >= len(problem.objectives) else -_UNDEFINED
            scaled = ((values / linear.unit - linear.shift) / linear.scale).nan_to_num(worst, worst, worst)
            found[at] = scaled.expand(-1, draws.shape[-2]).reshape(draws.shape[:-1])
        return found


_UNDEFINED = 10.0
"""Where a formula has no value, it counts as so many standard deviations on the bad side."""


def evaluate(step: Step, formula: Expression, X: Tensor, outcomes: Mapping[str, Tensor]) -> Tensor:
    """At `N × d` points with `N × S` values of each outcome. Its gradient is by finite differences."""
    space, points = step.space, X.numpy(force=True)
    names = [name for name in formula.names if name not in outcomes]
    columns = {name: each[:, None] for name, each in space.columns(points, names, relaxed=True).items()}
    columns |= {name: each.numpy(force=True) for name, each in outcomes.items()}
    base = formula(columns) + np.zeros((len(X), 1))

    def term(moved: Tensor, name: str, nudged: Array, nudge: Array) -> Tensor:
        slope = np.nan_to_num((formula(columns | {name: nudged}) - base) / nudge, posinf=0, neginf=0)
        return step.tensor(slope) * (moved - moved.detach())

    value = step.tensor(base)
    for name in formula.names if X.requires_grad else ():
        if name in outcomes:
            nudge = _NUDGE * (np.abs(columns[name]).max() or 1.0)
            value = value + term(outcomes[name], name, columns[name] + nudge, nudge)
        elif space.ordered[block := space.blocks[name]].any() and not space.text_levels[name]:
            nudge = np.where(points[:, block] < 0.5, _NUDGE, -_NUDGE)
            nudged = space.parameters[name].relaxed(points[:, block] + nudge) * space.activity(points).get(
                name, 1
            )
            value = value + term(X[:, block], name, nudged[:, None], nudge)
    return value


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
            means = whole.unflatten(-1, (q, count)).mean(-1).unflatten(-2, (q, count)).mean(-2)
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
        gain = covariance[:, : len(options), len(options) :].mean(-1).square() / variance.clamp_min(_JITTER)
        return np.asarray(options[int(gain.sum(0).argmax())])
