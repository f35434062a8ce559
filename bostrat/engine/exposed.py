"""The engine's models and acquisitions as BoTorch objects in the user's units."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from torch import Tensor

from bostrat.engine.acquisition.base import acquire
from bostrat.engine.external import require_extras
from bostrat.engine.isolation import isolated
from bostrat.engine.job import Job
from bostrat.engine.models.outputs import fit_outputs
from bostrat.engine.models.posterior import GaussianModel, Rescaled
from bostrat.engine.models.scales import Scale
from bostrat.engine.regions.subproblem import Subproblem
from bostrat.engine.step import Step
from bostrat.engine.training import TrainingData, modelled
from bostrat.errors import BostratError
from bostrat.problem import Integer, Real


def fitted_model(job: Job) -> GaussianModel:
    """An output for each objective, with its own sign, and then for each outcome constraint."""
    with isolated(job):
        step = _step_with_results(job)
        data = TrainingData.of(step, modelled(step, step.data.results), "exposed")
        if not all(each.present.any() for each in data.outcomes):
            raise BostratError("an objective or an outcome constraint has no result yet")
        plain = [
            replace(each, role="linear", scale=Scale(), sides=None) if each.scale.link else each
            for each in data.outcomes
        ]
        linear = [each[each.present].transforms(data.X[each.present], allowed=False)[0] for each in plain]
        fitted = fit_outputs(step, replace(data, outcomes=plain).through(linear))
        model, linear = fitted.model, fitted.transforms
    signs = [each.sign for each in job.problem.objectives.values()] + [1] * len(job.problem.requirements)
    shift, scale = step.tensor(
        np.array([(each.shift, each.scale) for each in linear]).T * [each.unit for each in linear] * signs
    )
    return Rescaled(model, _to_unit_cube(step), shift, scale)


class StrategyAcquisition(AcquisitionFunction):
    """A strategy's acquisition, for `optimize_acqf`. Most take one point at a time."""

    def __init__(self, job: Job) -> None:
        if (part := job.strategy.acquisition) is None:
            raise BostratError(f"{job.strategy.name!r} has no acquisition function; use propose")
        with isolated(job):
            step = _step_with_results(job)
            surrogate = Subproblem.fit(step, step.data.results).surrogate
        self._step, self._surrogate, self._inputs = step, surrogate, _to_unit_cube(step)
        super().__init__(Rescaled(surrogate.model, self._inputs))
        self._scores_batches = part.scores_batches and not surrogate.seeking_feasibility
        best = np.array([[*each.values()] for each in step.space.decode(surrogate.start_points)])
        self.X_baseline = step.tensor(best)  # for `sample_around_best`
        self.set_X_pending(None)

    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        """These count beside the pending points that it was made with."""
        super().set_X_pending(X_pending)
        step = self._step
        more = [] if X_pending is None else [self._inputs(X_pending).numpy(force=True)]
        with isolated(step.job):
            pending = np.vstack([step.data.running, *more])
            self._score = acquire(self._surrogate.condition_on_pending(step, pending), step)

    def forward(self, X: Tensor) -> Tensor:
        """The score of each of `… × q × d` sets of points."""
        X = X if X.ndim > 2 else X[None]
        if X.shape[-2] > 1 and not self._scores_batches:
            raise BostratError(
                "this acquisition scores one point at a time; optimise it with sequential=True"
            )
        return self._score.function(self._inputs(X).flatten(end_dim=-3)).view(X.shape[:-2]).to(X)


def _step_with_results(job: Job) -> Step:
    require_extras(job.strategy)
    if not (step := Step(job)).data.results:
        raise BostratError("there are no measured results yet")
    return step


def _to_unit_cube(step: Step) -> Callable[[Tensor], Tensor]:
    """From a column in its own units for each range, and the encoded columns of any other parameter."""
    width = step.space.width
    ends, logged = np.array([np.zeros(width), np.ones(width)]), np.zeros(width)
    for name, parameter in step.space.parameters.items():
        if isinstance(parameter, Real | Integer):
            column = step.space.blocks[name].start
            ends[:, column] = np.log(parameter.bounds) if parameter.log else parameter.bounds
            logged[column] = parameter.log
    (low, high), is_log = step.tensor(ends), step.tensor(logged) > 0
    return lambda X: (torch.where(is_log, X.to(low).where(is_log, 1.0).log(), X) - low) / (high - low)
