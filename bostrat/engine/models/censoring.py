"""Results that are only bounds, and passes and fails, as measurements that any model can take.

A bound says on which side of it a measurement fell (Tobin 1958), and a pass says the same of a hidden value
with unit noise. Expectation propagation (Minka 2001) finds the value and the noise of an ordinary
measurement that would tell the default GP as much.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import special, stats

from bostrat.engine.models.dense.fit import fit_dense
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.missing import prior_gp
from bostrat.engine.models.scales import SUREST, TYPICAL_PROBIT
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData, TrainingData
from bostrat.problem.expression import Array

_SWEEPS, _DAMPING = 8, 0.5
_VAGUEST, _LEAST_NOISE = 100.0, 1e-4
"""The most variance of a stand-in, and the least noise of a bound, as shares of the results' variance."""


def uncensored(step: Step, X: Array, outcome: OutcomeData, key: str) -> OutcomeData:
    """`outcome`, with a stand-in for each bound. `key` tells its fit from the ask's others."""
    if outcome.sides is None or not (outcome.sides * outcome.present).any():
        return outcome
    rows, link = np.flatnonzero(outcome.present), outcome.scale.link
    known = replace(outcome, role="linear")[rows]
    sides, bounds = outcome.sides[rows], known.values
    if link and outcome.scale.is_binary:
        bounds = link.inverse(np.zeros(len(rows)))
        known = replace(known, values=link.inverse(TYPICAL_PROBIT * sides), std=np.full(len(rows), np.nan))
    else:
        known = replace(known, std=known.std if outcome.std.all() else np.where(sides, np.nan, known.std))
    gp, (transform,) = fit_dense(step.strategy.model, TrainingData(f"{key} bounds", X[rows], [known]), step)
    noise = gp.Y_noise[:, 0].numpy(force=True).clip(min=_LEAST_NOISE)
    if outcome.scale.is_binary:
        noise = np.full(len(rows), transform.scale**-2)
        if not np.ptp(sides):  # a fit to passes alone would be sure of them everywhere
            gp = DenseGP(gp.X, gp.Y, gp.Y_noise + 1, prior_gp(step.strategy.model, step, X).hyper, gp.noise)
    mean, variance = _sites(step, gp, sides, transform(bounds), noise)
    if outcome.scale.is_binary:
        mean = mean.clip(*(np.array([-SUREST, SUREST]) - transform.shift) / transform.scale)

    values, std, replaced = outcome.values.copy(), outcome.std.copy(), rows[sides != 0]
    values[replaced] = transform.inverse(mean)
    std[replaced] = np.sqrt(variance) / transform.slope(values[replaced])
    projected = outcome.present & ~outcome.measured
    projected[replaced] = True
    return replace(outcome, values=values, std=std, projected=projected, sides=None)


@torch.no_grad()
def _sites(step: Step, gp: DenseGP, sides: Array, bounds: Array, noise: Array) -> tuple[Array, Array]:
    """The means and variances that stand in for the rows whose `sides` are not 0."""
    rows = np.flatnonzero(sides)
    sides, bounds, noise = sides[rows], bounds[rows], noise[rows]
    Y, Y_noise = (each[:, 0].numpy(force=True).copy() for each in (gp.Y, gp.Y_noise))
    Y_noise[rows] = np.maximum(noise, 0.1)
    for _ in range(_SWEEPS):
        gp = DenseGP(gp.X, step.tensor(Y[:, None]), step.tensor(Y_noise[:, None]), gp.hyper, gp.noise)
        mean, std = (each[:, 0].numpy(force=True)[rows] for each in gp.leave_one_out())
        cavity = (std**2 - Y_noise[rows]).clip(min=0)
        site_mean, site_variance = matched_site(mean, cavity, sides, bounds, noise)
        old, new = _DAMPING / Y_noise[rows], (1 - _DAMPING) / site_variance.clip(max=_VAGUEST)
        Y[rows], Y_noise[rows] = (old * Y[rows] + new * site_mean) / (old + new), 1 / (old + new)
    return Y[rows], Y_noise[rows]


def matched_site(
    mean: Array, variance: Array, sides: Array, bounds: Array, noise: Array
) -> tuple[Array, Array]:
    """The measurement that moves a normal's two moments as far as knowing its side of a bound does."""
    spread = np.sqrt(variance + noise)
    z = (sides * (mean - bounds) / spread).clip(-30, 30)
    hazard = np.exp(stats.norm.logpdf(z) - special.log_ndtr(z))
    site_variance = spread**2 / (hazard * (hazard + z)).clip(1e-300, 1) - variance
    return bounds + sides * spread * (z + 1 / (hazard + z)), site_variance
