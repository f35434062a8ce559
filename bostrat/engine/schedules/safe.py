"""SafeOpt (Sui et al. 2015; Berkenkamp et al. 2016) and StageOpt (Sui et al. 2018), as their code has them.

Departures: a continuous space is surveyed by fresh random points at each ask. Bounds are not intersected
over time, and the guarantee is the Bayesian one of `engine.safety`. Pending and failed points narrow the
widths that choose a point, but never widen the safe set. StageOpt switches at a set time only.
"""

import numpy as np
import torch

from bostrat.engine.plan import Plan
from bostrat.engine.safety import SafeSet
from bostrat.engine.schedules.base import follow
from bostrat.problem.expression import Array
from bostrat.problem.trials import budgeted
from bostrat.strategy import parts

_MAX_SAFE, _MAX_UNSAFE = 1000, 256
_EXPAND_FOR = 20


@follow.register
def safely(part: parts.Safe, plan: Plan) -> None:
    known = SafeSet.of(plan)
    safe, unsafe = known.survey()
    assured = known.bound(safe, -1).max(initial=-np.inf) if len(safe) else -np.inf
    safe = safe[plan.is_new(safe)]
    if not len(safe):
        return
    safe = safe[plan.rng.permutation(len(safe))[: max(_MAX_SAFE, plan.remaining)]]
    contenders, expanding = known.bound(safe, 1) >= assured, expanders(known, safe, unsafe)
    while plan.remaining and (free := plan.is_new(safe)).any():
        unsettled = plan.tensor(np.vstack([plan.pending, plan.rows(plan.having("failed"))]))
        with torch.no_grad():
            gp = known.gp
            gp = gp.condition_on_observations(unsettled, gp.marginals(unsettled)[0]) if len(unsettled) else gp
            deviation = gp.marginals(plan.tensor(safe))[1].numpy(force=True)
        groups = [contenders | expanding] if isinstance(part, parts.SafeOpt) else [expanding, contenders]
        group = next((each & free for each in groups if (each & free).any()), None)
        if group is None or _is_optimising(part, plan):
            hope = (known.bound(safe, 0) + known.beta * deviation[:, 0])[free]
            plan.pick(safe[free][hope.argmax()])
        else:
            plan.pick(safe[group][deviation[group].max(axis=1).argmax()])


def _is_optimising(part: parts.Safe, plan: Plan) -> bool:
    if not isinstance(part, parts.StageOpt):
        return False
    usual = plan.problem.budget // 2 if plan.problem.budget else _EXPAND_FOR
    return len(budgeted(plan.job.trials)) + len(plan.picks) >= (
        usual if part.expand_for is None else part.expand_for
    )


@torch.no_grad()
def expanders(known: SafeSet, safe: Array, unsafe: Array) -> Array:
    """Which safe points would make another one safe, were they measured at their most favourable bound."""
    if not len(unsafe):
        return np.zeros(len(safe), dtype=bool)
    nearest = unsafe[np.argsort(-known.assurance(unsafe).min(axis=1))[:_MAX_UNSAFE]]
    gp = known.gp.subset_output(known.limited)
    cross = gp.covariance_between(known.plan.tensor(safe), known.plan.tensor(nearest))
    here, (mean, there) = known.marginals(safe)[1].T[known.limited, :, None], known.marginals(nearest)
    gain = cross / (here.square() + gp.noise[:, None, None])
    margin = known.margins(mean).T[:, None] + gain * known.beta * here
    remaining = (there.T[known.limited, None].square() - gain * cross).clamp_min(0).sqrt()
    return (margin > known.beta * remaining).all(0).any(-1).numpy(force=True)
