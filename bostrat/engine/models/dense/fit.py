"""Fit the dense GP to some outcomes, choosing a transform for each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from bostrat.engine.models.dense import likelihood
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.likelihood import Targets
from bostrat.engine.models.dense.prior import Prior
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData, TrainingData, thin
from bostrat.problem.expression import Array
from bostrat.strategy.model import Model
from bostrat.strategy.state import State


class _Attempt(NamedTuple):
    output: int
    transform: int
    theta: Array


@dataclass(frozen=True)
class _LastFit:
    """What a fit leaves for the next."""

    theta: list[list[float]]
    warps: list[int]
    """Each outcome's transform, by its position among those to choose from."""
    age: int
    """Fits since the last cold one, which had this many `rows`."""
    rows: int


_FITS = State("fits", dict[str, _LastFit], {})


def fit_dense(part: Model, data: TrainingData, step: Step) -> tuple[DenseGP, list[OutcomeTransform]]:
    """The fit starts from, and replaces, the last one with the same key.

    A warm fit keeps each outcome's transform. A cold one also tries every transform from the prior's centre.
    """
    key, X, outcomes, fits = data.key, data.X, data.outcomes, step.state[_FITS]
    prior, rows = Prior.of(part, step.space, X), thin(len(X), part.fit_rows)
    options = [each.transforms(X, part.warp) for each in outcomes]
    # The model gains a column with each borrowed task.
    remembered = key in fits and len(fits[key].theta[0]) == len(prior.centre)
    last = fits[key] if remembered else _LastFit([], [], age=0, rows=0)

    def best_of(attempts: list[_Attempt]) -> list[_Attempt]:
        """The likeliest attempt for each outcome, or nothing if one of them cannot be fitted."""
        tried = [(outcomes[output][rows], options[output][transform]) for output, transform, _ in attempts]
        starts, inputs = np.array([attempt.theta for attempt in attempts]), step.tensor(X[rows])
        targets = targets_of(part, step, tried)
        theta, loss = likelihood.fit(starts, inputs, targets, prior, part.fit_iterations)
        # These make the transforms comparable.
        jacobians = [np.log(transform.slope(each.values)).sum() for each, transform in tried]
        ranked = np.argsort(loss - jacobians)
        winners = [next(row for row in ranked if attempts[row].output == at) for at in range(len(outcomes))]
        fitted = (loss[winners] < likelihood.UNFIT).all()
        return [attempts[row]._replace(theta=theta[row]) for row in winners if fitted]

    warm = [
        _Attempt(output, min(transform, len(options[output]) - 1), np.array(theta))
        for output, (transform, theta) in enumerate(zip(last.warps, last.theta, strict=True))
    ]
    cold = [
        _Attempt(output, at, prior.centre) for output, each in enumerate(options) for at in range(len(each))
    ]
    recent = last.age + 1 < part.cold_every and last.rows <= len(X) < last.rows * part.cold_growth
    if recent and (found := best_of(warm)):
        age, cold_rows = last.age + 1, last.rows
    else:
        found, age, cold_rows = best_of(warm + cold), 0, len(X)
    if not found:
        step.note_fallback("the GP could not be fitted, so it uses the prior's hyperparameters")
        found = [attempt for attempt in cold if attempt.transform == 0]
    theta = np.array([each.theta for each in found])
    memory = _LastFit(theta.round(4).tolist(), [each.transform for each in found], age, cold_rows)
    step.state[_FITS] = {**fits, key: memory}
    transforms = [options[each.output][each.transform] for each in found]
    targets = targets_of(part, step, list(zip(outcomes, transforms, strict=True)))
    return _conditioned(step.tensor(X), targets, step.tensor(theta), rows), transforms


def targets_of(part: Model, step: Step, pairs: list[tuple[OutcomeData, OutcomeTransform]]) -> Targets:
    """Each outcome and its known noise, through its transform."""
    variance = np.array([each.variance(transform) for each, transform in pairs])
    return Targets(
        step.tensor(np.array([transform(each.values) for each, transform in pairs])),
        step.tensor(np.nan_to_num(variance) + part.noise_floor),
        step.tensor(np.isnan(variance)),
    )


def _conditioned(X: Tensor, targets: Targets, theta: Tensor, rows: Array) -> DenseGP:
    """The GP of all the results, with the constant mean of the `rows` that `theta` was fitted to."""
    mean, noise = likelihood.evaluate(theta, X[rows], targets[:, rows]).mean, targets.noise(theta)
    hyper = likelihood.hyperparameters(theta, mean)
    return DenseGP(X, targets.Y.T, noise.T, hyper, noise.median(dim=1).values)
