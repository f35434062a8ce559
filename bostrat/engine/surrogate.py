"""The fitted models with the goal: the one place that defines "incumbent", "feasible" and "believed".

All values are warped. Outputs are the objectives, signed so that larger is better, then the constraints.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from botorch.exceptions.errors import CandidateGenerationError, ModelFittingError, OptimizationGradientError
from botorch.models.model import Model
from linear_operator.utils.errors import NanError, NotPSDError
from torch import Tensor

from bostrat.engine.evidence import Evidence
from bostrat.engine.models.chosen import fit_models
from bostrat.engine.models.dense import DenseGP
from bostrat.engine.models.fitting import Series
from bostrat.engine.models.gaps import fit_with_gaps
from bostrat.engine.models.kernel import Hyperparameters
from bostrat.engine.models.multitask import fit_across_tasks
from bostrat.engine.models.posterior import GaussianModel, Stacked
from bostrat.engine.models.warps import Warp
from bostrat.engine.plan import Plan
from bostrat.engine.survival import Survival
from bostrat.problem import Trial
from bostrat.problem.expression import Array
from bostrat.problem.front import merit
from bostrat.strategy import parts

NUMERICAL_ERRORS = (
    torch.linalg.LinAlgError,  # type: ignore[attr-defined]
    np.linalg.LinAlgError,
    NanError,
    NotPSDError,
    ModelFittingError,
    OptimizationGradientError,
    CandidateGenerationError,
    FloatingPointError,
    OverflowError,
)
"""What a fit or a search raises on awkward data. Anything else is a fault that no fallback may hide."""

_CENTRES = 5
_MAX_BELIEVED = 1000


@dataclass(frozen=True)
class Surrogate:
    model: GaussianModel
    correlated: Model | None
    """The same outputs with their correlations, where the model has any."""
    survival: Survival | None
    warps: list[Warp]
    targets: Tensor
    """Per objective, the value to hit, or NaN."""
    limits: Tensor
    """Per constraint, the largest feasible value."""
    hyper: Hyperparameters
    """The default GP's, whichever model is in use."""
    floor: float
    """The noise variance of an exact observation."""
    X: Tensor
    values: Tensor
    """The posterior mean at `X`, which holds the results and the believed points."""
    eligible: Tensor

    @property
    def m(self) -> int:
        return len(self.targets)

    @cached_property
    def lengthscale(self) -> Array:
        return self.hyper.lengthscale[: self.m].min(dim=0).values.numpy(force=True)

    def warped_amount(self, amount: float) -> float:
        """A small difference in the first objective's own units, as the model sees it near the incumbent."""
        warp = self.warps[0]
        return amount * float(warp.slope(warp.inverse(self.incumbent.numpy(force=True))))

    @cached_property
    def objectives(self) -> GaussianModel:
        return self.model.subset_output(list(range(self.m)))

    @cached_property
    def constraints(self) -> GaussianModel:
        return self.model.subset_output(list(range(self.m, self.model.num_outputs)))

    @cached_property
    def has_target(self) -> bool:
        return not self.targets.isnan().all()

    def utility(self, outputs: Tensor) -> Tensor:
        """`… × m`, where larger is better."""
        values = outputs[..., : self.m]
        if not self.has_target:
            return values
        return torch.where(self.targets.isnan(), values, -(values - self.targets.nan_to_num()).abs())

    def violation(self, outputs: Tensor) -> Tensor:
        return (outputs[..., self.m :] - self.limits).clamp_min(0).sum(-1)

    @cached_property
    def contenders(self) -> Tensor:
        """The feasible rows that set the standard, best first. If none could be recommended, all count."""
        eligible = self.eligible if self.eligible.any() else torch.ones_like(self.eligible)
        return self.ranking[(eligible & (self.violation(self.values) == 0))[self.ranking]]

    @cached_property
    def ranking(self) -> Tensor:
        merits = merit(self.utility(self.values).numpy(force=True))
        order = np.lexsort((-merits, self.violation(self.values).numpy(force=True)))
        return torch.as_tensor(order, device=self.X.device)

    @property
    def seeking_feasibility(self) -> bool:
        return not len(self.contenders)

    @property
    def leaders(self) -> Tensor:
        return self.ranking if self.seeking_feasibility else self.contenders

    @property
    def incumbent(self) -> Tensor:
        return self.utility(self.values[self.leaders[0]])[0]

    @property
    def centres(self) -> Array:
        """Where a local search should start."""
        rows = self.leaders
        if self.m > 1 and not self.seeking_feasibility:
            merits = merit(self.utility(self.values[rows]).numpy(force=True))
            return self.X[rows[np.flatnonzero(merits == merits.max()).tolist()]].numpy(force=True)
        return self.X[rows[:_CENTRES]].numpy(force=True)

    def log_feasibility(self, X: Tensor) -> Tensor:
        """The log probability that the outcome constraints hold at each of `… × d` points."""
        if not len(self.limits):
            return torch.zeros_like(X[..., 0])
        mean, deviation = self.constraints.marginals(X)
        return torch.special.log_ndtr((self.limits - mean) / deviation).sum(-1)  # type: ignore[no-any-return]

    def log_survival(self, X: Tensor) -> Tensor:
        return self.survival.log_probability(X) if self.survival else torch.zeros_like(X[..., 0])

    def believing(
        self, plan: Plan, points: Array, lie: Tensor | None = None, *, counts: bool = True
    ) -> Surrogate:
        """As if `points` had been measured exactly as predicted, or with `lie` as the objective."""
        if not len(points := points[-_MAX_BELIEVED:]):
            return self
        X = plan.tensor(points)
        with torch.no_grad():
            Y = self.model.marginals(X)[0].clone()
            if lie is not None:
                Y[:, 0] = lie
            noise = self.model.noise if lie is not None else torch.full_like(self.model.noise, self.floor)
            model = self.model.condition_on_observations(X, Y, noise)
            eligible = (plan.tensor(plan.at_target(points)) > 0) & (self.log_survival(X).exp() > 0.5)
        believed = replace(self, model=model, correlated=None)
        if not counts:
            return believed
        return replace(
            believed,
            X=torch.cat([self.X, X]),
            values=torch.cat([self.values, Y]),
            eligible=torch.cat([self.eligible, eligible]),
        )


