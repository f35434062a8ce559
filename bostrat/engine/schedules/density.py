"""Points that are likely among good results and unlikely among bad: TPE (Bergstra et al. 2011) and BOHB.

Departures: the kernels are Gaussians over all the encoded columns together, as in BOHB, and TPE counts
pending and failed trials as bad.
"""

import math

import numpy as np
from scipy.special import logsumexp

from bostrat.engine.design import fill_design
from bostrat.engine.evidence import informative, rank
from bostrat.engine.plan import Plan
from bostrat.engine.schedules.base import follow
from bostrat.engine.search.domain import Box
from bostrat.problem.expression import Array
from bostrat.strategy import parts

_SAMPLES = 64
_MAX_ROWS = 1000


@follow.register
def parzen(part: parts.Parzen, plan: Plan) -> None:
    fill_design(plan, plan.strategy.design.initial - plan.turn)
    if not informative(plan.problem, plan.results):
        return
    ranked = plan.rows(rank(plan.problem, plan.results))
    good, rest = np.split(ranked, [min(max(2, math.ceil(part.good_share * len(ranked))), _MAX_ROWS // 10)])
    rest = np.vstack([plan.rng.permutation(rest)[:_MAX_ROWS], plan.rows(plan.having("failed")[-_MAX_ROWS:])])
    narrowest = 1 / min(100, 1 + len(ranked))  # as in the paper, so that the kernels cannot collapse
    for _ in range(plan.remaining):
        bad = np.vstack([rest, plan.pending[-_MAX_ROWS:]])
        pick_by_density(plan, good, bad, plan.confine(), narrowest=narrowest, widening=1.5)


def pick_by_density(
    plan: Plan,
    good: Array,
    bad: Array,
    box: Box,
    tag: tuple[int, ...] = (),
    *,
    narrowest: float,
    widening: float,
) -> bool:
    """Draw around the good points, with bandwidths times `widening`, and pick the best ratio of densities."""
    if plan.domain.listed is None:
        steps = plan.rng.standard_normal((_SAMPLES, good.shape[1])) * widening * _bandwidth(good, narrowest)
        around = plan.rng.choice(good, _SAMPLES) + steps
        reflected = 1 - np.abs(1 - np.abs(around) % 2)
        candidates, allowed = plan.domain.settle(reflected.clip(box.lower, box.upper), box)
        candidates = candidates[allowed]
    else:
        candidates = plan.domain.sample(_SAMPLES, box)
    among_good, among_bad = (
        log_density(candidates[:, ~plan.fidelity], each[:, ~plan.fidelity], narrowest) for each in (good, bad)
    )
    return any(plan.pick(candidates[row], tag) for row in np.argsort(among_bad - among_good))


def log_density(points: Array, sample: Array, narrowest: float) -> Array:
    """A product of Gaussian kernels with Scott's bandwidths."""
    bandwidth = _bandwidth(sample, narrowest)
    exponents = -(((points[:, None] - sample) / bandwidth) ** 2).sum(-1) / 2
    return np.asarray(
        logsumexp(exponents, axis=1) - np.log(len(sample)) - np.log(bandwidth * math.sqrt(2 * math.pi)).sum()
    )


def _bandwidth(sample: Array, narrowest: float) -> Array:
    return np.asarray(
        (1.06 * sample.std(axis=0) * len(sample) ** (-1 / (4 + sample.shape[1]))).clip(min=narrowest)
    )
