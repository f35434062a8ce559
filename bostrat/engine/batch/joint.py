"""Batch rules that score a set of points as a whole."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from botorch.utils.safe_math import log_fatplus
from torch import Tensor

from bostrat.engine.acquisition.base import acquire
from bostrat.engine.batch.believer import one_by_one
from bostrat.engine.candidates import Candidate
from bostrat.engine.optim.gradient import Function, gen_candidates
from bostrat.engine.optim.score import Score
from bostrat.engine.regions.subproblem import Subproblem, in_turn
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array


def greedy(block: int, subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    return one_by_one(subproblems, step, lambda each: _beside(step.candidates.pending, block, each, step))


def joint(block: int, subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    """A greedy block, which then moves as one."""
    subproblem, draft = in_turn(step, subproblems).unstacked[0], step.assuming()
    surrogate = subproblem.surrogate
    for _ in range(min(block, step.candidates.remaining)):
        draft.candidates.collect(greedy(block, [subproblem], draft))
    X = np.array(draft.candidates.points[len(step.candidates.points) :])
    if len(X) > 1 and not surrogate.seeking_feasibility:
        score = _beside(step.candidates.pending, block, surrogate, draft)
        box, scale = draft.search_bounds(subproblem.box), surrogate.lengthscale
        (moved,) = gen_candidates(step, score.function, X[None], box, step.space.continuous, scale)
        moved, allowed = step.domain.project_to_feasible(moved, box)
        new = step.candidates.is_new(moved).all() and len(step.candidates.distinct(moved)) == len(X)
        if allowed.all() and new and score(step, moved[None]) > score(step, X[None]):
            X = moved
    return (Candidate(x, subproblem.tag) for x in X)


def _beside(pending: Array, block: int, surrogate: Surrogate, step: Step) -> Score:
    """The last `block` of the `pending` points are sampled with the candidate, and the rest are fantasies."""
    split = len(pending) if surrogate.seeking_feasibility else max(len(pending) - block, 0)
    sampled = step.tensor(pending[split:]) if split < len(pending) else None
    return acquire(replace(surrogate.condition_on_pending(step, pending[:split]), X_pending=sampled), step)


def fast_multi_point(passes: int, subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    """Fq-EI (Zhan et al. 2023): the sum of the improvements, less a share of what correlated points overlap.

    Departures: a greedy batch and then each point in turn are improved by the usual search, in place of
    cooperative coevolution. Running points are fantasies. As in the paper, points may lie very close.
    """
    subproblem, size = in_turn(step, subproblems).unstacked[0], step.candidates.remaining
    surrogate, batch = subproblem.surrogate.condition_on_pending(step), list[Candidate]()
    log_gain = acquire(surrogate, step)

    def best_beside(others: list[Candidate]) -> tuple[Score, list[Candidate]]:
        X = step.tensor(np.array([each.x for each in others]))
        score = added_improvement(surrogate, log_gain.function, X, size) if others else log_gain
        return score, [Candidate(x, subproblem.tag) for x in subproblem.maxima(step.assuming(batch), score)]

    for _ in range(size):
        batch += best_beside(batch)[1]
    if len(batch) < 2:
        return iter(batch)
    for row in list(range(len(batch))) * passes:
        score, found = best_beside(batch[:row] + batch[row + 1 :])
        batch[row] = max([batch[row], *found], key=lambda each: score(step, each.x[None])[0])
    return iter(batch)


def added_improvement(surrogate: Surrogate, log_gain: Function, others: Tensor, size: int) -> Score:
    """What one more point adds to Fq-EI: EI − (2/q) Σ R·min(EI, the other's EI)."""
    with torch.no_grad():
        theirs = log_gain(others[:, None])

    def added(X: Tensor) -> Tensor:
        own = log_gain(X)
        overlap = surrogate.kernel.correlation(X, others)[0] * (theirs - own[:, None]).clamp_max(0).exp()
        return own + log_fatplus(1 - 2 / size * overlap.sum(-1), tau=1e-9)

    return Score(added)
