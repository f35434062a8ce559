"""Which points are safe, under the priors that the problem declares. Nothing is fitted, warped or thinned.

Given all earlier results, a point's outcome is normal, so a bound of Φ⁻¹(1 − risk/limits) deviations keeps
each trial's chance of harm within `risk`, on any domain and in any batch.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import stats
from scipy.spatial.distance import cdist
from torch import Tensor

from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.kernel import Hyperparameters
from bostrat.engine.models.dense.missing import UNSEEN
from bostrat.engine.step import Step
from bostrat.engine.training import outcome_data
from bostrat.errors import SpaceExhausted
from bostrat.problem import Trial
from bostrat.problem.expression import Array
from bostrat.problem.safety import Safety
from bostrat.problem.trials import breaches

_FLOOR = 1e-8
_DISCREDITED, _IMPOSSIBLE = 2.0, 3.0
"""In deviations: how far past a limit a start may seem, and a breach may lie beyond its prediction."""
_NEIGHBOURS, _MAX_LISTED, _CHUNK = 2000, 100_000, 2000


@dataclass(frozen=True)
class SafeSet:
    """Outputs are the problem's criteria, in prior deviations from the prior mean."""

    step: Step
    safety: Safety

    @classmethod
    def of(cls, step: Step) -> SafeSet:
        assert step.problem.safety is not None
        return cls(step, step.problem.safety)

    @property
    def beta(self) -> float:
        """How many deviations the bounds lie from the mean."""
        return float(stats.norm.isf(self.safety.risk / len(self.step.problem.limits)))

    @cached_property
    def _measured(self) -> list[Trial]:
        """A runaway often fails the trial, and its temperature counts all the more."""
        return [trial for trial in self.step.data.history if trial.learn and trial.values]

    @cached_property
    def gp(self) -> DenseGP:
        step, problem, trials = self.step, self.step.problem, self._measured
        beliefs = [self.safety.prior[name] for name in problem.criteria]
        rough = step.tensor([belief.kernel == "matern52" for belief in beliefs])
        lengthscales = step.tensor(np.array([belief.unit_lengthscales(step.space) for belief in beliefs]))
        hyper = Hyperparameters(
            lengthscales, torch.ones_like(rough), rough, 1 - rough, torch.zeros_like(rough)
        )
        # One unseen row, so that there is a model before any result.
        Y, noise = np.zeros((len(trials) + 1, len(beliefs))), np.full((len(trials) + 1, len(beliefs)), UNSEEN)
        for column, name in enumerate(problem.criteria):
            outcome = outcome_data(problem, trials, name, "linear")
            rows = np.flatnonzero(outcome.present)
            Y[rows, column] = self._standard(name, outcome.values[rows])
            noise[rows, column] = (outcome.std[rows] / beliefs[column].deviation) ** 2 + _FLOOR
        X = np.vstack([step.data.inputs(trials), np.zeros(step.space.width)])
        usual = [
            ((problem.noise_level(name) or 0) / self.safety.prior[name].deviation) ** 2
            for name in problem.criteria
        ]
        return DenseGP(step.tensor(X), step.tensor(Y), step.tensor(noise), hyper, step.tensor(usual) + _FLOOR)

    @cached_property
    def limited(self) -> list[int]:
        """The output of each limit."""
        return [self.step.problem.criteria.index(limit.outcome) for limit in self.step.problem.limits]

    @cached_property
    def starts(self) -> Array:
        """The declared ones, less any at which a trial has failed or broken a limit."""
        step, X = self.step, self.step.space.encode(self.safety.starts(self.step.space))
        harmed = breaches(step.problem, self._measured) + step.data.with_status("failed")
        places = step.space.encode(
            [each for trial in harmed for each in (trial.params, trial.suggested) if each]
        )
        return (
            np.asarray(X[~_among(X, places) & (self._inside(X) > -_DISCREDITED).all(axis=1)]) if len(X) else X
        )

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
        limits = self.step.problem.limits
        thresholds = self.step.tensor(
            [float(self._standard(each.outcome, each.threshold)) for each in limits]
        )
        return self.step.tensor([each.side for each in limits]) * (mean[..., self.limited] - thresholds)

    def assurance(self, X: Array) -> Array:
        """`len(X) × limits`: those margins in deviations. A start is sure, and nowhere near a failure is."""
        inside = np.where(_among(X, self.starts)[:, None], np.inf, self._inside(X))
        if failed := self.step.data.with_status("failed"):
            scale = self.gp.hyper.lengthscale[self.limited].amin(0).numpy(force=True)
            harmless = np.vstack(
                [self.starts, self.step.data.inputs(self.step.data.with_status("completed"))]
            )
            to_harmless, to_failed = (
                cdist(X / scale, rows / scale).min(axis=1, initial=np.inf)
                for rows in (harmless, self.step.data.inputs(failed))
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
            known = np.vstack([self.starts, step.data.inputs(step.data.with_status("completed"))]).clip(
                box.lower, box.upper
            )
            X = known
            if len(known):
                start_points, ordered = step.rng.choice(known, _NEIGHBOURS), step.space.ordered
                reach = (
                    self.gp.hyper.lengthscale.amin(0).numpy(force=True)
                    * ordered
                    / math.sqrt(max(ordered.sum(), 1))
                )
                steps = step.rng.standard_normal(start_points.shape) * 50 ** -step.rng.random(
                    (_NEIGHBOURS, 1)
                )
                X = np.vstack([known, start_points + steps * reach, domain.perturb(start_points[::4], box)])
            X, allowed = domain.project_to_feasible(
                np.vstack([X, domain.draw(256, box)]).clip(box.lower, box.upper), box
            )
            X = X[allowed]
        X = X[box.contains(X)]
        safe = (self.assurance(X) > self.beta).all(axis=1)
        return X[safe], X[~safe]

    def _standard(self, outcome: str, values: Array | float) -> Array:
        belief, mean = self.safety.prior[outcome], self.safety.prior[outcome].mean
        if mean is None:  # an objective without a limit plays no part in safety, so its first result will do
            thresholds = [limit.threshold for limit in self.step.problem.limits if limit.outcome == outcome]
            measured = [
                trial.values[outcome]
                for trial in self.step.data.with_status("completed")
                if outcome in trial.values
            ]
            mean = [*thresholds, *measured, 0.0][0]
        return np.asarray((values - mean) / belief.deviation)


def _among(X: Array, rows: Array) -> Array:
    """Which of `X` are, but for rounding, one of `rows`."""
    return np.asarray((cdist(X, rows, "chebyshev") < 1e-12).any(axis=1))
