"""A small posterior as plain arrays, against which formulas are checked."""

import math
from dataclasses import replace

import numpy as np
import torch
from scipy import stats

import bostrat
from bostrat.engine.acquisition.base import acquire
from bostrat.engine.isolation import isolated
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.kernel import Hyperparameters
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy import Compute
from bostrat.study.client import EngineClient

GRID = np.linspace(0, 1, 21)[:, None]
INPUTS = [0.0, 0.25, 0.6, 0.8, 1.0]
NORMALS = stats.qmc.MultivariateNormalQMC(np.zeros(21), rng=0).random(2**15)


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def job_of(study):
    return EngineClient.of(study._state, study.choice.strategy, Compute(), trusted=True).loaded


class Bench:
    """A recipe's acquisition on a one-input grid, with its posterior as plain arrays."""

    def __init__(self, recipe, *, noise="none", extra=None, lengthscale=0.25, **fields):
        parameters = {"x": {"type": "real", "bounds": [0, 1], "step": 0.05}} | (extra or {})
        problem = {"parameters": parameters, "objectives": {"y": "maximize"}, "noise": noise} | fields
        recipe = {"name": recipe} if isinstance(recipe, str) else recipe
        study = bostrat.Study(problem, recipe | {"warp": False}, seed=0)
        study.add(
            {"x": x, "s": 1, "y": 3 * math.sin(5 * x), "z": x * x, "c": math.cos(6 * x)} for x in INPUTS
        )
        self.job = job_of(study)
        with isolated(self.job):
            self.step = Step(self.job)
            fitted = Surrogate.fit(self.step, self.step.data.trials)
        # A set kernel keeps the posterior wide enough for the references to be accurate.
        gp = fitted.model
        ones, lengthscales = (
            torch.ones_like(gp.hyper.mean),
            torch.full_like(gp.hyper.lengthscale, lengthscale),
        )
        hyper = Hyperparameters(lengthscales, ones, ones, 0.1 * ones, gp.hyper.mean)
        self.model = DenseGP(gp.X, gp.Y, gp.Y_noise, hyper, gp.noise)
        self.surrogate = replace(fitted, model=self.model, kernel=hyper, values=self.model.fitted)
        self.grid = np.hstack([GRID, np.ones((21, len(parameters) - 1))])
        posterior = self.model.latent(tensor(self.grid))
        self.means, self.covariances = posterior.mean.numpy().T, posterior.covariance().numpy()
        self.deviations = posterior.variance.sqrt().numpy().T
        self.mean, self.deviation, self.covariance = self.means[0], self.deviations[0], self.covariances[0]
        self.open = ~np.isin(GRID[:, 0].round(2), INPUTS)
        self.measured = np.flatnonzero(~self.open)

    def scores(self, X=None, pending=None):
        """Never as logarithms."""
        with isolated(self.job):
            score = acquire(
                replace(self.surrogate, X_pending=None if pending is None else tensor(pending)), self.step
            )
            values = score(self.step, self.grid if X is None else X)
        return np.exp(values) if score.log else values

    def samples(self, output=0):
        values, vectors = np.linalg.eigh(self.covariances[output])
        normals = np.random.default_rng(output).permutation(NORMALS) if output else NORMALS
        return self.means[output] + normals @ (vectors * np.sqrt(values.clip(min=0))).T


def improvement(mean, deviation, best):
    u = (mean - best) / deviation
    return deviation * (stats.norm.pdf(u) + u * stats.norm.cdf(u))
