"""What the model predicts, in the user's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from bostrat.engine.analysis.density import Observations
from bostrat.engine.analysis.outputs import Output, Outputs
from bostrat.engine.analysis.preferences import learned
from bostrat.engine.generators import eubo
from bostrat.engine.isolation import isolated
from bostrat.engine.job import Job
from bostrat.engine.models.failure import FailureClassifier
from bostrat.engine.models.safe_set import SafeSet
from bostrat.engine.optim.score import Score, maximize
from bostrat.engine.step import Step
from bostrat.errors import BostratError
from bostrat.problem import Params
from bostrat.problem.expression import Array
from bostrat.problem.replicates import Noise, replicates, settings

_CHUNK, _START_POINTS = 500, 5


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
    """Per outcome, the trials that are left out, and what the other results suggest for them."""


def estimate(outputs: Outputs, points: list[Params], outcomes: Sequence[str]) -> Estimate:
    """An outcome that no result has is NaN."""
    outputs = outputs.covering(points)
    step = outputs.step
    with isolated(step.job), torch.no_grad():
        X, chosen = step.tensor(step.space.encode(points)), [outputs.outcomes[name] for name in outcomes]
        low, centre, high = np.stack([_band(each, points, X) for each in chosen], axis=-1)
        if step.problem.safety:
            feasibility, noisy = SafeSet(step).chance(X.numpy(force=True)), True
        else:
            logs = torch.cat([_log_feasibility(outputs, chunk) for chunk in X.split(_CHUNK)])
            feasibility = logs.exp().numpy(force=True)
            noisy = any(each.seems_noisy for each in outputs.constraints if len(each.data))
        outliers = [
            {trial: each.sign * value for trial, value in each.fit.outliers.items()} if len(each.data) else {}
            for each in chosen
        ]
    return Estimate(centre, low, high, feasibility, noisy, outliers)


def _band(output: Output, points: list[Params], X: Tensor) -> Array:
    """`3 × len(X)`: the low, centre and high values."""
    if not len(output.data):
        return np.full((3, len(X)), np.nan)
    band = np.sort(output.sign * output.posterior.quantiles(X), axis=0)
    for peak in output.fit.peaks:
        band[:, (X.numpy(force=True) == peak.X[0]).all(axis=1)] = _own_band(output, peak)[:, None]
    if output.seems_noisy:
        return band
    name, completed = output.name, output.step.data.with_status("completed")
    kept = (trial for trial in completed if name in trial.values and trial.id not in output.fit.outliers)
    known = {settings(first.params): first.values[name] for first, *_ in replicates(kept)}
    measured = np.array([known.get(settings(params), np.nan) for params in points])
    if output.noise is Noise.ABSENT:
        return np.where(np.isnan(measured), band, measured)
    centre = np.where(np.isnan(measured), band[1], measured)
    return np.stack([np.minimum(band[0], centre), centre, np.maximum(band[2], centre)])


def _own_band(output: Output, peak: Observations) -> Array:
    """From replicates alone, with the noise of the other results if that is larger than theirs."""
    mode, values = output.fit.modes[0], peak.outcome.values
    usual = np.sqrt(output.fit.noise(mode, peak.X)) / mode.transform.slope(values)
    std = max(np.where(np.isnan(peak.outcome.std), usual, peak.outcome.std).max(), values.std(ddof=1))
    reach = stats.t.ppf(0.975, output.posterior.degrees) * std / math.sqrt(len(values))
    return np.asarray(output.sign * values.mean() + reach * np.array([-1, 0, 1]))


def _log_feasibility(outputs: Outputs, X: Tensor) -> Tensor:
    """A constraint that was never measured has even odds."""
    total = torch.zeros_like(X[:, 0])
    for each in outputs.constraints:
        total = total + (each.posterior.log_chance_below(X, 0.0) if len(each.data) else math.log(0.5))
    return total


def optimum(outputs: Outputs, confidence: float) -> Params:
    """The allowed point with the best posterior mean among those likely enough to be feasible."""
    with isolated(job := outputs.step.job):
        step = Step(job)  # with a generator of its own, so that the answer does not depend on earlier ones
        step.candidates.avoid(step.data.with_status("failed") + step.data.with_status("stopped"))
        if job.problem.safety:
            return _surest(step)
        (output,), failures = outputs.objectives, FailureClassifier.fit(step)
        leading, target = output.posterior.components[0], step.problem.objectives[output.name].target

        def penalised_mean(X: Tensor) -> Tensor:
            mean = output.posterior.marginals(leading, X[:, 0])[0].mean(-1)
            value = mean if target is None else -(mean - float(leading.transform(target))).abs()
            log_chance = _log_feasibility(outputs, X[:, 0])
            if failures:
                log_chance = log_chance + failures.log_probability(X[:, 0])
            return value - 100 * (math.log(confidence) - log_chance).clamp_min(0)

        score, tried = Score(penalised_mean), output.fit.data.X
        start_points = tried[np.argsort(-score(step, tried), kind="stable")[:_START_POINTS]]
        (found,) = maximize(step, score, step.search_bounds(), start_points, output.fit.lengthscale)
        return _best_of(step, score, found)


def _surest(step: Step) -> Params:
    """The safe point with the best pessimistic bound."""
    known = SafeSet(step)
    safe, _ = known.survey()
    if not len(safe := safe[step.candidates.is_new(safe)]):
        raise BostratError("no point is known to be safe")
    return step.space.decode(safe[[known.bound(safe, -1).argmax()]])[0] | step.problem.fidelities


def most_liked(job: Job) -> Params:
    """The allowed point with the highest learned utility."""
    with learned(job) as preferences:
        preferences.step.candidates.avoid(preferences.step.data.with_status("failed"))
        score = Score(lambda X: preferences.mean(X[:, 0]))
        found = eubo.search(preferences, score, eubo.favourites(preferences))
        return _best_of(preferences.step, score, found)


def _best_of(step: Step, score: Score, found: Array | None) -> Params:
    """What the search found, unless a completed trial scores higher."""
    known = step.data.inputs(trial for trial in step.data.with_status("completed") if trial.admissible)
    X = np.vstack([known[step.domain.at_target(known)], *([] if found is None else [found])])
    if not len(X):
        raise BostratError("no point was found that meets the constraints")
    return step.space.decode(X[[score(step, X).argmax()]])[0] | step.problem.fidelities


def utility(job: Job, points: list[Params]) -> Estimate:
    """In units where the better of two trials that lie 1 apart wins three times in four."""
    with learned(job.covering(points)) as preferences, torch.no_grad():
        X = preferences.step.tensor(preferences.step.space.encode(points))
        mean, std = (each[:, None].numpy(force=True) for each in (preferences.mean(X), preferences.std(X)))
    reach = stats.norm.ppf(0.975) * std
    return Estimate(mean, mean - reach, mean + reach, np.ones(len(points)), False, [{}])
