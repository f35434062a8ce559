"""What the model predicts, in the user's units."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from bostrat.engine.analysis.density import Observations
from bostrat.engine.analysis.outputs import Output, Outputs
from bostrat.engine.analysis.preferences import learned
from bostrat.engine.isolation import isolated
from bostrat.engine.job import Job
from bostrat.engine.models.safe_set import SafeSet
from bostrat.engine.models.tolerance import perturbed
from bostrat.engine.step import Step
from bostrat.problem import Params
from bostrat.problem.expression import Array, Expression
from bostrat.problem.replicates import Noise, replicates, settings

_CHUNK = 500
_BAND = np.array([0.025, 0.5, 0.975])
_DRAWS = 199
"""How many equally likely values of each outcome a formula, or an average, is worked out from."""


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


def estimate(
    outputs: Outputs, points: list[Params], outcomes: Sequence[str], *, as_held: bool = False
) -> Estimate:
    """An outcome that no result has is NaN. `as_held` gives the means over the parameters' tolerances."""
    outputs = outputs.covering(points)
    step, problem = outputs.step, outputs.step.problem
    with isolated(step.job), torch.no_grad():
        X = step.tensor(step.space.encode(points))
        averaged = as_held and bool(problem.tolerances)
        simulation = _Simulation(
            outputs, perturbed(step, X) if averaged else X[:, None], None if averaged else points
        )
        low, centre, high = np.stack(
            [
                simulation.band(name)
                if averaged or name in problem.formulas or problem.all_outcomes[name].type == "binary"
                else _quantiles(outputs.outcomes[name], X, _BAND, points)
                for name in outcomes
            ],
            axis=-1,
        )
        if problem.safety:
            feasibility, noisy = SafeSet(step).chance(X.numpy(force=True)), True
        else:
            feasibility = simulation.feasibility()
            named = problem.inputs_of(name for each in simulation.requirements for name in each.names)
            judged = (*outputs.constraints, *(outputs.outcomes[name] for name in named))
            noisy = any(each.seems_noisy for each in judged if len(each.data))
        outliers = [
            {trial: each.sign * value for trial, value in each.fit.outliers.items()}
            if each and len(each.data)
            else {}
            for each in map(outputs.outcomes.get, outcomes)
        ]
    return Estimate(centre, low, high, feasibility, noisy, outliers)


class _Simulation:
    """Equally likely values of the outcomes, at each of the `N × K × d` settings that `N` points may have.

    Outcomes are independent of each other. One outcome errs alike at all of a point's settings, which lie
    close. `points` are the user's settings, if `K` is 1.
    """

    def __init__(self, outputs: Outputs, X: Tensor, points: list[Params] | None) -> None:
        self.outputs, self.X, self.points, self.problem = (
            outputs,
            X.flatten(end_dim=1),
            points,
            outputs.step.problem,
        )
        self.shape = (_DRAWS, *X.shape[:2])
        pairs = zip(self.problem.requirements, self.problem.expanded_requirements, strict=True)
        self.requirements = [whole for each, whole in pairs if self.problem.formulas.keys() & each.names]
        self._columns: dict[str, Array] = {}

    def band(self, name: str) -> Array:
        """`3 × N`: the low, centre and high values of an outcome's mean over the settings."""
        formula = self.problem.formulas.get(name) or Expression("name", value=name)
        values = self._shaped(formula(self._read(formula.names))).mean(axis=-1)
        band = np.nanquantile(np.where(np.isfinite(values), values, np.nan), _BAND, axis=0, method="hazen")
        if self.problem.all_outcomes[name].type == "binary":  # the chance of a pass is a mean
            chance = values.mean(axis=0)
            return np.array([np.minimum(band[0], chance), chance, np.maximum(band[2], chance)])
        inputs = [self.outputs.outcomes[each] for each in self.problem.inputs_of([name])]
        if self.points and not any(len(each.data) and each.seems_noisy for each in inputs):
            return _around(_measured(self.outputs.step, name, self.points, ()), band, _BAND)
        return np.asarray(band)

    def feasibility(self) -> Array:
        """The chance that the outcome constraints hold, at each of the `N` points."""
        logs = torch.cat([log_feasibility(self.outputs, chunk) for chunk in self.X.split(_CHUNK)])
        chance = logs.exp().numpy(force=True).reshape(self.shape[1:])
        if met := [self._shaped(each.holds(self._read(each.names))) for each in self.requirements]:
            chance = chance * np.all(met, axis=0).mean(axis=0)
        return np.asarray(chance.mean(axis=-1))

    def _shaped(self, values: Array) -> Array:
        return np.broadcast_to(values, (_DRAWS, len(self.X))).reshape(self.shape)

    def _read(self, names: Sequence[str]) -> dict[str, Array]:
        space, shares = self.outputs.step.space, (np.arange(_DRAWS) + 0.5) / _DRAWS
        for name in (name for name in names if name not in self._columns):
            if output := self.outputs.outcomes.get(name):
                draws = _quantiles(output, self.X, shares, self.points)
                self._columns[name] = np.random.default_rng(output.position).permutation(draws)
            elif self.points:
                self._columns |= space.gather(self.points, [name])
            else:
                self._columns |= space.columns(self.X.numpy(force=True), [name], relaxed=True)
        return self._columns


