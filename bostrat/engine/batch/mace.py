"""MACE, a batch rule that draws from the front of several acquisitions."""

import math
from collections.abc import Iterator

import moocore
import numpy as np

from bostrat.engine.acquisition.base import acquire
from bostrat.engine.candidates import Candidate
from bostrat.engine.domain import Box
from bostrat.engine.optim.score import MAX_LISTED, Score
from bostrat.engine.regions.subproblem import Subproblem, in_turn
from bostrat.engine.step import Step
from bostrat.problem.expression import Array
from bostrat.strategy.acquisition import Improvement, UpperConfidenceBound
from bostrat.strategy.batch import MACE

# The paper's constants. The margin is in standard deviations of the results.
_MARGIN, _NU, _DELTA = 1e-3, 0.5, 0.05


def select(part: MACE, subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    """MACE (Lyu et al. 2018): random points of the front of a confidence bound, PI and EI.

    Departures: differential evolution runs for 100 generations, not 250, and half of it starts near the best
    points. If the front is too short, another round allows for its points.
    """
    subproblem = in_turn(step, subproblems)
    surrogate, box = subproblem.surrogate.condition_on_pending(step), step.search_bounds(subproblem.box[0])
    iteration = step.trial_index // max(step.candidates.size, 1) + 1
    growth = (len(step.space.free) / 2 + 2) * math.log(iteration)
    bound = UpperConfidenceBound(beta=2 * _NU * (growth + math.log(math.pi**2 / (3 * _DELTA))))
    margin = 0.0 if surrogate.seeking_feasibility else _MARGIN / surrogate.transformed_amount(1.0)
    members = bound, Improvement(name="pi", xi=margin), Improvement(name="logei", xi=margin)
    scores = [acquire(surrogate, step, each) for each in members]
    X, values = _evolve(part, step, scores, box, surrogate.start_points)
    front = list(step.rng.permutation(X[moocore.is_nondominated(-values)])) if len(X) else []
    return subproblem.offer(step, front)


def _evolve(
    part: MACE, step: Step, scores: list[Score], box: Box, start_points: Array
) -> tuple[Array, Array]:
    """New allowed points with their scores: a final population, or all of a listed space."""
    domain, size = step.domain, part.population

    def assess(X: Array) -> tuple[Array, Array]:
        X = X[step.candidates.is_new(X)]
        return X, np.column_stack([score(step, X) for score in scores])

    def repaired(X: Array) -> Array:
        return np.unique(domain.allowed_near(box.clip(X), box), axis=0)

    if domain.listed is not None:
        return assess(domain.sample(MAX_LISTED, box))
    near = domain.perturb(box.clip(step.rng.choice(start_points, size // 2)), box)
    X, values = assess(repaired(np.vstack([domain.draw(size - len(near), box), near])))
    if not len(X):
        return X, values
    for _ in range(part.generations):
        parent, base, ahead, behind = X[step.rng.integers(len(X), size=(4, size))]
        crossed = domain.choose_columns(np.full(size, part.crossover), ~box.fixed)
        mutants = base + part.differential_weight * (ahead - behind)
        children, theirs = assess(repaired(np.where(crossed, mutants, parent)))
        X, values = np.vstack([X, children]), np.vstack([values, theirs])
        kept = np.lexsort((step.rng.random(len(X)), moocore.pareto_rank(-values)))[:size]
        X, values = X[kept], values[kept]
    return X, values
