"""The setting of the shared parameters, chosen for a whole batch, such as one temperature for a plate.

The best single point says little about it. A batch needs room for all its points, gains from each of them,
and is the only chance in many trials to learn what the setting does.

A setting is written as a copy of the batch's first pick, with other values in the shared columns.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from bostrat.engine.acquisitions import acquire
from bostrat.engine.plan import Plan
from bostrat.engine.pools import spare_points
from bostrat.engine.regions import Site
from bostrat.engine.search.uniform import stratified
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array
from bostrat.strategy import parts

_CONTENDERS = 8
"""How many settings, spread over the space, compete with the first pick's and the best result's."""
_MAX_SEARCHED = 64
"""How many settings are searched for room."""
_CANDIDATES, _MAX_REHEARSED = 256, 12
_UNVARIED, _CONTRAST = 0.05, 0.5
"""A parameter that has stayed within this share of its range must go this share as far as it can."""


def choose_setting(plan: Plan, site: Site | None) -> None:
    """Hold the shared parameters at the best setting that can fill the batch, or else at the roomiest.

    Args:
        plan: An ask that has its first pick, which is withdrawn if another setting wins.
        site: The model and the box that the pick came from, if an acquisition made it.
    """
    (first,), size, listed = plan.picks, plan.batch_size, plan.domain.listed
    room, wanted = plan.room.freeing(_columns(plan)), 4 * size if listed is None else len(listed)
    spare = _settings(plan, np.vstack([first, spare_points(plan, room, max(wanted, 32), wanted)]))
    options, counts = np.unique(spare, axis=0, return_counts=True)
    roomiest_first = options[np.argsort(-counts, kind="stable")]
    chosen, most = first, 0
    for setting in np.vstack([_preferred(plan, site, options), roomiest_first[:_MAX_SEARCHED]]):
        box = room.holding(plan.shared, setting)
        capacity = len(spare_points(plan, box, size, size)) + np.array_equal(setting, first)
        if capacity > most:
            chosen, most = setting, capacity
        if most >= size:
            break
    if not np.array_equal(chosen, first):
        plan.restart_at(chosen)


def _columns(plan: Plan) -> Array:
    """A shared fidelity stays as the first pick has it, which weighed its cost."""
    return np.asarray(plan.shared & ~plan.fidelity)


def _settings(plan: Plan, X: Array) -> Array:
    return np.where(_columns(plan), X, plan.picks[0])


def _preferred(plan: Plan, site: Site | None, options: Array) -> Array:
    """A few settings, best first."""
    strategy, first = plan.strategy, plan.picks[0]
    earlier = np.unique(_settings(plan, plan.rows(plan.trials)), axis=0)
    designed = site is None and not (strategy.schedule and len(plan.trials) >= strategy.design.initial)
    if not len(earlier) or (designed and strategy.design.name == "random"):
        return first[None]
    if designed:  # every eighth point of a Sobol sequence would have nearly the same value
        gaps = cdist(options, earlier).min(axis=1)
        return np.asarray(options[np.argsort(-gaps, kind="stable")[:_MAX_SEARCHED]])
    spread = stratified(options, options[:0], min(_CONTENDERS, len(options)), plan.rng)
    best = plan.space.snap(site.surrogate.centres[:1].clip(0, 1)) if site else options[:0]
    contenders = _contrasting(plan, _settings(plan, np.vstack([first, best, spread])), earlier)
    part = _stand_in(plan)
    return _by_worth(plan, site, part, np.unique(contenders, axis=0)) if site and part else contenders


def _contrasting(plan: Plan, settings: Array, earlier: Array) -> Array:
    """Those that vary what has not varied yet. Until then, the model's view of it is only the prior's."""
    for block in plan.space.blocks.values():
        if (np.ptp(earlier[:, block], axis=0) < _UNVARIED).all():
            gaps = np.abs(settings - earlier[0])[:, block].max(axis=1, initial=0)
            settings = settings[gaps >= _CONTRAST * gaps.max()]
    return settings


def _stand_in(plan: Plan) -> parts.BaseAcquisition | None:
    """An acquisition whose scores are quick and add up, if one serves the strategy's goal."""
    if len(plan.problem.objectives) == 1:
        return parts.Improvement()
    return parts.Hypervolume() if isinstance(plan.strategy.acquisition, parts.BaseHypervolume) else None


def _by_worth(plan: Plan, site: Site, part: parts.BaseAcquisition, settings: Array) -> Array:
    """Every setting rehearses a batch from the same candidates, so that luck favours none."""
    domain, first = plan.domain, plan.picks[0]
    box = plan.confine(site.box if site.box.lower.ndim == 1 else None)
    centres = plan.rng.choice(np.vstack([first, site.surrogate.centres]), _CANDIDATES // 2)
    near = domain.perturb(centres.clip(box.lower, box.upper), box)
    candidates = np.vstack([near, domain.draw(len(near), box)])
    surrogate, worth = site.surrogate.believing(plan, plan.rows(plan.having("pending"))), []
    for inside in (box.holding(_columns(plan), setting) for setting in settings):
        if domain.listed is None:
            X, allowed = domain.settle(candidates.clip(inside.lower, inside.upper), inside)
            X = X[allowed]
        else:
            X = domain.sample(len(domain.listed), inside)
        X = X[plan.is_new(X) | (first == X).all(axis=1)]
        worth.append(_log_improvement(plan, surrogate, part, X[: 4 * _CANDIDATES]))
    return np.asarray(settings[np.argsort(np.negative(worth), kind="stable")])


def _log_improvement(plan: Plan, surrogate: Surrogate, part: parts.BaseAcquisition, X: Array) -> float:
    """What a batch of the best rows of `X` is expected to gain, each row given those before it."""
    gains = [-np.inf]
    for _ in range(min(plan.batch_size, _MAX_REHEARSED, len(X))):
        scores = acquire(surrogate, plan, part=part)(plan, X)
        gains.append(scores[row := scores.argmax()])
        surrogate, X = surrogate.believing(plan, X[[row]]), np.delete(X, row, axis=0)
    return float(logsumexp(gains))