def _quantiles(output: Output, X: Tensor, shares: Array, points: list[Params] | None) -> Array:
    """`len(shares) × len(X)`, for shares that rise and are symmetric about a half."""
    if not len(output.data):
        return np.full((len(shares), len(X)), np.nan)
    scale, step = output.data.outcome.scale, output.step
    band = np.sort(output.sign * output.posterior.quantiles(X, shares.tolist()), axis=0)
    for peak in output.fit.peaks:
        band[:, (X.numpy(force=True) == peak.X[0]).all(axis=1)] = _own_band(output, peak, shares)[:, None]
    if points and not (output.seems_noisy or (scale.is_binary and output.noise is not Noise.ABSENT)):
        measured = _measured(step, output.name, points, output.fit.outliers)
        exact = output.noise is Noise.ABSENT
        band = np.where(np.isnan(measured), band, measured) if exact else _around(measured, band, shares)
    return np.asarray(band.clip(*step.problem.all_outcomes[output.name].limits))


def _measured(step: Step, name: str, points: list[Params], outliers: Container[int]) -> Array:
    """The result at each point; NaN where there is none, or only a bound."""
    completed, inputs = step.data.with_status("completed"), step.problem.inputs_of([name])
    kept = (each for each in completed if name in each.values and each.id not in outliers)
    known = {
        settings(first.params): first.values[name]
        for first, *_ in replicates(each for each in kept if each.censored.keys().isdisjoint(inputs))
    }
    return np.array([known.get(settings(params), np.nan) for params in points])


def _around(measured: Array, band: Array, shares: Array) -> Array:
    """`band`, with each measurement as its median."""
    side = np.sign(shares - 0.5)[:, None]
    return np.where(np.isnan(measured), band, np.where(side * (band - measured) > 0, band, measured))


def _own_band(output: Output, peak: Observations, shares: Array) -> Array:
    """From replicates alone, with the noise of the other results if that is larger than theirs."""
    mode, values = output.fit.modes[0], peak.outcome.values
    usual = np.sqrt(output.fit.noise(mode, peak.X)) / mode.transform.slope(values)
    std = max(np.where(np.isnan(peak.outcome.std), usual, peak.outcome.std).max(), values.std(ddof=1))
    reach = stats.t.ppf(shares, output.posterior.degrees) * std / math.sqrt(len(values))
    return np.asarray(output.sign * values.mean() + reach)


def log_feasibility(outputs: Outputs, X: Tensor) -> Tensor:
    """A constraint that was never measured has even odds."""
    total = torch.zeros_like(X[:, 0])
    for each in outputs.constraints:
        total = total + (each.posterior.log_chance_below(X, 0.0) if len(each.data) else math.log(0.5))
    return total


def utility(job: Job, points: list[Params]) -> Estimate:
    """In units where the better of two trials that lie 1 apart wins three times in four."""
    with learned(job.covering(points)) as preferences, torch.no_grad():
        X = preferences.step.tensor(preferences.step.space.encode(points))
        mean, std = (each[:, None].numpy(force=True) for each in (preferences.mean(X), preferences.std(X)))
    reach = stats.norm.ppf(0.975) * std
    return Estimate(mean, mean - reach, mean + reach, np.ones(len(points)), False, [{}])
