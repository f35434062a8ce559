"""Which points are safe, under the priors that the problem declares. Nothing is fitted or transformed.

Given all earlier results, a point's outcome is normal, so a bound of Φ⁻¹(1 − risk/limits) standard deviations
keeps each trial's chance of harm within `risk`, on any domain and in any batch.
"""

import math
from functools import cached_property

import numpy as np
import torch
from scipy import stats
from scipy.spatial.distance import cdist
from torch import Tensor

from bostrat.engine.domain import Box
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.kernel import Hyperparameters
from bostrat.engine.models.dense.missing import UNSEEN
from bostrat.engine.step import Step
from bostrat.engine.training import outcome_data
from bostrat.errors import SpaceExhausted
from bostrat.problem.expression import Array
from bostrat.problem.trials import breaches

_FLOOR = 1e-8
_DISCREDITED, _IMPOSSIBLE = 2.0, 3.0
"""In standard deviations: how far past a limit a start may seem, and a breach may lie beyond its forecast."""
_NEIGHBOURS, _MAX_LISTED, _CHUNK = 2000, 100_000, 2000


class SafeSet:
    """Outputs are the problem's criteria, standardised by the prior."""

    def __init__(self, step: Step) -> None:
        problem = step.problem
        assert problem.safety is not None
        self.step, self.safety = step, problem.safety
        self.beta = float(stats.norm.isf(self.safety.risk / len(problem.limits)))
        """How many standard deviations the bounds lie from the mean."""
        self.limited = [problem.criteria.index(limit.outcome) for limit in problem.limits]
        """The output of each limit."""
        # A runaway often fails the trial, and its temperature counts all the more.
        self._measured = [trial for trial in step.data.history if trial.learn and trial.values]

    @cached_property
    def gp(self) -> DenseGP:
        step, problem, trials = self.step, self.step.problem, self._measured
        priors = [self.safety.prior[name] for name in problem.criteria]
        rough = step.tensor([prior.kernel == "matern52" for prior in priors])
        lengthscales = step.tensor(np.array([prior.unit_lengthscales(step.space) for prior in priors]))
        ones, zeros = torch.ones_like(rough), torch.zeros_like(rough)
        hyper = Hyperparameters(lengthscales, ones, detail=rough, trend=1 - rough, mean=zeros)
        # One unseen row, so that there is a model before any result.
        Y, noise = np.zeros((len(trials) + 1, len(priors))), np.full((len(trials) + 1, len(priors)), UNSEEN)
        usual = []
        for column, (name, prior) in enumerate(zip(problem.criteria, priors, strict=True)):
            outcome = outcome_data(problem, trials, name, "linear")
            rows = np.flatnonzero(outcome.present)
            Y[rows, column] = self._standard(name, outcome.values[rows])
            noise[rows, column] = (outcome.std[rows] / prior.deviation) ** 2 + _FLOOR
            usual.append(((problem.noise_level(name) or 0) / prior.deviation) ** 2)
        X = np.vstack([step.data.inputs(trials), np.zeros(step.space.width)])
        return DenseGP(step.tensor(X), step.tensor(Y), step.tensor(noise), hyper, step.tensor(usual) + _FLOOR)

    @cached_property
    def starts(self) -> Array:
        """The declared ones, less any at which a trial has failed or broken a limit."""
        step, X = self.step, self.step.space.encode(self.safety.starts(self.step.space))
        harmed = breaches(step.problem, self._measured) + step.data.with_status("failed")
        places = step.space.encode([row for each in harmed for row in (each.params, each.suggested) if row])
        if not len(X):
            return X
        return np.asarray(X[~_among(X, places) & (self._inside(X) > -_DISCREDITED).all(axis=1)])

    def check_prior(self) -> None:
        """A breach that the prior had all but ruled out shows that it promises nothing."""
        residuals = self.gp.standardised_residuals().numpy(force=True)
        for limit, column in zip(self.step.problem.limits, self.limited, strict=True):
            for trial, residual in zip(self._measured, residuals[:, column], strict=False):
                if limit.excess(trial.values) > 0 and -limit.side * residual > _IMPOSSIBLE:
                    raise SpaceExhausted(
                        f"trial {trial.id} broke the limit on {limit.outcome} by far more than its prior "
                        "allows, so no point is known to be safe; correct the result, or amend safety.prior "
                        "with a shorter lengthscale or a larger deviation"
                    )

    @torch.no_grad()
    def marginals(self, X: Array) -> tuple[Tensor, Tensor]:
        means, stds = zip(*map(self.gp.marginals, self.step.tensor(X).split(_CHUNK)), strict=True)
        return torch.cat(means), torch.cat(stds)

    def margins(self, mean: Tensor) -> Tensor:
        """`… × limits`: how far inside each limit the mean lies."""
        step, limits = self.step, self.step.problem.limits
        thresholds = step.tensor([float(self._standard(each.outcome, each.threshold)) for each in limits])
        return step.tensor([each.side for each in limits]) * (mean[..., self.limited] - thresholds)

    def assurance(self, X: Array) -> Array:
        """`len(X) × limits`: those margins, standardised. A start is sure, and nowhere near a failure is."""
        inside = np.where(_among(X, self.starts)[:, None], np.inf, self._inside(X))
        if len(failed := self.step.data.failed):
            scale = self.gp.hyper.lengthscale[self.limited].amin(0).numpy(force=True)
            to_harmless, to_failed = (
                cdist(X / scale, rows / scale).min(axis=1, initial=np.inf)
                for rows in (np.vstack([self.starts, self.step.data.completed]), failed)
            )
            inside[to_failed <= to_harmless] = -np.inf
        return inside

    def _inside(self, X: Array) -> Array:
        mean, std = self.marginals(X)
        return (self.margins(mean) / std[:, self.limited]).numpy(force=True)

    def chance(self, X: Array) -> Array:
        """At least this likely, no limit is broken."""
        return np.asarray((1 - stats.norm.sf(self.assurance(X)).sum(axis=1)).clip(min=0))

    def bound(self, X: Array, side: int) -> Array:
        """The objective's optimistic (1) or pessimistic (−1) bound, where larger is better."""
        (objective,), (mean, std) = self.step.problem.objectives.values(), self.marginals(X)
        return (objective.sign * mean + side * self.beta * std)[:, 0].numpy(force=True)

    def survey(self) -> tuple[Array, Array]:
        """Allowed points that are safe, and others that are not known to be."""
        self.check_prior()
        step, domain, box = self.step, self.step.domain, self.step.search_bounds()
        if domain.listed is not None:
            X = np.vstack([self.starts, domain.sample(_MAX_LISTED, box)])
        else:
            known = box.clip(np.vstack([self.starts, step.data.completed]))
            X = np.vstack([known, *self._near(known, box), domain.draw(256, box)])
            X = domain.allowed_near(box.clip(X), box)
        X = X[box.contains(X)]
        safe = (self.assurance(X) > self.beta).all(axis=1)
        return X[safe], X[~safe]

    def _near(self, known: Array, box: Box) -> list[Array]:
        """Points within about a lengthscale of the `known` ones, and some at other levels."""
        if not len(known):
            return []
        rng, ordered = self.step.rng, self.step.space.ordered
        start_points, lengthscale = rng.choice(known, _NEIGHBOURS), self.gp.hyper.lengthscale.amin(0)
        reach = lengthscale.numpy(force=True) * ordered / math.sqrt(max(ordered.sum(), 1))
        steps = rng.standard_normal(start_points.shape) * 50 ** -rng.random((_NEIGHBOURS, 1))
        return [start_points + steps * reach, self.step.domain.perturb(start_points[::4], box)]

    def _standard(self, outcome: str, values: Array | float) -> Array:
        prior, mean = self.safety.prior[outcome], self.safety.prior[outcome].mean
        if mean is None:  # an objective without a limit plays no part in safety, so its first result will do
            thresholds = [limit.threshold for limit in self.step.problem.limits if limit.outcome == outcome]
            results = (trial.values for trial in self.step.data.with_status("completed"))
            mean = [*thresholds, *(each[outcome] for each in results if outcome in each), 0.0][0]
        return np.asarray((values - mean) / prior.deviation)


def _among(X: Array, rows: Array) -> Array:
    """Which of `X` are, but for rounding, one of `rows`."""
    return np.asarray((cdist(X, rows, "chebyshev") < 1e-12).any(axis=1))
