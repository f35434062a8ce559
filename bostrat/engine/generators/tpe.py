"""Points that are likely among good results and unlikely among bad: TPE (Bergstra et al. 2011) and BOHB.

Departures: the kernels are Gaussians over all the encoded columns together, as in BOHB, and TPE counts
pending and failed trials as bad.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from bostrat.engine.candidates import Candidate
from bostrat.engine.domain import Box
from bostrat.engine.generators.design import design_points
from bostrat.engine.step import Step
from bostrat.engine.training import informative, rank
from bostrat.problem.expression import Array
from bostrat.strategy.generator import TPE, DensityRatio

_MAX_ROWS = 1000


def generate(part: TPE, step: Step) -> Iterator[Candidate]:
    yield from design_points(step, step.strategy.design.initial - step.trial_index)
    if not informative(step.problem, step.data.results):
        return
    ranked = step.data.inputs(rank(step.problem, step.data.results))
    good, rest = np.split(ranked, [min(max(2, math.ceil(part.good_share * len(ranked))), _MAX_ROWS // 10)])
    rest = np.vstack([step.rng.permutation(rest)[:_MAX_ROWS], step.data.failed[-_MAX_ROWS:]])
    narrowest = 1 / min(100, 1 + len(ranked))  # as in the paper, so that the kernels cannot collapse
    for _ in range(step.candidates.remaining):
        bad = np.vstack([rest, step.candidates.pending[-_MAX_ROWS:]])
        yield from map(Candidate, best_by_density(part, step, good, bad, step.search_bounds(), narrowest))


def best_by_density(
    part: DensityRatio, step: Step, good: Array, bad: Array, box: Box, narrowest: float
) -> Array:
    """Draw around the good points, and give the new one with the best ratio of densities, if any is new."""
    if step.domain.listed is None:
        steps = step.rng.standard_normal((part.samples, good.shape[1])) * part.widening
        centres = step.rng.choice(good, part.samples)
        around = step.domain.with_orders_near(centres, centres + steps * _bandwidth(good, narrowest))
        reflected = 1 - np.abs(1 - np.abs(around) % 2)
        candidates = step.domain.allowed_near(box.clip(reflected), box)
    else:
        candidates = step.domain.sample(part.samples, box)
    kept = ~step.domain.fidelity
    among_good, among_bad = (log_density(candidates[:, kept], X[:, kept], narrowest) for X in (good, bad))
    ranked = candidates[np.argsort(among_bad - among_good)]
    return np.asarray(ranked[step.candidates.is_new(ranked)][:1])


def log_density(points: Array, sample: Array, narrowest: float) -> Array:
    """A product of Gaussian kernels with Scott's bandwidths."""
    bandwidth = _bandwidth(sample, narrowest)
    exponents = -(((points[:, None] - sample) / bandwidth) ** 2).sum(-1) / 2
    log_volume = np.log(bandwidth * math.sqrt(2 * math.pi)).sum()
    return np.asarray(logsumexp(exponents, axis=1) - np.log(len(sample)) - log_volume)


def _bandwidth(sample: Array, narrowest: float) -> Array:
    n, d = sample.shape
    return np.asarray((1.06 * sample.std(axis=0) * n ** (-1 / (4 + d))).clip(min=narrowest))