def fit_surrogate(plan: Plan, trials: Sequence[Trial], key: str = "all") -> Surrogate:
    """Model the results of `trials`, and where any trial of the study has failed."""
    evidence = Evidence.of(plan, trials)
    series = evidence.objectives + evidence.constraints
    if isinstance(part := plan.strategy.model, parts.MultitaskModel) and plan.job.borrowed:
        (dense, warps, model), correlated = fit_across_tasks(part, plan, key, evidence.X, series), None
    else:
        dense, warps = fit_with_gaps(plan, key, evidence.X, series)
        model, correlated = chosen_model(plan, key, dense, series)
    with torch.no_grad():
        values = dense.fitted if model is dense else model.marginals(dense.X)[0]
    floor, m = plan.strategy.model.noise_floor, len(evidence.objectives)
    exact = dense.Y_noise < 100 * floor  # taken as measured, so that a result on a limit stays feasible
    exact &= not plan.strategy.model.doubts_results
    targets = [
        np.nan if each.target is None else float(warp(each.target))
        for each, warp in zip(plan.problem.objectives.values(), warps, strict=False)
    ]
    return Surrogate(
        model=model,
        correlated=correlated,
        survival=Survival.fit(plan),
        warps=warps,
        targets=plan.tensor(targets),
        limits=plan.tensor([float(warp(0.0)) for warp in warps[m:]]),
        hyper=dense.hyper,
        floor=floor,
        X=dense.X,
        values=torch.where(exact, dense.Y, values),
        eligible=plan.tensor(evidence.eligible) > 0,
    )


def chosen_model(
    plan: Plan, key: str, dense: DenseGP, series: list[Series]
) -> tuple[GaussianModel, Model | None]:
    """The recipe's model of the data of `dense`, and the same with its correlations if it has any."""
    part = plan.strategy.model
    nothing_to_join = isinstance(part, parts.JointModel) and len(series) == 1
    if isinstance(part, parts.DenseModel | parts.MultitaskModel) or nothing_to_join:
        return dense, None
    if any(each.present.sum() < min(2, len(dense.X)) for each in series):
        plan.fell_back(
            f"an outcome has too few results for the {part.name} model, so the default GP stood in"
        )
        return dense, None
    try:
        models = fit_models(plan, key, dense, [_has_noise_per_row(part, each) for each in series])
    except NUMERICAL_ERRORS as error:
        plan.fell_back(
            f"the {part.name} model failed ({type(error).__name__}: {error}), so the default GP stood in"
        )
        return dense, None
    return Stacked(models, dense.noise), models[0] if len(models) == 1 else None


def _has_noise_per_row(part: parts.BaseModelPart, series: Series) -> bool:
    """Projections need it to weigh less than measurements, but a plug-in may have no argument for it."""
    known = np.isfinite(series.deviation[series.present]).all()
    return bool(known or ((series.present != series.measured).any() and not isinstance(part, parts.Plugin)))
