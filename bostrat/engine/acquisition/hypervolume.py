"""Hypervolume improvement."""

import functools

import numpy as np
import torch
from botorch.acquisition.multi_objective import logei
from botorch.acquisition.multi_objective.objective import GenericMCMultiOutputObjective
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from torch import Tensor

from bostrat.engine.acquisition.base import log_improvement, sampled, screened
from bostrat.engine.optim.gradient import Function
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.front import front_rows, inferred_reference
from bostrat.strategy.acquisition import EHVI, NoisyEHVI

_FAR, _EVERY = 2.0, 3
"""An inferred reference moves back by so many ranges of the front, at one trial in so many."""
_REACH = 3.0
"""A reference more than this many standard deviations beyond an objective's best result is not aimed at."""


def ehvi(part: EHVI, surrogate: Surrogate, step: Step) -> Score:
    return Score(_analytic(surrogate, step, _front(surrogate, step, part.front), part.spread(step)))


def _analytic(surrogate: Surrogate, step: Step, front: Tensor, spread: float = 1.0) -> Function:
    cells = FastNondominatedPartitioning(_reference(surrogate, step), surrogate.utilities[front])
    improvement = LogHypervolumeImprovement(cells.get_hypercell_bounds())

    def score(X: Tensor) -> Tensor:
        mean, std = surrogate.objectives.marginals(X[:, 0])
        return improvement(surrogate.goal.utility(mean), std * spread)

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
        padded = [torch.cat([column, column[-1].expand(longest - len(column))]) for column in columns]
        self.edges = torch.stack(padded)
        self.lower, self.upper = (torch.searchsorted(self.edges, side.T.contiguous()) for side in cells)

    def __call__(self, mean: Tensor, std: Tensor) -> Tensor:
        logs = log_improvement((mean[..., None] - self.edges) / std[..., None])
        shares = (logs - logs[..., :1]).exp()  # of the EI over the reference point, so that little underflows
        lower = shares.gather(-1, self.lower.expand(len(mean), -1, -1))
        upper = shares.gather(-1, self.upper.expand(len(mean), -1, -1))
        sides = (lower - upper).unbind(-2)
        volume = functools.reduce(torch.mul, sides).sum(-1)
        return volume.clamp_min(1e-300).log() + (logs[..., 0] + std.log()).sum(-1)


def noisy_ehvi(part: NoisyEHVI, surrogate: Surrogate, step: Step) -> Score:
    front = _front(surrogate, step, part.front)
    function = logei.qLogNoisyExpectedHypervolumeImprovement(
        ref_point=_reference(surrogate, step),
        X_baseline=surrogate.X[front],
        objective=GenericMCMultiOutputObjective(surrogate.goal.utility),
        **sampled(surrogate, part.samples),
    )
    return screened(function, surrogate, _analytic(surrogate, step, front))


def _reference(surrogate: Surrogate, step: Step) -> Tensor:
    """As declared. Until a result beats it, every second trial uses a looser one, and learns the front.

    The looser one alone could spend the whole budget on a part of the front that is of no interest.
    One that is inferred lies close behind the front, so some trials put it far behind, and extend the ends.
    """
    scores = surrogate.utilities[surrogate.feasible_rows]
    inferred = step.tensor(inferred_reference(scores.numpy(force=True)))
    given = [
        np.nan if each.reference is None else float(transform(each.sign * each.reference))
        for each, transform in zip(step.problem.objectives.values(), surrogate.transforms, strict=False)
    ]
    declared = surrogate.goal.utility(step.tensor(given))
    far = inferred - _FAR * (scores.amax(0) - inferred) * (step.trial_index % _EVERY == 0)
    point = torch.where(declared.isnan(), far, declared)
    beaten, in_reach = (scores > point).all(dim=-1).any(), (point < scores.amax(0) + _REACH).all()
    return point if beaten or (in_reach and step.trial_index % 2 == 0) else torch.minimum(point, inferred)


def _front(surrogate: Surrogate, step: Step, limit: int) -> Tensor:
    """The rows on the front. A long one keeps its newest fantasies and a random sample of the rest."""
    rows = surrogate.feasible_rows
    rows = rows[front_rows(surrogate.utilities[rows].numpy(force=True))]
    if len(rows) <= (limit := limit if surrogate.goal.num_objectives > 2 else 5 * limit):
        return rows
    fantasised = rows >= len(surrogate.X) - min(len(step.candidates.pending), limit // 2)
    return rows[(step.tensor(step.rng.random(len(rows))) + fantasised).argsort(descending=True)[:limit]]
