"""MSMR, a batch rule that chooses among the proposals of several lengthscales."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from bostrat.engine.acquisition.base import acquire
from bostrat.engine.candidates import Candidate
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.regions.subproblem import Subproblem, in_turn
from bostrat.engine.step import Step
from bostrat.problem.expression import Array

_MAX_SCALED = 64
"""The most places that one round fills."""


def select(stretch: float, subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    """MSMR (Joy et al. 2020): the best point under each of 2q lengthscales, reduced to q medoids.

    An approximation, as the paper's lengthscales could not be checked: these are spaced evenly, on a log
    scale, around the fitted ones. Medoids that crowd an earlier point go to another round.
    """
    subproblem, count = in_turn(step, subproblems).unstacked[0], min(step.candidates.remaining, _MAX_SCALED)
    surrogate, found = subproblem.surrogate.condition_on_pending(step), []
    gp = surrogate.model
    assert isinstance(gp, DenseGP)
    for factor in np.geomspace(1 / stretch, stretch, 2 * count):
        hyper = replace(gp.hyper, lengthscale=gp.hyper.lengthscale * factor)
        stretched = replace(surrogate, model=DenseGP(gp.X, gp.Y, gp.Y_noise, hyper, gp.noise))
        found += subproblem.maxima(step, acquire(stretched, step))
    X = np.array(found)
    return subproblem.offer(step, list(X[medoids(X, count)]) if len(X) else [])


def medoids(X: Array, count: int) -> list[int]:
    """The rows that leave the least total distance to the nearest of them, chosen greedily as in PAM."""
    distances, nearest, chosen = cdist(X, X), np.full(len(X), np.inf), list[int]()
    while len(chosen) < count and nearest.any():
        chosen.append(int(np.minimum(distances, nearest).sum(axis=1).argmin()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return chosen
