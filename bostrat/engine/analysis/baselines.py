"""The model against two baselines: no model at all, and the order of the trials."""

import numpy as np

from bostrat.engine.analysis.fits import Fit
from bostrat.engine.analysis.modes import find_modes, refined
from bostrat.problem.expression import Array

_LUCK, _LUCK_PER_INPUT = 1.5, 0.25
"""The log odds that fitting seldom exceeds on pure noise, and how they grow with the root of the inputs."""
_LEAST_SORTED = 8
_DECISIVE = 4.0
"""In log odds."""


def lead_over_nothing(fit: Fit) -> float:
    """The log odds of the model against a constant with noise, less what luck would give."""
    luck = _LUCK + _LUCK_PER_INPUT * np.sqrt(len(fit.step.space.free))
    return float(fit.modes[0].log_evidence - _log_evidence(fit, np.zeros_like(fit.data.X)) - luck)


def drifts(fit: Fit) -> bool:
    """Whether the order of the trials explains the results better than their settings do, or adds to them."""
    data, own = fit.data, fit.modes[0].log_evidence
    if not np.ptp(order := _order(fit)[:, None]):
        return False
    blank = np.zeros_like(data.X)
    alone = _log_evidence(fit, np.hstack([blank, order]))
    if alone > own and alone > _log_evidence(fit, blank) + _DECISIVE:
        return True
    return _log_evidence(fit, np.hstack([data.X, order])) > own + _DECISIVE


def _order(fit: Fit) -> Array:
    """From 0 to 1. Added rows that are sorted by an outcome or a setting say nothing of time, and get 0."""
    trials, order = fit.step.data.history, np.linspace(0, 1, len(fit.data))
    added = np.array([each < len(trials) and trials[each].added for each in fit.data.ids])
    if (count := added.sum()) >= _LEAST_SORTED:
        names, rows = fit.step.problem.measured, [trials[each].values for each in fit.data.ids[added]]
        results = np.array([[row.get(name, np.nan) for name in names] for row in rows])
        steps = np.diff(np.hstack([results, fit.data.X[added]]), axis=0).T
        length = max(count // 2, _LEAST_SORTED - 1)
        if any(_is_sorted(sign * column, length) for column in steps for sign in (1, -1)):
            order[added] = 0
    return order


def _is_sorted(steps: Array, length: int) -> bool:
    """Whether a column rises, and never falls, over so many steps in a row."""
    windows = np.lib.stride_tricks.sliding_window_view(steps, length)
    return bool(((windows >= 0).all(axis=1) & (windows > 0).any(axis=1)).any())


def _log_evidence(fit: Fit, inputs: Array) -> float:
    return refined(fit.step, fit.data, find_modes(fit.step, fit.data, inputs), inputs)[0].log_evidence
