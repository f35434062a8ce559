"""The batch rule of Thompson sampling: each place takes the best point of its own draw."""

from dataclasses import replace

import numpy as np
import torch

from bostrat.engine.acquisitions import acquire
from bostrat.engine.acquisitions.thompson import MAX_JOINT, draw, has_paths
from bostrat.engine.batches.base import fill, one_by_one
from bostrat.engine.plan import Plan
from bostrat.engine.regions import Site
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array
from bostrat.strategy import parts

_DRAWS_PER_ROUND = 128
_REDRAWN = 20
"""How many parameters of a candidate differ from the best point, on average."""


@fill.register
def draws(part: parts.Draws, plan: Plan, sites: list[Site]) -> None:
    """On candidate sets the sites compete: least violation first, then utility in the user's units."""
    acquisition, running = plan.strategy.acquisition, plan.rows(plan.having("pending"))
    assert isinstance(acquisition, parts.Thompson)
    sites = [replace(site, surrogate=site.surrogate.believing(plan, running)) for site in sites]
    if acquisition.candidates is None and has_paths(sites[0].surrogate.model):
        one_by_one(plan, sites, lambda site: acquire(site.surrogate, plan))
        return
    pools = [(site, X) for site in sites if len(X := _candidates(plan, site, acquisition))]
    if not pools:
        return
    entrants = [(x, site.tag) for site, X in pools for x in X]
    count = min(plan.remaining, _DRAWS_PER_ROUND)
    for keys in np.concatenate([_sort_keys(plan, site.surrogate, X, count) for site, X in pools], axis=-1):
        for row in np.lexsort(keys):
            if plan.pick(*entrants[row]):
                break


def _candidates(plan: Plan, site: Site, acquisition: parts.Thompson) -> Array:
    """Copies of the best point, with some parameters of each redrawn within the box."""
    dimensions, boxes, size = len(plan.space.free), site.boxes, acquisition.candidates or MAX_JOINT
    if isinstance(size, str):
        size = min(5000, 100 * dimensions if size == "turbo" else max(2000, 200 * dimensions))
    if not has_paths(site.surrogate.model):
        size = min(size, MAX_JOINT)
    if plan.domain.listed is not None:
        X = np.vstack([plan.domain.sample(len(plan.domain.listed), plan.confine(box)) for box in boxes])
        return np.asarray(X[plan.is_new(X)][:size])
    box = plan.confine(site.box[plan.rng.integers(len(boxes), size=size)])
    quantiles = (
        torch.quasirandom.SobolEngine(dimensions, scramble=True).draw(size, dtype=torch.float64).numpy()
    )
    redrawn = plan.domain.choose_columns(np.full(size, _REDRAWN / dimensions), ~box.held)
    best = site.surrogate.centres[0].clip(box.lower, box.upper)
    X, allowed = plan.domain.settle(np.where(redrawn, plan.domain.place(quantiles, box), best), box)
    return np.asarray(X[allowed & plan.is_new(X)])


def _sort_keys(plan: Plan, surrogate: Surrogate, points: Array, count: int) -> Array:
    """`count × 2 × len(points)`: for each draw, minus the utility and the violation."""
    X = plan.tensor(points)
    outputs = draw(surrogate.model, X, count)
    violation = surrogate.violation(outputs)
    if surrogate.survival is not None:
        luck = plan.tensor(np.log(plan.rng.random((count, 1))))
        violation += (luck - surrogate.log_survival(X)).clamp_min(0)
    (objective,) = plan.problem.objectives.values()
    values = objective.sign * surrogate.warps[0].inverse(outputs[..., 0].numpy(force=True))
    return np.stack([-objective.utility(values), violation.numpy(force=True)], axis=1)
