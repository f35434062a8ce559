"""The setting of the shared parameters, chosen for a whole batch, such as one temperature for a plate.

The best single point says little about it. A batch needs room for all its points, gains from each of them,
and is the only chance in many trials to learn what the setting does.

A setting is written as a copy of the batch's first candidate, with other values in the shared columns.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from bostrat.engine.acquisition.base import acquire
from bostrat.engine.optim.pools import spare_points
from bostrat.engine.optim.uniform import stratified
from bostrat.engine.regions.subproblem import Subproblem
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array
from bostrat.strategy.acquisition import EHVI, Acquisition, HypervolumeBased, Improvement

_SPREAD = 8
"""How many settings, spread over the space, compete with the first candidate's and the best result's."""
_MAX_SEARCHED = 64
"""How many settings are searched for room."""
_CANDIDATES, _MAX_SIMULATED = 256, 12
_UNVARIED, _CONTRAST = 0.05, 0.5
"""A parameter that has stayed within this share of its range must go this share as far as it can."""


def choose_setting(step: Step, subproblem: Subproblem | None) -> Array:
    """The best setting that can fill the batch, or else the roomiest.

    Args:
        step: An ask that has its first candidate.
        subproblem: The model and the box that it came from, if an acquisition made it.
    """
    (first,), size, listed = step.candidates.points, step.batch_size, step.domain.listed
    room = step.outer_bounds.with_free_features(_columns(step))
    wanted = 4 * size if listed is None else len(listed)
    spare = _settings(step, np.vstack([first, spare_points(step, room, max(wanted, 32), wanted)]))
    options, counts = np.unique(spare, axis=0, return_counts=True)
    roomiest_first = options[np.argsort(-counts, kind="stable")]
    chosen, most = first, 0
    for setting in np.vstack([_preferred(step, subproblem, options), roomiest_first[:_MAX_SEARCHED]]):
        box = room.with_fixed_features(step.domain.shared, setting)
        capacity = len(spare_points(step, box, size, size)) + np.array_equal(setting, first)
        if capacity > most:
            chosen, most = setting, capacity
        if most >= size:
            break
    return chosen


def _columns(step: Step) -> Array:
    """A shared fidelity stays as the first candidate has it, which weighed its cost."""
    return np.asarray(step.domain.shared & ~step.domain.fidelity)


def _settings(step: Step, X: Array) -> Array:
    return np.where(_columns(step), X, step.candidates.points[0])


def _preferred(step: Step, subproblem: Subproblem | None, options: Array) -> Array:
    """A few settings, best first."""
    strategy, first = step.strategy, step.candidates.points[0]
    earlier = np.unique(_settings(step, step.data.inputs(step.data.trials)), axis=0)
    generated = strategy.schedule and len(step.data.trials) >= strategy.design.initial
    designed = subproblem is None and not generated
    if not len(earlier) or (designed and strategy.design.name == "random"):
        return first[None]
    if designed:  # every eighth point of a Sobol sequence would have nearly the same value
        gaps = cdist(options, earlier).min(axis=1)
        return np.asarray(options[np.argsort(-gaps, kind="stable")[:_MAX_SEARCHED]])
    spread = stratified(options, options[:0], min(_SPREAD, len(options)), step.rng)
    best = step.space.snap(subproblem.surrogate.start_points[:1].clip(0, 1)) if subproblem else options[:0]
    settings = _contrasting(step, _settings(step, np.vstack([first, best, spread])), earlier)
    if subproblem and (part := _stand_in(step)):
        return _by_worth(step, subproblem, part, np.unique(settings, axis=0))
    return settings


def _contrasting(step: Step, settings: Array, earlier: Array) -> Array:
    """Those that vary what has not varied yet. Until then, the model's view of it is only the prior's."""
    for block in step.space.blocks.values():
        if (np.ptp(earlier[:, block], axis=0) < _UNVARIED).all():
            gaps = np.abs(settings - earlier[0])[:, block].max(axis=1, initial=0)
            settings = settings[gaps >= _CONTRAST * gaps.max()]
    return settings


def _stand_in(step: Step) -> Acquisition | None:
    """An acquisition whose scores are quick and add up, if one serves the strategy's goal."""
    if step.problem.explores or step.problem.is_weighted:
        return step.strategy.acquisition
    if len(step.problem.objectives) == 1:
        return Improvement()
    return EHVI() if isinstance(step.strategy.acquisition, HypervolumeBased) else None


def _by_worth(step: Step, subproblem: Subproblem, part: Acquisition, settings: Array) -> Array:
    """Every setting simulates a batch from the same candidates, so that luck favours none."""
    domain, first = step.domain, step.candidates.points[0]
    box = step.search_bounds(subproblem.box if subproblem.box.lower.ndim == 1 else None)
    start_points = step.rng.choice(np.vstack([first, subproblem.surrogate.start_points]), _CANDIDATES // 2)
    near = domain.perturb(box.clip(start_points), box)
    candidates = np.vstack([near, domain.draw(len(near), box)])
    surrogate, worth = subproblem.surrogate.condition_on_pending(step, step.data.running), []
    for inside in (box.with_fixed_features(_columns(step), setting) for setting in settings):
        if domain.listed is None:
            X = domain.allowed_near(inside.clip(candidates), inside)
        else:
            X = domain.listed_in(inside)
        X = X[step.candidates.is_new(X) | (first == X).all(axis=1)]
        worth.append(_log_improvement(step, surrogate, part, X[: 4 * _CANDIDATES]))
    return np.asarray(settings[np.argsort(np.negative(worth), kind="stable")])


def _log_improvement(step: Step, surrogate: Surrogate, part: Acquisition, X: Array) -> float:
    """What a batch of the best rows of `X` is expected to gain, each row given those before it."""
    gains = [-np.inf]
    for _ in range(min(step.batch_size, _MAX_SIMULATED, len(X))):
        scores = acquire(surrogate, step, part)(step, X)
        gains.append(scores[row := scores.argmax()])
        surrogate, X = surrogate.condition_on_pending(step, X[[row]]), np.delete(X, row, axis=0)
    return float(logsumexp(gains))
