"""The model against honest rivals: no model at all, and the order of the trials."""

import numpy as np

from bostrat.engine.analysis.fits import Fit
from bostrat.engine.analysis.modes import find_modes, refined
from bostrat.problem.expression import Array

_LUCK, _LUCK_PER_INPUT = 1.5, 0.25
"""The log odds that fitting seldom exceeds on pure noise, and how they grow with the root of the inputs."""
_DECISIVE = 4.0
"""In log odds."""


def lead_over_nothing(fit: Fit) -> float:
    """The log odds of the model against a constant with noise, less what luck would give."""
    luck = _LUCK + _LUCK_PER_INPUT * np.sqrt(len(fit.plan.space.free))
    return float(fit.modes[0].log_evidence - _log_evidence(fit, np.zeros_like(fit.data.X)) - luck)


def drifts(fit: Fit) -> bool:
    """Whether the order of the trials explains the results better than their settings do, or adds to them."""
    data, own = fit.data, fit.modes[0].log_evidence
    if not _has_order(fit):
        return False
    order, blank = np.linspace(0, 1, len(data))[:, None], np.zeros_like(data.X)
    alone = _log_evidence(fit, np.hstack([blank, order]))
    if alone > own and alone > _log_evidence(fit, blank) + _DECISIVE:
        return True
    return _log_evidence(fit, np.hstack([data.X, order])) > own + _DECISIVE


def _has_order(fit: Fit) -> bool:
    """Earlier results often come sorted by an outcome, and then their order says nothing of time."""
    trials = fit.plan.job.trials
    added = np.array([each < len(trials) and trials[each].added for each in fit.data.ids])
    steps = np.sign(np.diff(fit.data.series.values[added]))
    return len(steps) < 4 or bool(steps.min() < 0 < steps.max())


def _log_evidence(fit: Fit, inputs: Array) -> float:
    return refined(fit.plan, fit.data, find_modes(fit.plan, fit.data, inputs), inputs)[0].log_evidence
