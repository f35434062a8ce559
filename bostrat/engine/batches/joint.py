"""Batch rules that score a set of points as a whole."""

import numpy as np
import torch
from botorch.utils.safe_math import log_fatplus
from torch import Tensor

from bostrat.engine.acquisitions import acquire
from bostrat.engine.batches.base import fill, one_by_one, site_in_turn
from bostrat.engine.plan import Plan
from bostrat.engine.regions import Site
from bostrat.engine.search.ascent import Function, ascend
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array
from bostrat.strategy import parts


@fill.register
def monte_carlo(part: parts.MonteCarloBatch, plan: Plan, sites: list[Site]) -> None:
    """Greedy: each pick is scored jointly with those before it. Joint: the greedy block then moves as one."""

    def score_given(site: Site, pending: Array) -> Score:
        split = len(pending) if site.surrogate.seeking_feasibility else max(len(pending) - part.block, 0)
        surrogate = site.surrogate.believing(plan, pending[:split])
        return acquire(surrogate, plan, plan.tensor(pending[split:]) if split < len(pending) else None)

    if part.name == "greedy":
        one_by_one(plan, sites, lambda site: score_given(site, plan.pending))
        return
    site = site_in_turn(plan, sites)
    earlier, first, box = plan.pending, len(plan.picks), site.boxes[0]
    for _ in range(min(part.block, plan.remaining)):
        site.search(plan, score_given(site, plan.pending), box)
    if len(plan.picks) - first > 1 and not site.surrogate.seeking_feasibility:
        greedy, score, box = np.array([plan.picks[first:]]), score_given(site, earlier), plan.confine(box)
        moved = ascend(plan, score.function, greedy, box, plan.space.continuous, site.surrogate.lengthscale)
        moved, allowed = plan.domain.settle(moved[0], box)
        if allowed.all() and score(plan, moved[None]) > score(plan, greedy):
            plan.exchange(first, moved)


@fill.register
def fast_joint(part: parts.FastJoint, plan: Plan, sites: list[Site]) -> None:
    """Fq-EI (Zhan et al. 2023): the sum of the improvements, less a share of what correlated points overlap.

    Departures: a greedy batch and then each point in turn are improved by the usual search, in place of
    cooperative coevolution. Points that are running are believed. As in the paper, picks may lie very close.
    """
    site, first, size = site_in_turn(plan, sites), len(plan.picks), plan.remaining
    surrogate, box = site.surrogate.believing(plan, plan.pending), site.boxes[0]
    log_gain = acquire(surrogate, plan)

    def score_beside(others: Array) -> Score:
        return (
            added_improvement(surrogate, log_gain.function, plan.tensor(others), size)
            if len(others)
            else log_gain
        )

    for _ in range(size):
        (found,) = site.maxima(plan, score_beside(np.array(plan.picks[first:])), box)
        if found is not None:
            plan.pick(found, site.tag)
    count = len(plan.picks) - first
    for row in list(range(count)) * (part.passes if count > 1 else 0):
        batch = np.array(plan.picks[first:])
        score = score_beside(np.delete(batch, row, axis=0))
        (found,) = site.maxima(plan, score, box)
        if found is not None and score(plan, found[None]) > score(plan, batch[[row]]):
            batch[row] = found
            plan.exchange(first, batch)


def added_improvement(surrogate: Surrogate, log_gain: Function, others: Tensor, size: int) -> Score:
    """What one more point adds to Fq-EI: EI − (2/q) Σ R·min(EI, the other's EI)."""
    with torch.no_grad():
        theirs = log_gain(others[:, None])

    def added(X: Tensor) -> Tensor:
        own = log_gain(X)
        overlap = surrogate.hyper.correlation(X, others)[0] * (theirs - own[:, None]).clamp_max(0).exp()
        return own + log_fatplus(1 - 2 / size * overlap.sum(-1), tau=1e-9)

    return Score(added)
