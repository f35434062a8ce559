"""Results as the arrays that a model is fitted to."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from bostrat.engine.models.scales import Scale, residual_scale, sides_of
from bostrat.engine.models.transforms import OutcomeTransform, Role, YeoJohnson, candidate_transforms
from bostrat.engine.step import Step
from bostrat.problem import Problem, Trial
from bostrat.problem.constraints import Constraint
from bostrat.problem.expression import Array, Expression
from bostrat.problem.front import filled, merit, utilities
from bostrat.problem.replicates import Noise, noise_of, replicates
from bostrat.problem.trials import NOISE_SUFFIX, is_whole

_BORROWED_DEGREES = 8


@dataclass(frozen=True)
class OutcomeData:
    """One thing to model, a value per row."""

    values: Array
    """NaN where there is none."""
    std: Array
    """The known noise; NaN where it is to be inferred."""
    role: Role
    projected: Array | None = None
    """Which values are guesses, with their uncertainty as the noise."""
    transform: OutcomeTransform | None = None
    """The one that a model must use, if it is not to choose."""
    scale: Scale = field(default_factory=Scale)
    sides: Array | None = None
    """Where a value is only a bound, −1 or 1 for the side on which the truth lies, and otherwise 0."""

    @classmethod
    def inferred(cls, values: Array, role: Role = "linear") -> OutcomeData:
        """`values` whose noise is not known."""
        return cls(values, np.full(len(values), np.nan), role)

    @property
    def present(self) -> Array:
        """Which rows have a value."""
        return ~np.isnan(self.values)

    @property
    def measured(self) -> Array:
        """Which have one that is not a projection."""
        return self.present if self.projected is None else self.present & ~self.projected

    @property
    def typical_noise(self) -> float:
        """The known standard deviation; 0 if it is mostly to be inferred."""
        noise = np.nan_to_num(self.std[self.measured])
        return float(np.median(noise)) if len(noise) else 0.0

    def transforms(self, X: Array, allowed: bool | Literal["power"]) -> list[OutcomeTransform]:
        """Those to choose among. The first is linear, and the only one if no other is `allowed`."""
        if self.transform:
            return [self.transform]
        if self.scale.link:
            return [self.scale.link.standardised(self.values)]
        transforms = candidate_transforms(self.values, X, self.role, self.typical_noise)
        if allowed == "power" and self.role == "objective":
            return [YeoJohnson.fit(transforms[0], self.values)]
        return transforms[: None if allowed else 1]

    def variance(self, transform: OutcomeTransform) -> Array:
        """The known noise variances after `transform`; NaN where they are to be inferred."""
        return np.asarray(((self.std * transform.slope(self.values)) ** 2).clip(max=1e12))

    def __getitem__(self, rows: Array) -> OutcomeData:
        projected, sides = (None if each is None else each[rows] for each in (self.projected, self.sides))
        return replace(self, values=self.values[rows], std=self.std[rows], projected=projected, sides=sides)


@dataclass(frozen=True)
class TrainingData:
    """What a model is fitted to. The best results come first.

    Attributes:
        key: Tells this fit from the ask's others, for a model that keeps a state.
        X: The inputs, in the unit cube.
        outcomes: The objectives, signed so that larger is better, then the constraints' residuals, and last
            the outcomes that any formula among those is worked out from.
    """

    key: str
    X: Array
    outcomes: list[OutcomeData]

    @classmethod
    def of(cls, step: Step, trials: Sequence[Trial], key: str) -> TrainingData:
        """A row for each of `trials` in the ask `step`, for the fit that is named `key`."""
        problem, objectives = step.problem, step.problem.objectives
        # Distances to a target, volumes of several objectives and averages must keep their proportions.
        plain = [each.goal for each in objectives.values()] in (["minimize"], ["maximize"])
        role: Role = "objective" if plain and not problem.tolerances else "linear"
        outcomes = [outcome_data(problem, trials, name, role, each.sign) for name, each in objectives.items()]
        outcomes += [_residuals(problem, trials, each) for each in problem.requirements]
        for at in formula_outputs(problem):
            outcomes[at] = replace(outcomes[at], role="linear", scale=Scale(), sides=None)
        outcomes += [outcome_data(problem, trials, name, "linear") for name in formula_inputs(problem)]
        return cls(key, step.data.inputs(trials), outcomes)

    def through(self, transforms: Sequence[OutcomeTransform]) -> TrainingData:
        """The same data, for a model that must see the outcomes through these `transforms`."""
        pairs = zip(self.outcomes, transforms, strict=True)
        return replace(self, outcomes=[replace(outcome, transform=each) for outcome, each in pairs])


def formula_outputs(problem: Problem) -> dict[int, Expression]:
    """By position, the signed objectives and the residuals that are worked out from a formula."""
    if not (formulas := problem.formulas):
        return {}
    found = {
        at: formulas[name] if each.sign > 0 else -formulas[name]
        for at, (name, each) in enumerate(problem.objectives.items())
        if name in formulas
    }
    for at, each in enumerate(problem.requirements, len(problem.objectives)):
        if each.residual and formulas.keys() & each.names:
            found[at] = each.residual.substituted(formulas)
    return found


def formula_inputs(problem: Problem) -> tuple[str, ...]:
    """The measured outcomes in the `formula_outputs`."""
    return problem.inputs_of(name for each in formula_outputs(problem).values() for name in each.names)


def modelled(step: Step, trials: Sequence[Trial]) -> list[Trial]:
    """Those of `trials` that a model sees, best first."""
    limit = step.strategy.model.max_rows
    ranked = rank(step.problem, _merged(step.problem, trials, pooling=len(trials) > limit))
    return _thinned(step, ranked, limit) if len(ranked) > limit else ranked


def thin(count: int, limit: int) -> Array:
    """At most `limit` of `count` ranked rows: the best, and an even sample of the rest."""
    if count <= limit:
        return np.arange(count)
    best = limit // 3
    return np.concatenate([np.arange(best), np.linspace(best, count - 1, limit - best).astype(int)])


def _merged(problem: Problem, trials: Sequence[Trial], *, pooling: bool) -> list[Trial]:
    """Repeats that agree become one row, as they would pass the roughness of a function off as signal.

    With `pooling`, the others become their mean, with its standard error as the noise.
    """
    if any(problem.all_outcomes[name].type == "binary" for name in problem.measured):
        return list(trials)  # each further pass is evidence
    groups = replicates(trial for trial in trials if is_whole(problem, trial) and not trial.censored)
    if not (groups := [group for group in groups if len(group) > 1]):
        return list(trials)
    if noise_of(problem, trials, problem.criteria) is not Noise.PRESENT:
        merged = {group[0].id: group[0] for group in groups}
    elif pooling:
        means = [_pooled(problem, groups, name) for name in problem.criteria]
        merged = {
            first.id: replace(first, values=first.values | dict(ChainMap(*values)))
            for (first, *_), *values in zip(groups, *means, strict=True)
        }
    else:
        return list(trials)
    absorbed = {trial.id for group in groups for trial in group[1:]}
    return [merged.get(trial.id, trial) for trial in trials if trial.id not in absorbed]


def _pooled(problem: Problem, groups: list[list[Trial]], name: str) -> list[dict[str, float]]:
    """Each group's mean and its standard error. A small group borrows its variance from the others."""
    values = [np.array([trial.values[name] for trial in group]) for group in groups]
    squares, degrees = np.array([(len(each) * each.var(), len(each) - 1) for each in values]).T
    variances = (squares + _BORROWED_DEGREES * squares.sum() / degrees.sum()) / (degrees + _BORROWED_DEGREES)
    pooled = []
    for group, each, inferred in zip(groups, values, variances, strict=True):
        variance = np.nan_to_num(_noise_stds(problem, group, name) ** 2, nan=inferred)
        weights = 1 / variance if variance.all() else 1.0 * (variance == 0)
        error = np.sqrt(weights**2 @ variance) / weights.sum()
        pooled.append({name: float(np.average(each, weights=weights)), name + NOISE_SUFFIX: float(error)})
    return pooled


