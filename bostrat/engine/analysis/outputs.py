"""A study's outcomes and outcome constraints, each with the fits that are made of it as they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from bostrat.engine.analysis.density import Observations
from bostrat.engine.analysis.ensemble import Ensemble, component, sample_ensemble
from bostrat.engine.analysis.fits import Fit
from bostrat.engine.analysis.modes import find_modes, refined
from bostrat.engine.analysis.outliers import without_outliers
from bostrat.engine.isolation import isolated
from bostrat.engine.job import Job
from bostrat.engine.models.censoring import uncensored
from bostrat.engine.models.multitask import pooled_with_tasks
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData, TrainingData, modelled, outcome_data
from bostrat.problem import Params
from bostrat.problem.amendment import covering
from bostrat.problem.replicates import Noise, noise_of, replicates
from bostrat.strategy.model import GaussianProcess, JointGP, MultitaskGP

NEGLIGIBLE_NOISE = 1e-4
"""As a share of the variance of the results."""


@dataclass(frozen=True)
class Output:
    """One outcome or outcome constraint, with its fits."""

    step: Step
    name: str
    position: int
    """The objectives come first."""
    sign: int
    """The data are the user's values times this, so that an objective is better when larger."""
    data: Observations
    noise: Noise

    @property
    def exact(self) -> bool:
        return self.noise is Noise.ABSENT and not self.data.outcome.scale.is_binary

    @cached_property
    def rough(self) -> Fit:
        """To every result, with the hyperparameters that suit a sample of them."""
        return Fit(self.step, self.data, find_modes(self.step, self.data))

    @cached_property
    def whole(self) -> Fit:
        """To every result."""
        return Fit(self.step, self.data, refined(self.step, self.data, self.rough.modes))

    @cached_property
    def robust(self) -> Fit:
        """To all but the outliers."""
        return without_outliers(self.whole)

    @property
    def fit(self) -> Fit:
        """The one that answers rest on. Exact results may jump, so only their best can be an outlier."""
        if not self.exact:
            return self.robust
        problem = self.step.problem
        if self.name not in problem.objectives or problem.noise_level(self.name) is not None:
            return self.whole
        scores = problem.objectives[self.name].utility(self.sign * self.data.outcome.values)
        return self.robust if self.data.ids[scores.argmax()] in self.robust.outliers else self.whole

    @cached_property
    def ensemble(self) -> Ensemble:
        """Of the default GP, on this study's results alone."""
        return self._sampled(self.fit)

    @cached_property
    def posterior(self) -> Ensemble:
        """By the recipe's model."""
        part, data = self.step.strategy.model, self.fit.data
        if isinstance(part, MultitaskGP) and self.step.data.borrowed and not part.import_path:
            X, (outcome,) = pooled_with_tasks(part, self.step, data.X, {self.position: data.outcome})
            lent = (0, len(X) - len(data))
            ids, repeated = np.pad(data.ids, lent, constant_values=-1), np.pad(data.repeated, lent)
            pooled = Observations(ids, X, outcome, repeated)
            return self._sampled(Fit.to(self.step, pooled[outcome.present]))
        if type(part) in (GaussianProcess, MultitaskGP, JointGP):
            return self.ensemble
        mode = self.fit.modes[0]
        default = component(self.step, data, replace(mode, stretch=0.0), mode.theta[None])
        training = TrainingData(f"shown {self.position}", data.X, [data.outcome]).through([mode.transform])
        with torch.enable_grad():
            model = part.train(training, self.step).model
        return Ensemble([replace(default, model=model)], self.exact, degrees=max(len(data) - 3, 2))

    @property
    def seems_noisy(self) -> bool:
        """Whether the model, and not the measurement, should judge a setting that has been tried."""
        if self.noise is not Noise.UNTESTED:
            return self.noise is Noise.PRESENT
        varied = len(np.unique(self.data.outcome.values[self.data.outcome.measured])) > 2
        return varied and self.fit.chance_of_noise(NEGLIGIBLE_NOISE) > 0.5

    def _sampled(self, fit: Fit) -> Ensemble:
        return sample_ensemble(fit, self.exact, self.step.job.lasting_seed(3, self.position))


class Outputs:
    """Every `Output` of a job. Read it inside `isolated`."""

    def __init__(self, job: Job) -> None:
        self.step = Step(job)
        with isolated(job):
            self._trials = modelled(self.step, self.step.data.results)
            self._data = TrainingData.of(self.step, self._trials, "shown")

    def covering(self, points: list[Params]) -> Outputs:
        """These, or new ones if a point has another value of a fixed parameter, which needs a scale."""
        if covering(self.step.problem, points) is self.step.problem:
            return self
        return Outputs(self.step.job.covering(points))

    @cached_property
    def outcomes(self) -> dict[str, Output]:
        problem, found = self.step.problem, {}
        for position, name in enumerate(problem.all_outcomes):
            if name in problem.formulas:
                continue
            sign = problem.objectives[name].sign if name in problem.objectives else 1
            outcome = outcome_data(problem, self._trials, name, "linear", sign)
            found[name] = self._output(name, position, sign, outcome, [name])
        return found

    @cached_property
    def objectives(self) -> list[Output]:
        """The measured outcomes that the objectives rest on."""
        return [self.outcomes[name] for name in self.step.problem.modelled_objectives]

    @cached_property
    def constraints(self) -> list[Output]:
        """Those that name no formula. Each holds at 0 or below."""
        problem = self.step.problem
        pairs = zip(problem.requirements, self._data.outcomes[len(problem.objectives) :], strict=False)
        return [
            self._output(each.text, position, 1, outcome, each.names)
            for position, (each, outcome) in enumerate(pairs, len(problem.all_outcomes))
            if problem.formulas.keys().isdisjoint(each.names)
        ]

    @cached_property
    def _repeated(self) -> set[int]:
        """The trials whose row stands for several results, or that are points of a curve."""
        kept = {trial.id for trial in self._trials}
        completed = self.step.data.with_status("completed")
        groups = [{trial.id for trial in group} for group in replicates(completed)]
        merged = {min(group & kept) for group in groups if len(group) > 1 and len(group & kept) == 1}
        return merged | {trial.id for trial in self.step.data.traces}

    def _output(
        self, name: str, position: int, sign: int, outcome: OutcomeData, uses: Sequence[str]
    ) -> Output:
        """`uses` names the outcomes, and any parameters, that it is worked out from."""
        outcomes = [each for each in uses if each in self.step.problem.all_outcomes]
        ids = np.array([trial.id for trial in self._trials])
        noise = noise_of(self.step.problem, self.step.data.trials, outcomes)
        # Exact results are fitted with noise too, which takes the roughness that the kernel cannot.
        std = np.where(outcome.std == 0, np.nan, outcome.std) if noise is Noise.ABSENT else outcome.std
        outcome = uncensored(self.step, self._data.X, replace(outcome, std=std), f"shown {position}")
        data = Observations(ids, self._data.X, outcome, np.isin(ids, list(self._repeated)))
        rows = np.argsort(ids)
        rows = rows[outcome.present[rows]]
        if noise is not Noise.PRESENT:  # a repeat that agrees would leave no room for that
            exact = rows[outcome.measured[rows]]
            _, first, counts = np.unique(data.X[exact], axis=0, return_index=True, return_counts=True)
            data.repeated[exact[first[counts > 1]]] = True
            rows = rows[~np.isin(rows, np.delete(exact, first))]
        return Output(self.step, name, position, sign, data[rows], noise)
