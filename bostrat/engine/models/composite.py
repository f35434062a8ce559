"""Outputs that are formulas of parameters and of modelled outcomes."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.models.posterior import GaussianModel, LazyPosterior
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.models.views import JITTER, View, normal_nodes, untransformed
from bostrat.engine.step import Step
from bostrat.problem.expression import Array, Expression

_NUDGE = 1e-6
_UNDEFINED = 10.0
"""Where a formula has no value, it counts as so many standard deviations on the bad side."""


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
            noise[at] = inner.noise[self.count :][used].mean() if any(used) else JITTER**2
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
            means[at], variances[at] = each.mean(-1), each.var(-1, correction=0) + JITTER

        def covariance() -> Tensor:
            """Between points, that of the straight line which fits a formula best."""
            whole = inner.covariance()
            blocks = list(whole[..., :count, :, :].unbind(-3))
            for at, each in draws.items():
                slopes = (each @ self.nodes / len(self.nodes) / std).mT
                shared = (slopes[..., None] * whole[..., count:, :, :] * slopes[..., None, :]).sum(-3)
                rest = variances[at] - shared.diagonal(dim1=-2, dim2=-1)
                blocks[at] = shared + torch.diag_embed(rest.clamp_min(JITTER))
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


def evaluate(step: Step, formula: Expression, X: Tensor, outcomes: Mapping[str, Tensor]) -> Tensor:
    """At `N × d` points with `N × S` values of each outcome. Its gradient is by finite differences."""
    space, points = step.space, X.numpy(force=True)
    names = [name for name in formula.names if name not in outcomes]
    columns = {name: each[:, None] for name, each in space.columns(points, names, relaxed=True).items()}
    columns |= {name: each.numpy(force=True) for name, each in outcomes.items()}
    base = formula(columns) + np.zeros((len(X), 1))

    def term(moved: Tensor, name: str, nudged: Array, nudge: Array | float) -> Tensor:
        slope = np.nan_to_num((formula(columns | {name: nudged}) - base) / nudge, posinf=0, neginf=0)
        return step.tensor(slope) * (moved - moved.detach())

    value = step.tensor(base)
    for name in formula.names if X.requires_grad else ():
        if name in outcomes:
            nudge = _NUDGE * (np.abs(columns[name]).max() or 1.0)
            value = value + term(outcomes[name], name, columns[name] + nudge, nudge)
        elif space.ordered[block := space.blocks[name]].any() and not space.text_levels[name]:
            inward = np.where(points[:, block] < 0.5, _NUDGE, -_NUDGE)
            nudged = space.parameters[name].relaxed(points[:, block] + inward)
            value = value + term(
                X[:, block], name, (nudged * space.activity(points).get(name, 1))[:, None], inward
            )
    return value
