"""The posterior's modes: the likeliest hyperparameters on each scale, and how well each explains the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from scipy import special
from scipy.spatial.distance import cdist
from torch import Tensor

from bostrat.engine.analysis.density import Density, Observations
from bostrat.engine.models.dense import likelihood
from bostrat.engine.models.transforms import OutcomeTransform, unbounded_transforms
from bostrat.engine.step import Step
from bostrat.problem.expression import Array

SCREENED_ROWS = 100
"""The most results on which every scale is tried."""
_NONLINEAR_ODDS = 4.0
"""The log odds against each nonlinear transform, as one can always be found that flatters a few results."""
_RESOLUTION, _APART = 1e-4, 0.03
"""As shares of the standard deviation of the results, and of the range of an input."""
_STRETCHES = (0.0, 8.0, 50.0, 400.0)
_NEGLIGIBLE = 8.0
_TEMPERATURE = 2.0
"""A mode's height overstates its weight, as it leaves out the mode's width."""


@dataclass(frozen=True)
class Mode:
    transform: OutcomeTransform
    stretch: float
    """How far the cheap end of each fidelity is spread out."""
    theta: Array
    log_evidence: float = -np.inf
    """The log posterior density, of the values in the user's units so that transforms can be compared."""


def stretched(step: Step, X: Tensor, stretch: float) -> Tensor:
    """Results change fastest at the cheap end of a fidelity, so its axis may be nearer a logarithm."""
    if not stretch:
        return X
    extra = (0, X.shape[-1] - step.space.width)
    columns, flipped = (
        step.tensor(np.pad(each, extra)) > 0 for each in (step.domain.fidelity, step.domain.target < 0.5)
    )
    return torch.where(columns, (stretch * torch.where(flipped, 1 - X, X)).asinh() / np.arcsinh(stretch), X)


def density_of(step: Step, data: Observations, modes: Sequence[Mode], inputs: Array | None = None) -> Density:
    """The modes must share their stretch. `inputs` stand in for the settings."""
    X = stretched(step, step.tensor(data.X if inputs is None else inputs), modes[0].stretch)
    return Density(step, data, X.numpy(force=True), [mode.transform for mode in modes])


def find_modes(step: Step, data: Observations, inputs: Array | None = None) -> list[Mode]:
    """Those that matter, likeliest first. `inputs` stand in for the settings."""
    outcome, rows = data.outcome, data.sample(SCREENED_ROWS)
    typical, inputs = _spread_out(data.X), data.X if inputs is None else inputs
    if outcome.scale.link:
        transforms = outcome.transforms(data.X, allowed=False)
    else:
        transforms = unbounded_transforms(
            outcome.values, data.X, outcome.role, outcome.typical_noise, typical
        )
    fidelities = inputs[:, : step.space.width][:, step.domain.fidelity]
    stretches = _STRETCHES if fidelities.std(axis=0).any() else (0.0,)
    starts = Density(step, data, inputs, []).starts[: 1 + np.isnan(outcome.std).any()]
    scales = product(transforms[: None if step.strategy.model.warp else 1], stretches, starts)
    return _climbed(step, data[rows], [Mode(*each) for each in scales], inputs[rows])


def _spread_out(X: Array) -> Array:
    """One row of each tight cluster."""
    close, kept = cdist(X, X, "chebyshev") < _APART, list[int]()
    for row in range(len(X)):
        if not close[row, kept].any():
            kept.append(row)
    return np.array(kept)


def refined(step: Step, data: Observations, modes: list[Mode], inputs: Array | None = None) -> list[Mode]:
    """The leading modes, moved to where all the results that hyperparameters are fitted on put them."""
    if len(rows := data.sample(step.strategy.model.fit_rows)) <= SCREENED_ROWS:
        return modes
    inputs = data.X if inputs is None else inputs
    # Detail that fewer results took for noise may now be resolved.
    afresh = replace(modes[0], theta=Density(step, data, inputs, []).exact_start)
    return _climbed(step, data[rows], [*modes[:2], afresh], inputs[rows])


def weights_of(modes: Sequence[Mode]) -> Array:
    """Each mode's share of the posterior."""
    return np.asarray(special.softmax([mode.log_evidence / _TEMPERATURE for mode in modes]))


def _climbed(step: Step, data: Observations, starts: Sequence[Mode], inputs: Array) -> list[Mode]:
    """The mode near each start, likeliest first, less those that hardly matter."""
    # Or a scale could win merely by magnifying a converged cluster.
    modes, resolution = [], _RESOLUTION * data.outcome.values.clip(*starts[0].transform.clip).std()
    resolution *= data.outcome.scale.link is None
    for stretch in dict.fromkeys(start.stretch for start in starts):
        batch = [start for start in starts if start.stretch == stretch]
        density = replace(density_of(step, data, batch, inputs), resolution=resolution)
        theta, iterations = np.array([start.theta for start in batch]), step.strategy.model.fit_iterations
        theta, losses = likelihood.minimise(density.loss, theta, density.bounds, len(data), iterations)
        for start, row, loss in zip(batch, theta, losses, strict=True):
            log_jacobian = np.log(start.transform.slope(data.outcome.values)).sum()
            penalty = _NONLINEAR_ODDS * (type(start.transform) is not OutcomeTransform)
            # The constant mean is integrated out under a flat prior, which takes one row's units with it.
            log_evidence = log_jacobian * (1 - 1 / len(data)) - loss - penalty
            modes.append(replace(start, theta=row, log_evidence=float(log_evidence)))
    best, *others = sorted(modes, key=lambda mode: -mode.log_evidence)
    return [best, *(mode for mode in others if mode.log_evidence > best.log_evidence - _NEGLIGIBLE)]
