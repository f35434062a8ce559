"""Hypervolume improvement and random scalarisations."""

import functools

import numpy as np
import torch
from botorch.acquisition.multi_objective import logei
from botorch.acquisition.multi_objective.objective import GenericMCMultiOutputObjective
from botorch.acquisition.multi_objective.parego import qLogNParEGO
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from torch import Tensor

from bostrat.engine.acquisitions.base import build, log_improvement, sampled, screened, spread_now
from bostrat.engine.plan import Plan
from bostrat.engine.search.ascent import Function
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.front import front_rows, inferred_reference
from bostrat.strategy import parts

# BoTorch's only switch for its run-time C++ build, which needs a compiler and leaves a lock if killed.
logei._load_attempted = True

_PAREGO_BASELINE = 16
_FAR, _EVERY = 2.0, 3
"""An inferred reference moves back by so many ranges of the front, at one trial in so many."""
_REACH = 3.0
"""A reference further than this many deviations beyond an objective's best result is not aimed at."""


@build.register
def hypervolume(part: parts.Hypervolume, surrogate: Surrogate, plan: Plan, pending: Tensor | None) -> Score:
    return Score(_analytic(surrogate, plan, _front(surrogate, plan, part.front), spread_now(part, plan)))


def _analytic(surrogate: Surrogate, plan: Plan, front: Tensor, spread: float = 1.0) -> Function:
    cells = FastNondominatedPartitioning(
        _reference(surrogate, plan), surrogate.utility(surrogate.values[front])
    )
    improvement = LogHypervolumeImprovement(cells.get_hypercell_bounds())

    def score(X: Tensor) -> Tensor:
        mean, deviation = surrogate.objectives.marginals(X[:, 0])
        return improvement(surrogate.utility(mean), deviation * spread)

    return score


class LogHypervolumeImprovement:
    """The logarithm of BoTorch's analytic EHVI, at a cost linear in the objectives.

    A box adds the product over objectives of EI(lower edge) − EI(upper edge). Edges are few, so each
    EI is computed once.
    """

    def __init__(self, cells: Tensor) -> None:
        """`cells` is `2 × boxes × m`."""
        cells = cells.clamp_max(1e6)
        columns = [column.unique() for column in cells.flatten(0, 1).T]
        longest = max(map(len, columns))
        self.edges = torch.stack(
            [torch.cat([column, column[-1].expand(longest - len(column))]) for column in columns]
        )
        self.lower, self.upper = (torch.searchsorted(self.edges, side.T.contiguous()) for side in cells)

    def __call__(self, mean: Tensor, deviation: Tensor) -> Tensor:
        logs = log_improvement((mean[..., None] - self.edges) / deviation[..., None])
        shares = (logs - logs[..., :1]).exp()  # of the EI over the reference point, so that little underflows
        lower, upper = (
            shares.gather(-1, side.expand(len(mean), -1, -1)) for side in (self.lower, self.upper)
        )
        sides = (lower - upper).unbind(-2)
        volume = functools.reduce(torch.mul, sides).sum(-1)
        return volume.clamp_min(1e-300).log() + (logs[..., 0] + deviation.log()).sum(-1)


@build.register
def noisy_hypervolume(
    part: parts.NoisyHypervolume, surrogate: Surrogate, plan: Plan, pending: Tensor | None
) -> Score:
    front = _front(surrogate, plan, part.front)
    function = logei.qLogNoisyExpectedHypervolumeImprovement(
        ref_point=_reference(surrogate, plan),
        X_baseline=surrogate.X[front],
        objective=_utilities(surrogate),
        **sampled(surrogate, part.samples),
    )
    return screened(function, surrogate, _analytic(surrogate, plan, front))


@build.register
def scalarised(part: parts.Scalarised, surrogate: Surrogate, plan: Plan, pending: Tensor | None) -> Score:
    weights = plan.tensor(plan.rng.dirichlet(np.ones(surrogate.m)))
    rows = surrogate.contenders
    scores = surrogate.utility(surrogate.values[rows])
    ideal = scores.amax(0)
    slopes = weights / (ideal - scores.amin(0)).clamp_min(1e-12)
    shortfall = (slopes * (ideal - scores)).amax(-1)
    # The baseline sets the normalisation as well as the incumbent, so the extremes stay in.
    kept = torch.cat([shortfall.argsort()[:_PAREGO_BASELINE], scores.argmax(0)]).unique()
    function = qLogNParEGO(
        X_baseline=surrogate.X[rows[kept]],
        scalarization_weights=weights,
        objective=_utilities(surrogate),
        **sampled(surrogate, part.samples),
    )

    def worst_improvement(X: Tensor) -> Tensor:
        mean, deviation = surrogate.objectives.marginals(X[:, 0])
        gain, spread = shortfall.min() - slopes * (ideal - surrogate.utility(mean)), slopes * deviation
        return (log_improvement(gain / spread) + spread.log()).amin(-1)

    return screened(function, surrogate, worst_improvement)


def _utilities(surrogate: Surrogate) -> GenericMCMultiOutputObjective:
    def utility(outputs: Tensor, X: Tensor | None = None) -> Tensor:
        return surrogate.utility(outputs)

    return GenericMCMultiOutputObjective(utility)


def _reference(surrogate: Surrogate, plan: Plan) -> Tensor:
    """As declared. Until a result beats it, every second trial uses a looser one, and learns the front.

    The looser one alone could spend the whole budget on a part of the front that is of no interest.
    One that is inferred lies close behind the front, so some trials put it far behind, and extend the ends.
    """
    scores = surrogate.utility(surrogate.values[surrogate.contenders])
    inferred = plan.tensor(inferred_reference(scores.numpy(force=True)))
    given = [
        np.nan if each.reference is None else float(warp(each.sign * each.reference))
        for each, warp in zip(plan.problem.objectives.values(), surrogate.warps, strict=False)
    ]
    declared = surrogate.utility(plan.tensor(given))
    far = inferred - _FAR * (scores.amax(0) - inferred) * (plan.turn % _EVERY == 0)
    point = torch.where(declared.isnan(), far, declared)
    beaten, in_reach = (scores > point).all(dim=-1).any(), (point < scores.amax(0) + _REACH).all()
    return point if beaten or (in_reach and plan.turn % 2 == 0) else torch.minimum(point, inferred)


def _front(surrogate: Surrogate, plan: Plan, limit: int) -> Tensor:
    """The rows on the front. A long one keeps its newest believed points and a random sample of the rest."""
    rows = surrogate.contenders
    rows = rows[front_rows(surrogate.utility(surrogate.values[rows]).numpy(force=True))]
    if len(rows) <= (limit := limit if surrogate.m > 2 else 5 * limit):
        return rows
    believed = rows >= len(surrogate.X) - min(len(plan.pending), limit // 2)
    return rows[(plan.tensor(plan.rng.random(len(rows))) + believed).argsort(descending=True)[:limit]]
