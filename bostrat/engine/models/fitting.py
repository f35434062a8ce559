"""Fit the dense GP to some series of values, choosing a warp for each."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch

from bostrat.engine.models import likelihood
from bostrat.engine.models.dense import DenseGP
from bostrat.engine.models.likelihood import Targets
from bostrat.engine.models.prior import Prior
from bostrat.engine.models.warps import PowerWarp, Role, Warp, candidate_warps
from bostrat.engine.plan import Plan
from bostrat.problem.expression import Array

_COLD_GROWTH = 1.15
"""Hyperparameters also start afresh once the data has grown by this factor."""


@dataclass(frozen=True)
class Series:
    """One thing to model, a value per row."""

    values: Array
    """NaN where there is none, which only `fit_with_gaps` allows."""
    deviation: Array
    """The known noise; NaN where it is to be inferred."""
    role: Role
    projected: Array | None = None
    """Which values are guesses, with their doubt as the deviation."""

    @classmethod
    def inferred(cls, values: Array) -> Series:
        return cls(values, np.full(len(values), np.nan), "linear")

    @property
    def present(self) -> Array:
        return ~np.isnan(self.values)

    @property
    def measured(self) -> Array:
        return self.present if self.projected is None else self.present & ~self.projected

    @property
    def typical_noise(self) -> float:
        """The known standard deviation; 0 if it is mostly to be inferred."""
        noise = np.nan_to_num(self.deviation[self.measured])
        return float(np.median(noise)) if len(noise) else 0.0

    def warps(self, X: Array, allowed: bool | Literal["power"]) -> list[Warp]:
        warps = candidate_warps(self.values, X, self.role, self.typical_noise)
        if allowed == "power" and self.role == "objective":
            return [PowerWarp.fit(warps[0], self.values)]
        return warps[: None if allowed else 1]

    def __getitem__(self, rows: Array) -> Series:
        projected = None if self.projected is None else self.projected[rows]
        return Series(self.values[rows], self.deviation[rows], self.role, projected)


class _Attempt(NamedTuple):
    output: int
    warp: int
    theta: Array


class _Memory(NamedTuple):
    """What a fit leaves in the state for the next."""

    theta: list[list[float]]
    warps: list[int]
    age: int
    """Fits since the last cold one, which had this many `rows`."""
    rows: int


def fit_dense(plan: Plan, key: str, X: Array, series: list[Series]) -> tuple[DenseGP, list[Warp]]:
    """Rows come best first. The fit starts from, and replaces, the state kept under `key`.

    A warm fit keeps each series' warp. A cold one also tries every warp from the prior's centre.
    """
    part, fits = plan.strategy.model, plan.state.get("fits", {})
    prior, rows = prior_for(plan, X), thin(len(X), part.fit_rows)
    options = [each.warps(X, part.warp) for each in series]
    # The model gains a column with each borrowed task.
    remembered = key in fits and len(fits[key]["theta"][0]) == len(prior.centre)
    last = _Memory(**fits[key]) if remembered else _Memory([], [], age=0, rows=0)

    def best_of(attempts: list[_Attempt]) -> list[_Attempt]:
        """The likeliest attempt for each series, or nothing if one of them cannot be fitted."""
        tried = [(series[output][rows], options[output][warp]) for output, warp, _ in attempts]
        starts, inputs = np.array([attempt.theta for attempt in attempts]), plan.tensor(X[rows])
        theta, loss = likelihood.fit(starts, inputs, targets_of(plan, tried), prior, part.fit_iterations)
        jacobians = [np.log(warp.slope(each.values)).sum() for each, warp in tried]  # make warps comparable
        ranked = np.argsort(loss - jacobians)
        winners = [next(row for row in ranked if attempts[row].output == at) for at in range(len(series))]
        fitted = (loss[winners] < likelihood.UNFIT).all()
        return [attempts[row]._replace(theta=theta[row]) for row in winners if fitted]

    warm = [
        _Attempt(output, min(warp, len(options[output]) - 1), np.array(theta))
        for output, (warp, theta) in enumerate(zip(last.warps, last.theta, strict=True))
    ]
    cold = [
        _Attempt(at, warp, prior.centre) for at, warps in enumerate(options) for warp in range(len(warps))
    ]
    recent = last.age + 1 < part.cold_every and last.rows <= len(X) < last.rows * _COLD_GROWTH
    if recent and (found := best_of(warm)):
        age, cold_rows = last.age + 1, last.rows
    else:
        found, age, cold_rows = best_of(warm + cold), 0, len(X)
    if not found:
        plan.fell_back("the GP could not be fitted, so it uses the prior's hyperparameters")
        found = [attempt for attempt in cold if attempt.warp == 0]
    theta = np.array([each.theta for each in found])
    memory = _Memory(theta.round(4).tolist(), [each.warp for each in found], age, cold_rows)
    plan.state["fits"] = {**fits, key: memory._asdict()}
    warps = [options[each.output][each.warp] for each in found]
    return _condition(plan, X, targets_of(plan, list(zip(series, warps, strict=True))), theta, rows), warps


def prior_for(plan: Plan, X: Array) -> Prior:
    return Prior.of(plan.space, plan.strategy.model.noise_floor, tasks=X.shape[1] - plan.space.width)


def thin(count: int, limit: int) -> Array:
    """At most `limit` of `count` ranked rows: the best, and an even sample of the rest."""
    if count <= limit:
        return np.arange(count)
    best = limit // 3
    return np.concatenate([np.arange(best), np.linspace(best, count - 1, limit - best).astype(int)])


def targets_of(plan: Plan, warped: list[tuple[Series, Warp]]) -> Targets:
    variance = np.array([(each.deviation * warp.slope(each.values)) ** 2 for each, warp in warped])
    return Targets(
        plan.tensor(np.array([warp(each.values) for each, warp in warped])),
        plan.tensor(np.nan_to_num(variance).clip(max=1e12) + plan.strategy.model.noise_floor),
        plan.tensor(np.isnan(variance)),
    )


def _condition(plan: Plan, X: Array, targets: Targets, found: Array, rows: Array) -> DenseGP:
    theta, inputs = plan.tensor(found), plan.tensor(X)
    mean = likelihood.evaluate(theta, inputs[rows], targets[:, rows]).mean
    noise = targets.noise(theta)
    return DenseGP(
        inputs,
        targets.Y.T,
        noise.T,
        likelihood.hyperparameters(theta, mean),
        torch.median(noise, dim=1).values,
    )
