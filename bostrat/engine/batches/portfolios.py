"""Batch rules that choose among the proposals of several acquisitions, or of several models."""

import math
from dataclasses import replace

import moocore
import numpy as np
from scipy.spatial.distance import cdist

from bostrat.engine.acquisitions import acquire
from bostrat.engine.batches.base import fill, site_in_turn
from bostrat.engine.models.dense import DenseGP
from bostrat.engine.plan import Plan
from bostrat.engine.regions import Site
from bostrat.engine.search.domain import Box
from bostrat.engine.search.maximise import Score
from bostrat.problem.expression import Array
from bostrat.strategy import parts

_MAX_LISTED = 100_000
_MAX_SCALED = 64
"""The most places that one round of MSMR fills."""
# MACE's published constants. The margin is in deviations of the results.
_MARGIN, _NU, _DELTA, _WEIGHT, _CROSSOVER = 1e-3, 0.5, 0.05, 0.5, 0.3


@fill.register
def multi_scale(part: parts.MultiScale, plan: Plan, sites: list[Site]) -> None:
    """MSMR (Joy et al. 2020): the best point under each of 2q lengthscales, reduced to q medoids.

    An approximation, as the paper's lengthscales could not be checked: these are spaced evenly, on a log
    scale, around the fitted ones. Medoids that crowd an earlier pick go to another round, which believes it.
    """
    site, count = site_in_turn(plan, sites), min(plan.remaining, _MAX_SCALED)
    surrogate, found = site.surrogate.believing(plan, plan.pending), []
    gp = surrogate.model
    assert isinstance(gp, DenseGP)
    for factor in np.geomspace(1 / part.stretch, part.stretch, 2 * count):
        hyper = replace(gp.hyper, lengthscale=gp.hyper.lengthscale * factor)
        stretched = replace(surrogate, model=DenseGP(gp.X, gp.Y, gp.Y_noise, hyper, gp.noise))
        found += site.maxima(plan, acquire(stretched, plan), site.boxes[0])
    X = np.array([x for x in found if x is not None])
    site.take(plan, list(X[medoids(X, count)]) if len(X) else [])


def medoids(X: Array, count: int) -> list[int]:
    """The rows that leave the least total distance to the nearest of them, chosen greedily as in PAM."""
    distances, nearest, chosen = cdist(X, X), np.full(len(X), np.inf), list[int]()
    while len(chosen) < count and nearest.any():
        chosen.append(int(np.minimum(distances, nearest).sum(axis=1).argmin()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return chosen


@fill.register
def acquisition_front(part: parts.AcquisitionFront, plan: Plan, sites: list[Site]) -> None:
    """MACE (Lyu et al. 2018): random points of the front of a confidence bound, PI and EI.

    Departures: differential evolution runs for 100 generations, not 250, and half of it starts near the best
    points. If the front is too short, another round believes its picks.
    """
    site = site_in_turn(plan, sites)
    surrogate, box = site.surrogate.believing(plan, plan.pending), plan.confine(site.boxes[0])
    step = plan.turn // max(plan.n, 1) + 1
    beta = 2 * _NU * ((len(plan.space.free) / 2 + 2) * math.log(step) + math.log(math.pi**2 / (3 * _DELTA)))
    margin = _MARGIN / surrogate.warped_amount(1.0) if not surrogate.seeking_feasibility else 0.0
    members = (
        parts.ConfidenceBound(beta=beta),
        parts.Improvement(name="pi", xi=margin),
        parts.Improvement(name="logei", xi=margin),
    )
    scores = [acquire(surrogate, plan, part=each) for each in members]
    X, values = _evolve(part, plan, scores, box, surrogate.centres)
    site.take(plan, list(plan.rng.permutation(X[moocore.is_nondominated(-values)])) if len(X) else [])


def _evolve(
    part: parts.AcquisitionFront, plan: Plan, scores: list[Score], box: Box, centres: Array
) -> tuple[Array, Array]:
    """New allowed points with their scores: a final population, or all of a listed space."""
    domain, size = plan.domain, part.population

    def assess(X: Array) -> tuple[Array, Array]:
        X = X[plan.is_new(X)]
        return X, np.column_stack([score(plan, X) for score in scores])

    def settled(X: Array) -> Array:
        X, allowed = domain.settle(X.clip(box.lower, box.upper), box)
        return np.unique(X[allowed], axis=0)

    if domain.listed is not None:
        return assess(domain.sample(_MAX_LISTED, box))
    near = domain.perturb(plan.rng.choice(centres, size // 2).clip(box.lower, box.upper), box)
    X, values = assess(settled(np.vstack([domain.draw(size - len(near), box), near])))
    for _ in range(part.generations if len(X) else 0):
        parent, base, ahead, behind = X[plan.rng.integers(len(X), size=(4, size))]
        crossed = domain.choose_columns(np.full(size, _CROSSOVER), ~box.held)
        children, theirs = assess(settled(np.where(crossed, base + _WEIGHT * (ahead - behind), parent)))
        X, values = np.vstack([X, children]), np.vstack([values, theirs])
        kept = np.lexsort((plan.rng.random(len(X)), moocore.pareto_rank(-values)))[:size]
        X, values = X[kept], values[kept]
    return X, values
