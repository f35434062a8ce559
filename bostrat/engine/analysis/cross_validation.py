"""The numbers by which the default GP is judged."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import stats

from bostrat.engine.analysis.baselines import drifts, lead_over_nothing
from bostrat.engine.analysis.fits import Fit
from bostrat.engine.analysis.modes import stretched
from bostrat.engine.analysis.outputs import Output, Outputs
from bostrat.engine.isolation import isolated
from bostrat.engine.models.dense.prior import Prior
from bostrat.engine.step import Step
from bostrat.problem.expression import Array

_NOTICEABLE_NOISE = 0.01
"""A smaller share of the variance is as likely to be fine detail."""
_MUCH_DETAIL = 0.3
_IMPORTANCE_POINTS = 20_000


@dataclass(frozen=True)
class Inspection:
    """Of one objective or outcome constraint. Arrays have a row per result, in the user's units."""

    ids: Array
    observed: Array
    low: Array
    predicted: Array
    high: Array
    """From all the other results, with a 95% interval for a measurement."""
    errors: Array
    """In predicted standard deviations."""
    widths: Array
    """Those standard deviations, over that of the results."""
    log_score: float
    """The mean log density of the left-out results, less that under their own mean and spread."""
    rank_correlation: float
    lead: float
    """The log odds of the model against no model, less what luck would give."""
    drifts: bool
    """Whether the order of the trials explains what their settings do not."""
    smoothed: Array
    """The noise-free estimate, from all the results."""
    noise: float
    """The standard deviation near the best result; 0 if it is too small to matter."""
    outliers: dict[int, float]
    """The trials that disagree with their neighbours, and what those expect."""
    refuted: list[int]
    """Those that disagree with a repeat of their own as well."""
    lengthscales: dict[str, float]
    """As shares of each parameter's range."""
    unlearned: list[str]
    importance: dict[str, float]
    """Each parameter's share of the model's variance, its interactions included."""

    @property
    def informative(self) -> bool:
        """Whether the settings explain the results better than any baseline does."""
        return self.lead >= 0 and not self.drifts


def inspect(outputs: Outputs, least: int) -> dict[str, Inspection]:
    """By objective or constraint, for those with `least` measurements that are not all alike."""
    with isolated(outputs.step.job), torch.no_grad():
        return {
            each.name: _inspect(each, rows)
            for each in (*outputs.objectives, *outputs.constraints)
            if (rows := _measured(each)).sum() >= least and np.ptp(each.data.outcome.values[rows]) > 0
        }


def _measured(output: Output) -> Array:
    """The rows that are results of trials, and neither projections nor points of a curve."""
    return np.asarray(output.data.outcome.measured & (output.data.ids < len(output.step.data.history)))


def _inspect(output: Output, rows: Array) -> Inspection:
    step, fit, sign, data = output.step, output.robust, output.sign, output.data[rows]
    gp, transform, outlying = fit.gp, fit.modes[0].transform, ~np.isin(data.ids, fit.data.ids)
    mean, std = fit.measurements(data)  # right for the outliers, which the fit has not seen
    seen = np.searchsorted(fit.data.ids, data.ids[~outlying])
    mean[~outlying], std[~outlying] = (each[seen, 0].numpy(force=True) for each in gp.leave_one_out())
    quantiles = mean + np.outer(stats.norm.ppf([0.025, 0.5, 0.975]), std)
    low, predicted, high = np.sort(
        sign * transform.inverse(quantiles).clip(*data.outcome.scale.limits), axis=0
    )
    y, fitted = replace(transform, clip=(-np.inf, np.inf))(data.outcome.values), fit.marginals(data.X)[0]
    y[~outlying] = transform(data.outcome.values[~outlying])
    baseline = stats.norm.logpdf(y, y[~outlying].mean(), y[~outlying].std() or 1.0)
    lengthscales, hyper = fit.lengthscale, gp.hyper
    start = Prior.of(step.strategy.model, step.space, data.X).centre[: len(lengthscales)]
    stuck = np.allclose(np.log(lengthscales), start, atol=1e-3)
    lengthscales = lengthscales / float(hyper.lengthscale_ratio if hyper.detail > _MUCH_DETAIL else 1)
    drifting = not output.exact and output.name in step.problem.objectives and drifts(fit)
    outliers = {} if drifting else fit.outliers
    refuted = [each for each in outliers if (data.X[data.ids == each] == fit.data.X).all(axis=1).any()]
    blocks = {name: step.space.blocks[name] for name in step.space.free}
    varies = np.ptp(data.X, axis=0) > 0
    return Inspection(
        ids=data.ids,
        observed=sign * data.outcome.values,
        low=low,
        predicted=predicted,
        high=high,
        errors=(y - mean) / std,
        widths=std,
        log_score=float(np.mean((stats.norm.logpdf(y, mean, std) - baseline)[~outlying])),
        rank_correlation=float(np.nan_to_num(stats.spearmanr(y[~outlying], mean[~outlying]).statistic)),
        lead=lead_over_nothing(fit),
        drifts=drifting,
        smoothed=sign * transform.inverse(fitted).clip(*data.outcome.scale.limits),
        noise=_noise_near_best(output),
        outliers={trial: sign * expected for trial, expected in outliers.items() if trial not in refuted},
        refuted=refuted,
        lengthscales={name: float(lengthscales[block].min()) for name, block in blocks.items()},
        unlearned=[name for name, block in blocks.items() if stuck or not varies[block].any()],
        importance=_importance(fit),
    )


def _noise_near_best(output: Output) -> float:
    fit = output.robust
    declared, transform = (fit.data.outcome.std > 0).any(), fit.modes[0].transform
    if output.exact or not (declared or fit.chance_of_noise(_NOTICEABLE_NOISE) > 0.5):
        return 0.0
    best = fit.gp.fitted[:, 0].argmax()
    there = transform.inverse(fit.gp.fitted[best].numpy(force=True))
    return float(fit.gp.Y_noise[best].sqrt()) / float(transform.slope(there)[0])


def _importance(fit: Fit) -> dict[str, float]:
    """Jansen's estimate of the total Sobol' indices of the posterior mean, at the target fidelity."""
    step = Step(fit.step.job)  # with a generator of its own
    names = [name for name in step.space.free if name not in step.problem.fidelities]
    count = int(np.clip(_IMPORTANCE_POINTS // (len(names) + 1), 16, 1024))
    X = step.domain.sample(count, step.search_bounds())

    def mean(points: Array) -> Array:
        inputs = stretched(step, step.tensor(points), fit.modes[0].stretch)
        return fit.gp.latent(inputs).mean[:, 0].numpy(force=True)

    if len(X) < 2 or not (variance := (base := mean(X)).var()) > 0:
        return dict.fromkeys(names, 0.0)
    others = np.roll(X, 1, axis=0)
    changes = {name: mean(np.where(step.space.mask([name]), others, X)) - base for name in names}
    return {name: float(min(np.mean(change**2) / 2 / variance, 1)) for name, change in changes.items()}