def _thinned(step: Step, ranked: list[Trial], limit: int) -> list[Trial]:
    """The best row or the front, the rows nearest to it, and an even sample of the rest in order of time.

    To keep the best rows would be to keep the luckiest noise.
    """
    violation, merits = standing(step.problem, ranked)
    front = np.flatnonzero((violation == violation[0]) & (merits == merits[0]))
    front = front[thin(len(front), limit // 6)]
    X = step.data.inputs(ranked)
    kept = np.zeros(len(ranked), dtype=bool)
    kept[np.argsort(cdist(X, X[front]).min(axis=1), kind="stable")[: limit // 3]] = True
    rest = np.array([row for row in np.argsort([trial.id for trial in ranked]) if not kept[row]])
    kept[rest[np.linspace(0, len(rest) - 1, limit - limit // 3).astype(int)]] = True
    return list(compress(ranked, kept))


def informative(problem: Problem, trials: Sequence[Trial]) -> bool:
    """Whether these trials are enough for a model: three results that are not all alike."""
    if all(trial.status == "failed" for trial in trials):
        return False
    return len(trials) >= 3 and any(
        len({(trial.values[name], trial.censored.get(name)) for trial in trials if name in trial.values}) > 1
        for name in problem.measured
        if name != problem.measured_cost or name in problem.objectives
    )


def standing(problem: Problem, trials: Sequence[Trial]) -> tuple[Array, Array]:
    """Each result's total violation of the outcome constraints, and its merit, as measured.

    One that is not whole has an infinite violation, and a missing objective counts as the worst seen.
    """
    violation = np.array([0.0 if is_whole(problem, trial) else np.inf for trial in trials])
    for requirement in problem.requirements:
        outcome = _residuals(problem, trials, requirement)
        if len(residual := outcome.values[outcome.present]):
            violation[outcome.present] += residual.clip(min=0) / (np.median(np.abs(residual)) or 1.0)
    return violation, merit(filled(utilities(problem, [trial.values for trial in trials])))


def rank(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    """The `trials`, best first as measured: by least violation of outcome constraints, then by merit."""
    violation, merits = standing(problem, trials)
    return [trials[row] for row in np.lexsort((-merits, violation))]


def outcome_data(
    problem: Problem, trials: Sequence[Trial], name: str, role: Role, sign: int = 1
) -> OutcomeData:
    """The outcome `name` of each of `trials`, times `sign`."""
    values = np.array([trial.values.get(name, np.nan) for trial in trials])
    scale, sides = Scale.of(problem.all_outcomes[name], sign), sides_of(problem, trials, name, values)
    std = _noise_stds(problem, trials, name)
    return OutcomeData(sign * values, std, role, _projected(trials), scale=scale, sides=sign * sides)


def _projected(trials: Sequence[Trial]) -> Array:
    return np.array([trial.status == "stopped" for trial in trials])


def _noise_stds(problem: Problem, trials: Sequence[Trial], name: str) -> Array:
    declared, key = problem.noise_level(name), name + NOISE_SUFFIX
    return np.array([trial.values.get(key, declared) for trial in trials], dtype=float)


def _residuals(problem: Problem, trials: Sequence[Trial], requirement: Constraint) -> OutcomeData:
    """The residual is modelled as a whole, so any formula of outcomes and parameters will do."""
    assert requirement.residual is not None
    outcomes = [name for name in requirement.names if name in problem.all_outcomes]
    rows = [dict.fromkeys(outcomes, np.nan) | trial.params | trial.values for trial in trials]
    columns = problem.space.gather(rows, requirement.names)
    missing = np.isnan(np.array([columns[name] for name in outcomes])).any(axis=0)
    residual, variance = requirement.residual(columns), np.zeros(len(trials))
    for name in outcomes:
        std = _noise_stds(problem, trials, name)
        variance += (requirement.residual(columns | {name: columns[name] + std}) - residual) ** 2
    largest = np.abs(residual[np.isfinite(residual) & ~missing]).max(initial=0) or 1.0
    residual = np.nan_to_num(residual, nan=largest, posinf=largest, neginf=largest)
    residual = np.where(requirement.holds(columns), residual.clip(max=0), residual)
    residual[missing] = np.nan
    scale, sides = residual_scale(problem, trials, requirement, columns)
    return OutcomeData(
        residual, np.sqrt(variance), "constraint", _projected(trials), scale=scale, sides=sides
    )
