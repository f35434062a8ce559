"""What the model believes, in the user's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from bostrat.engine.analysis.likelihood import TrainingData
from bostrat.engine.analysis.outputs import Output, Outputs
from bostrat.engine.job import Job, isolated
from bostrat.engine.plan import Plan
from bostrat.engine.preferences import learned
from bostrat.engine.safety import SafeSet
from bostrat.engine.schedules import eubo
from bostrat.engine.search.maximise import Score, maximise
from bostrat.engine.survival import Survival
from bostrat.errors import BostratError
from bostrat.problem import Params
from bostrat.problem.amendment import covering
from bostrat.problem.expression import Array
from bostrat.problem.replicates import Noise, replicates, settings

_CHUNK, _CENTRES = 500, 5


@dataclass(frozen=True)
class Estimate:
    """A row per point and a column per outcome.

    The centre is the posterior median or, at a setting whose result seems exact, that result.
    """

    centre: Array
    low: Array
    high: Array
    feasibility: Array
    noisy_constraints: bool
    outliers: list[dict[int, float]]
    """Per outcome, the trials that are not believed, and what the other results suggest for them."""


def estimate(outputs: Outputs, points: list[Params], outcomes: Sequence[str]) -> Estimate:
    """An outcome that no result has is NaN."""
    outputs = outputs.covering(points)
    plan = outputs.plan
    with isolated(plan.job), torch.no_grad():
        X, chosen = plan.tensor(plan.space.encode(points)), [outputs.outcomes[name] for name in outcomes]
        low, centre, high = np.stack([_band(each, points, X) for each in chosen], axis=-1)
        if plan.problem.safety:
            feasibility, in_doubt = SafeSet.of(plan).chance(X.numpy(force=True)), True
        else:
            logs = torch.cat([_log_feasibility(outputs, chunk) for chunk in X.split(_CHUNK)])
            feasibility = logs.exp().numpy(force=True)
            in_doubt = any(each.seems_noisy for each in outputs.constraints if len(each.data))
        outliers = [
            {trial: each.sign * value for trial, value in each.fit.outliers.items()} if len(each.data) else {}
            for each in chosen
        ]
    return Estimate(centre, low, high, feasibility, in_doubt, outliers)


def _band(output: Output, points: list[Params], X: Tensor) -> Array:
    """`3 × len(X)`: the low, centre and high values."""
    if not len(output.data):
        return np.full((3, len(X)), np.nan)
    band = np.sort(output.sign * output.posterior.quantiles(X), axis=0)
    for peak in output.fit.peaks:
        band[:, (X.numpy(force=True) == peak.X[0]).all(axis=1)] = _own_band(output, peak)[:, None]
    if output.seems_noisy:
        return band
    believed = (
        trial
        for trial in output.plan.having("completed")
        if output.name in trial.values and trial.id not in output.fit.outliers
    )
    known = {settings(first.params): first.values[output.name] for first, *_ in replicates(believed)}
    measured = np.array([known.get(settings(params), np.nan) for params in points])
    if output.noise is Noise.ABSENT:
        return np.where(np.isnan(measured), band, measured)
    centre = np.where(np.isnan(measured), band[1], measured)
    return np.stack([np.minimum(band[0], centre), centre, np.maximum(band[2], centre)])


def _own_band(output: Output, peak: TrainingData) -> Array:
    """From replicates alone, with the noise of the other results if that is larger than theirs."""
    mode, values = output.fit.modes[0], peak.series.values
    usual = np.sqrt(output.fit.noise(mode, peak.X)) / mode.warp.slope(values)
    deviation = max(
        np.where(np.isnan(peak.series.deviation), usual, peak.series.deviation).max(), values.std(ddof=1)
    )
    reach = stats.t.ppf(0.975, output.posterior.degrees) * deviation / math.sqrt(len(values))
    return np.asarray(output.sign * values.mean() + reach * np.array([-1, 0, 1]))


def _log_feasibility(outputs: Outputs, X: Tensor) -> Tensor:
    """A constraint that was never measured has even odds."""
    total = torch.zeros_like(X[:, 0])
    for each in outputs.constraints:
        total = total + (each.posterior.log_chance_below(X, 0.0) if len(each.data) else math.log(0.5))
    return total


def optimum(outputs: Outputs, confidence: float) -> Params:
    """The allowed point with the best posterior mean among those likely enough to be feasible."""
    with isolated(job := outputs.plan.job):
        plan = Plan(job)  # with a generator of its own, so that the answer does not depend on earlier ones
        plan.avoid(plan.having("failed") + plan.having("stopped"))
        if job.problem.safety:
            return _surest(plan)
        (output,), survival = outputs.objectives, Survival.fit(plan)
        leading, target = output.posterior.components[0], plan.problem.objectives[output.name].target

        def penalised_mean(X: Tensor) -> Tensor:
            mean = output.posterior.marginals(leading, X[:, 0])[0].mean(-1)
            chance = _log_feasibility(outputs, X[:, 0]) + (
                survival.log_probability(X[:, 0]) if survival else 0
            )
            doubt = (math.log(confidence) - chance).clamp_min(0)
            return (mean if target is None else -(mean - float(leading.warp(target))).abs()) - 100 * doubt

        score, tried = Score(penalised_mean), output.fit.data.X
        centres = tried[np.argsort(-score(plan, tried), kind="stable")[:_CENTRES]]
        (found,) = maximise(plan, score, plan.confine(), centres, output.fit.lengthscale)
        return _best_of(plan, score, found)


def _surest(plan: Plan) -> Params:
    """The safe point with the best pessimistic bound."""
    known = SafeSet.of(plan)
    safe, _ = known.survey()
    if not len(safe := safe[plan.is_new(safe)]):
        raise BostratError("no point is known to be safe")
    return plan.space.decode(safe[[known.bound(safe, -1).argmax()]])[0] | plan.problem.fidelities


def most_liked(job: Job) -> Params:
    """The allowed point with the highest learned utility."""
    with learned(job) as taste:
        taste.plan.avoid(taste.plan.having("failed"))
        score = Score(lambda X: taste.mean(X[:, 0]))
        return _best_of(taste.plan, score, eubo.search(taste, score, eubo.favourites(taste)))


def _best_of(plan: Plan, score: Score, found: Array | None) -> Params:
    """What the search found, unless a completed trial scores higher."""
    known = plan.rows(trial for trial in plan.having("completed") if trial.admissible)
    X = np.vstack([known[plan.at_target(known)], *([] if found is None else [found])])
    if not len(X):
        raise BostratError("no point was found that meets the constraints")
    return plan.space.decode(X[[score(plan, X).argmax()]])[0] | plan.problem.fidelities


def utility(job: Job, points: list[Params]) -> Estimate:
    """In units where the better of two trials that lie 1 apart wins three times in four."""
    job = replace(job, problem=covering(job.problem, [*(trial.params for trial in job.trials), *points]))
    with learned(job) as taste, torch.no_grad():
        X = taste.plan.tensor(taste.plan.space.encode(points))
        mean, deviation = (each[:, None].numpy(force=True) for each in (taste.mean(X), taste.deviation(X)))
    reach = stats.norm.ppf(0.975) * deviation
    return Estimate(mean, mean - reach, mean + reach, np.ones(len(points)), False, [{}])
