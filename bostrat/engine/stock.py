"""A batch that meets its batch constraints, as when its points share a stock.

BoTorch's inter-point constraints need a joint search of continuous inputs. Here an integer programme keeps
as many of the strategy's own points as can be afforded, and fills the other places with any points that make
up the totals. The strategy then chooses each of those again, within what the others leave.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from bostrat.engine.isolation import isolated
from bostrat.engine.job import Job
from bostrat.engine.optim.pools import spare_points
from bostrat.engine.propose import Proposal, propose_if_any
from bostrat.engine.step import Step
from bostrat.errors import BostratError, SpecError
from bostrat.problem import Params
from bostrat.problem.replicates import settings

_POOL, _POOL_PER_PLACE = 128, 4
_NEARLY = 0.01
"""An equality may be missed by this share of the range of one point, which a later choice makes up."""
_NODES = 1000


class Unaffordable(BostratError):
    """No batch was found that meets the batch constraints."""


def within_stock(job: Job, queued: list[Params], free: Proposal) -> Proposal:
    """`free`, which was chosen without regard to the batch constraints, or as many points that meet them.

    Args:
        job: The ask, with the `queued` points as its last trials.
        queued: The points of the batch that may not change.
        free: The others.
    """
    repeated = [job.trials[each.id].params for each in free.repeats]
    if not (broken := _broken(job, [*queued, *free.points, *repeated])):
        return free
    job = replace(job, states=free.state).sharing(free.points)
    size = len(queued) + len(free.points) + len(repeated)
    kept, stand_ins = _affordable(job, queued, free.points, size)
    chosen = replace(
        free, points=[free.points[row] for row in kept], tags=[free.tags[row] for row in kept], repeats=[]
    )
    while stand_ins:
        stand_in = stand_ins.pop(0)
        current = job.after(chosen.points, chosen.tags, chosen.state)
        found = propose_if_any(fair_share(current, [*queued, *chosen.points, *stand_ins], size), 1)
        # A limit on parameters that are switched off has lapsed, so the totals are checked again.
        batch = [*queued, *chosen.points, *found.points, *stand_ins]
        usable = found.points and found.points[0] not in stand_ins and not _broken(job, batch)
        chosen += found if usable else replace(found, points=[stand_in], tags=[()])
    if len(batch := [*queued, *chosen.points]) < size or _broken(job, batch):
        raise Unaffordable(f"no batch of {size} new points was found that meets {broken!r}")
    return chosen


def _broken(job: Job, batch: list[Params]) -> str | None:
    limits = job.problem.batch_limits if batch else ()
    return next((each.text for each in limits if not each.holds(job.problem.space, batch)), None)


def fair_share(job: Job, others: list[Params], size: int) -> Job:
    """`job`, for the places that the `others` leave, which share what those leave evenly."""
    space, places = job.problem.space, size - len(others)
    if not job.problem.batch_limits:
        return job
    return job.constrained(
        f"{each.share(size)} {each.comparison} {float(-each.shares(space, others, size).sum() / places)!r}"
        for each in job.problem.batch_limits
    )


def _affordable(
    job: Job, queued: list[Params], free: list[Params], size: int
) -> tuple[list[int], list[Params]]:
    """Which of the `free` points stay, and points for the other places; neither if there is no such batch."""
    if not (places := size - len(queued)):
        return [], []
    waiting = job.after(free, [()] * len(free), job.states)
    pool = [*_pool(waiting, places), *_pool(fair_share(waiting, queued, size), places)]
    options = list({settings(params): params for params in (*free, *pool)}.values())
    is_free, space = np.arange(len(options)) < len(free), job.problem.space
    rules = [
        LinearConstraint(np.ones(len(options)), places, places),
        LinearConstraint(is_free, 0, places - 1),
    ]
    for limit in job.problem.batch_limits:
        shares = limit.shares(space, options, size)
        scale, left = np.ptp(shares) or 1.0, -limit.shares(space, queued, size).sum()
        low, high = (-_NEARLY, _NEARLY) if limit.comparison == "==" else (-np.inf, 0)
        rules.append(LinearConstraint(shares / scale, left / scale + low, left / scale + high))
    worth = is_free * (2 - np.arange(len(options)) / places)  # the first points are the best
    found = milp(
        -worth,
        constraints=rules,
        integrality=1,
        bounds=Bounds(0, 1),
        options={"node_limit": _NODES, "mip_rel_gap": 0.02},
    )
    rows = [] if found.x is None else np.flatnonzero(found.x > 0.5).tolist()
    return [row for row in rows if is_free[row]], [options[row] for row in rows if not is_free[row]]


def _pool(job: Job, places: int) -> list[Params]:
    """New allowed points, spread over the space."""
    try:
        step = Step(job, places)
    except SpecError:  # no row of the candidates is allowed
        return []
    with isolated(job):
        step.candidates.resize(places)
        count = max(_POOL, _POOL_PER_PLACE * places)
        X = spare_points(step, step.search_bounds(), count // 4, places)[: 4 * count]
    return [params | job.problem.fidelities for params in step.space.decode(X)]
