"""A fitted model with the goal: the one place that defines the incumbent, and what is feasible."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.goal import Goal
from bostrat.engine.models.failure import FailureClassifier
from bostrat.engine.models.fitted import FittedModel
from bostrat.engine.models.outputs import fit_outputs
from bostrat.engine.models.posterior import GaussianModel
from bostrat.engine.models.scales import Probit
from bostrat.engine.models.tolerance import Averaged
from bostrat.engine.models.views import untransformed
from bostrat.engine.step import Step
from bostrat.engine.training import TrainingData, modelled
from bostrat.problem import Trial
from bostrat.problem.expression import Array
from bostrat.problem.front import merit
from bostrat.problem.trials import is_whole

_START_POINTS = 5
_MAX_FANTASIES = 1000


@dataclass(frozen=True, kw_only=True)
class Surrogate(FittedModel):
    """What an acquisition is built on. All values are transformed, and inputs lie in the unit cube.

    Attributes:
        goal: The targets and limits.
        failures: Where trials fail, once any has.
        X: The inputs of the results, and then of any fantasies. `values` has a row for each.
        eligible: Which of them could be recommended.
        X_pending: Points that a batch's acquisition is to score jointly with each candidate.
    """

    goal: Goal
    failures: FailureClassifier | None
    X: Tensor
    eligible: Tensor
    X_pending: Tensor | None = None

    @classmethod
    def fit(cls, step: Step, trials: Sequence[Trial], key: str = "all") -> Surrogate:
        """Fit the strategy's model, and a classifier of failures if any trial has failed.

        Args:
            step: The ask in progress.
            trials: The results to model, from among `step.data.results`.
            key: Tells this fit from the ask's others.
        """
        data = TrainingData.of(step, trials := modelled(step, trials), key)
        fitted = fit_outputs(step, data)
        whole = np.array([trial.admissible and is_whole(step.problem, trial) for trial in trials])
        surrogate = cls(
            **vars(fitted),
            goal=Goal.of(step, fitted.transforms),
            failures=FailureClassifier.fit(step),
            X=step.tensor(data.X),
            eligible=step.tensor(whole & step.domain.at_target(data.X)) > 0,
        )
        return surrogate._as_run(step) if step.job.narrowed or step.problem.tolerances else surrogate

    @torch.no_grad()
    def _as_run(self, step: Step) -> Surrogate:
        """Each result's settings are worth what they give with this ask's held values and tolerances."""
        space, X = step.space, self.X.numpy(force=True)
        moved = space.snap(X)
        model = Averaged(self.model, step) if step.problem.tolerances else self.model
        values = torch.cat([model.marginals(chunk)[0] for chunk in step.tensor(moved).split(128)])
        eligible = self.eligible & (step.tensor(space.feasible(moved) | (moved == X).all(axis=1)) > 0)
        correlated = None if step.problem.tolerances else self.correlated
        return replace(
            self, model=model, X=step.tensor(moved), values=values, eligible=eligible, correlated=correlated
        )

    @cached_property
    def objectives(self) -> GaussianModel:
        """The BoTorch model of the objectives alone."""
        return self.model.subset_output(list(range(self.goal.num_objectives)))

    @cached_property
    def constraints(self) -> GaussianModel:
        """That of the outcome constraints."""
        return self.model.subset_output(list(range(self.goal.num_objectives, self.model.num_outputs)))

    @cached_property
    def lengthscale(self) -> Array:
        """For each column, the shortest among the objectives'."""
        return self.kernel.lengthscale[: self.goal.num_objectives].min(dim=0).values.numpy(force=True)

    @cached_property
    def utilities(self) -> Tensor:
        """`values` as a column per objective, where larger is better."""
        return self.goal.utility(self.values)

    @cached_property
    def ranking(self) -> Tensor:
        """The rows, by least violation and then by merit."""
        merits = merit(self.utilities.numpy(force=True))
        order = np.lexsort((-merits, self.goal.violation(self.values).numpy(force=True)))
        return torch.as_tensor(order, device=self.X.device)

    @cached_property
    def feasible_rows(self) -> Tensor:
        """Those that set the standard, best first. If none could be recommended, all feasible ones count."""
        eligible = self.eligible if self.eligible.any() else torch.ones_like(self.eligible)
        return self.ranking[(eligible & (self.goal.violation(self.values) == 0))[self.ranking]]

    @property
    def seeking_feasibility(self) -> bool:
        """Whether no row is feasible yet."""
        return not len(self.feasible_rows)

    @property
    def best_rows(self) -> Tensor:
        """The feasible rows or, while there are none, all. The best come first."""
        return self.ranking if self.seeking_feasibility else self.feasible_rows

    @property
    def incumbent(self) -> Tensor:
        """The first objective's utility in the best row, which BoTorch calls `best_f`."""
        return self.utilities[self.best_rows[0], 0]

    @property
    def start_points(self) -> Array:
        """Where a local search should start: the few best points, or those of the front."""
        rows = self.best_rows
        if self.goal.num_objectives > 1 and not self.seeking_feasibility:
            merits = merit(self.utilities[rows].numpy(force=True))
            return self.X[rows[np.flatnonzero(merits == merits.max()).tolist()]].numpy(force=True)
        return self.X[rows[:_START_POINTS]].numpy(force=True)

    def utilities_in_units(self, step: Step, outputs: Tensor) -> Tensor:
        """The model's `… × outputs` values as a column per objective, in the user's units."""
        columns = []
        for at, (name, each) in enumerate(step.problem.objectives.items()):
            values = each.sign * untransformed(self.transforms[at], outputs[..., at])
            columns.append(each.utility(values.clamp(*step.problem.all_outcomes[name].limits)))
        return torch.stack(columns, dim=-1)

    def transformed_amount(self, amount: float) -> float:
        """A small `amount` in the first objective's own units, as the model sees it near the incumbent."""
        transform = self.transforms[0]
        return amount * float(transform.slope(transform.inverse(self.incumbent.numpy(force=True))))

    def log_feasibility(self, X: Tensor) -> Tensor:
        """The log probability that the outcome constraints hold at each row of `X`, which is `… × d`."""
        if not len(self.goal.limits):
            return torch.zeros_like(X[..., 0])
        mean, std = self.constraints.marginals(X)
        return torch.special.log_ndtr((self.goal.limits - mean) / std * self._sharpness).sum(-1)  # type: ignore[no-any-return]

    @cached_property
    def _sharpness(self) -> Tensor:
        """A normal overstates the chance of a pass among fails, as the true posterior is cut off there."""
        limited = self.transforms[self.goal.num_objectives :]
        return self.X.new_tensor([2.0 if isinstance(each, Probit) else 1.0 for each in limited])

    def log_success(self, X: Tensor) -> Tensor:
        """The log probability that a trial does not fail at each row of `X`, which is `… × d`."""
        return self.failures.log_probability(X) if self.failures else torch.zeros_like(X[..., 0])

    def condition_on_pending(
        self, step: Step, points: Array | None = None, lie: Tensor | None = None, *, counts: bool = True
    ) -> Surrogate:
        """A surrogate for which some points have been measured exactly as predicted.

        Args:
            step: The ask in progress.
            points: By default, those under evaluation and this ask's candidates.
            lie: A noisy value of the objective, in place of the predictions.
            counts: Whether these fantasies may become the incumbent.
        """
        if not len(points := (step.candidates.pending if points is None else points)[-_MAX_FANTASIES:]):
            return self
        X, floor = step.tensor(points), step.strategy.model.noise_floor
        with torch.no_grad():
            Y = self.model.marginals(X)[0].clone()
            if lie is not None:
                Y[:, 0] = lie
            noise = self.model.noise if lie is not None else torch.full_like(self.model.noise, floor)
            model = self.model.condition_on_observations(X, Y, noise)
            eligible = (step.tensor(step.domain.at_target(points)) > 0) & (self.log_success(X).exp() > 0.5)
        if step.job.narrowed:  # a point with other held values sets no standard here
            eligible &= step.tensor(np.isclose(step.space.snap(points), points).all(axis=1)) > 0
        conditioned = replace(self, model=model, correlated=None)
        if not counts:
            return conditioned
        X, values = torch.cat([self.X, X]), torch.cat([self.values, Y])
        return replace(conditioned, X=X, values=values, eligible=torch.cat([self.eligible, eligible]))
