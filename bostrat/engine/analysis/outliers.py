"""Results that are better explained as mistakes than by any fit of the model."""

from dataclasses import replace

import numpy as np
import torch
from scipy import stats

from bostrat.engine.analysis.density import Observations
from bostrat.engine.analysis.fits import Fit
from bostrat.engine.analysis.modes import SCREENED_ROWS, find_modes
from bostrat.problem.expression import Array

LEAST_RESULTS = 8
_LOG_ODDS = -7.0
"""Of a result being a mistake, which may lie anywhere in the range of the results."""
_SUSPECT, _SURE = 3.0, 4.5
"""In predicted standard deviations."""
_MATERIAL = 0.75
"""A mistake misses by at least this share of the spread of the other results."""
_MOST_SUSPECTS, _COUNTS = 20, (1, 2, 3, 5, 8, 12)


@torch.no_grad()
def without_outliers(whole: Fit) -> Fit:
    """A fit to the results that one smooth function with noise can explain."""
    fit = _without_peaks(whole)
    return replace(_without_mistakes(fit), peaks=fit.peaks)


def _without_peaks(whole: Fit) -> Fit:
    """Where repeats agree with each other and not with the model, it is the model that is wrong."""
    data, transform = whole.data, whole.modes[0].transform
    values, spread = data.outcome.values, stats.iqr(data.outcome.values, scale="normal")
    missed = np.abs(values - transform.inverse(whole.gp.fitted[:, 0].numpy(force=True))) > _MATERIAL * spread
    missed &= _agreeing(data) & (data.ids >= 0) & data.outcome.measured
    if not missed.any() or len(data) - missed.sum() < LEAST_RESULTS:
        return whole
    outlying = np.flatnonzero(missed)[_judged(Fit.to(whole.step, data[~missed]), data[missed])[1]]
    places = np.unique(data.X[outlying], axis=0, return_inverse=True)[1]
    if not (groups := [outlying[places == at] for at in np.flatnonzero(np.bincount(places) > 1)]):
        return whole
    rest = Fit.to(whole.step, data[np.delete(np.arange(len(data)), np.concatenate(groups))])
    return replace(rest, peaks=[data[rows] for rows in groups])


def _without_mistakes(whole: Fit) -> Fit:
    """One mistake bends a fit towards itself and hides the next, so fits without the suspects judge them."""
    step, data = whole.step, whole.data
    aside = np.union1d(_likeliest_mistakes(whole, _suspects(whole)), _towering(data)).astype(int)
    while len(aside):
        rest = Fit.to(step, data[np.delete(np.arange(len(data)), aside)])
        expected, is_outlier = _judged(rest, data[aside])
        if is_outlier.all():
            return replace(rest, outliers=dict(zip(data.ids[aside].tolist(), expected.tolist(), strict=True)))
        aside = aside[is_outlier]
    return whole


def _likeliest_mistakes(whole: Fit, suspects: Array) -> Array:
    """As many of the first suspects as it is best to explain by chance, and not by the model."""
    if not len(suspects):
        return suspects
    data = whole.data
    others = np.setdiff1d(data.sample(SCREENED_ROWS - len(suspects)), suspects)
    log_mistake = _LOG_ODDS - np.log(np.ptp(data.outcome.values))

    def log_evidence(count: int) -> float:
        rows = np.union1d(others, suspects[count:])
        modes = whole.modes if len(rows) == len(data) <= SCREENED_ROWS else find_modes(whole.step, data[rows])
        return float(modes[0].log_evidence + count * log_mistake)

    counts = sorted({0, len(suspects), *(count for count in _COUNTS if count < len(suspects))})
    return suspects[: max(counts, key=log_evidence)]


def _towering(data: Observations) -> Array:
    """The best row, if it leads by more than the others span. A nonlinear scale would excuse it."""
    values, top = data.outcome.values, data.outcome.values.argmax()
    if len(data) < LEAST_RESULTS or not _unconfirmed(data)[top]:
        return np.empty(0, dtype=int)
    others = np.delete(values, top)
    return np.array([top] if values[top] - others.max() > np.ptp(others) > 0 else [], dtype=int)


def _unconfirmed(data: Observations) -> Array:
    """The study's own measurements that no repeat bears out."""
    return np.asarray((data.ids >= 0) & data.outcome.measured & ~_agreeing(data) & ~data.repeated)


def _suspects(fit: Fit) -> Array:
    """The rows that the others predict worst, each found without those before it."""
    data, mode = fit.data, fit.modes[0]
    values, count = data.outcome.values, int((data.ids >= 0).sum())
    if count < LEAST_RESULTS or not np.ptp(values):
        return np.empty(0, dtype=int)
    gp = fit.gp
    precision, y = gp.precision[0].numpy(force=True), gp.Y[:, 0].numpy(force=True)
    unconfirmed = _unconfirmed(data)
    left, suspects = np.ones(len(data), dtype=bool), list[int]()
    while len(suspects) < min(count // 6, _MOST_SUSPECTS):
        diagonal = np.where(left, precision.diagonal(), 1)
        misses = precision @ (y - float(gp.hyper.mean)) / diagonal
        errors = np.abs(misses) * np.sqrt(diagonal)
        errors /= np.median(errors[left]) / stats.norm.ppf(0.75)  # mistakes inflate the fitted noise
        spread = stats.iqr(values[left], scale="normal")
        material = np.abs(values - mode.transform.inverse(y - misses)) > _MATERIAL * spread
        errors = np.where(left & unconfirmed & material, np.nan_to_num(errors), 0)
        if errors[row := int(errors.argmax())] < _SUSPECT:
            break
        suspects.append(row)
        left[row] = False
        precision = precision - np.outer(precision[row], precision[row]) / precision[row, row]
    return np.array(suspects, dtype=int)


def _agreeing(data: Observations) -> Array:
    """The rows that another measurement of the same settings bears out."""
    values, place = data.outcome.values, np.unique(data.X, axis=0, return_inverse=True)[1]
    near = np.abs(values - values[:, None]) < np.abs(values - np.median(values)) / 4 + 1e-12 * np.abs(values)
    return np.asarray((near & (place == place[:, None])).sum(axis=0) > 1)


def _judged(rest: Fit, suspects: Observations) -> tuple[Array, Array]:
    """What the rest predict for each suspect, and whether it is far from that."""
    (mean, std), transform = rest.measurements(suspects), rest.modes[0].transform
    values, expected = suspects.outcome.values, transform.inverse(mean)
    far = np.abs(replace(transform, clip=(-np.inf, np.inf))(values) - mean) > _SURE * std
    return expected, far & (np.abs(values - expected) > _MATERIAL * rest.data.outcome.values.std())
