"""The batch rule of Thompson sampling: each place takes the best point of its own draw."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from bostrat.engine.acquisition.base import acquire
from bostrat.engine.acquisition.thompson import MAX_JOINT, draw, has_paths
from bostrat.engine.batch.believer import one_by_one
from bostrat.engine.candidates import Candidate
from bostrat.engine.regions.subproblem import Subproblem
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array
from bostrat.strategy.acquisition import ThompsonSampling

_DRAWS_PER_ROUND = 128


def select(subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    """On candidate sets the subproblems compete: least violation first, then utility in the user's units."""
    acquisition, running = step.strategy.acquisition, step.data.running
    assert isinstance(acquisition, ThompsonSampling)
    subproblems = [
        replace(each, surrogate=each.surrogate.condition_on_pending(step, running)) for each in subproblems
    ]
    if acquisition.candidates is None and has_paths(subproblems[0].surrogate.model):
        yield from one_by_one(subproblems, step, lambda surrogate: acquire(surrogate, step))
        return
    pools = [(each, X) for each in subproblems if len(X := _candidate_set(step, each, acquisition))]
    if not pools:
        return
    candidates = [Candidate(x, subproblem.tag) for subproblem, X in pools for x in X]
    count = min(step.candidates.remaining, _DRAWS_PER_ROUND)
    draws = [_sort_keys(step, subproblem.surrogate, X, count) for subproblem, X in pools]
    for keys in np.concatenate(draws, axis=-1):
        ranked = (candidates[row] for row in np.lexsort(keys))
        yield from islice((each for each in ranked if step.candidates.is_new(each.x[None])[0]), 1)


def _candidate_set(step: Step, subproblem: Subproblem, acquisition: ThompsonSampling) -> Array:
    """Copies of the best point, with some parameters of each redrawn within the box."""
    domain, dimensions, boxes = step.domain, len(step.space.free), subproblem.box.unstacked
    size = acquisition.candidates or MAX_JOINT
    if isinstance(size, str):
        size = min(5000, 100 * dimensions if size == "turbo" else max(2000, 200 * dimensions))
    if not has_paths(subproblem.surrogate.model):
        size = min(size, MAX_JOINT)
    if domain.listed is not None:
        X = np.vstack([domain.listed_in(step.search_bounds(box)) for box in boxes])
        return np.asarray(X[step.candidates.is_new(X)][:size])
    box = step.search_bounds(subproblem.box[step.rng.integers(len(boxes), size=size)])
    sobol = torch.quasirandom.SobolEngine(dimensions, scramble=True).draw(size, dtype=torch.float64)
    redrawn = domain.choose_columns(np.full(size, acquisition.perturbed / dimensions), ~box.fixed)
    best = box.clip(subproblem.surrogate.start_points[0])
    others = domain.with_orders_near(best, domain.place(sobol.numpy(), box))
    X = domain.allowed_near(np.where(redrawn, others, best), box)
    return np.asarray(X[step.candidates.is_new(X)])


def _sort_keys(step: Step, surrogate: Surrogate, points: Array, count: int) -> Array:
    """`count × 2 × len(points)`: for each draw, minus the utility and the violation."""
    X = step.tensor(points)
    outputs = draw(surrogate.model, X, count)
    violation = surrogate.goal.violation(outputs)
    if surrogate.failures is not None:
        luck = step.tensor(np.log(step.rng.random((count, 1))))
        violation += (luck - surrogate.log_success(X)).clamp_min(0)
    (objective,) = step.problem.objectives.values()
    values = objective.sign * surrogate.transforms[0].inverse(outputs[..., 0].numpy(force=True))
    return np.stack([-objective.utility(values), violation.numpy(force=True)], axis=1)
