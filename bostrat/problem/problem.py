"""The description of a problem."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from bostrat.display import html_table
from bostrat.errors import SpecError, remedy
from bostrat.limits import MAX_BATCH, MAX_CANDIDATES, MAX_OBJECTIVES, MAX_PARAMETERS
from bostrat.problem.batch_constraints import BatchConstraint, parse_batch_constraints
from bostrat.problem.constraints import Constraint
from bostrat.problem.expression import Expression, parse
from bostrat.problem.formulas import read_formulas
from bostrat.problem.objective import Objective
from bostrat.problem.outcomes import Outcome
from bostrat.problem.parameters import Parameter, Params, is_number, plain
from bostrat.problem.requirements import parse_requirements
from bostrat.problem.rows import as_rows, is_blank
from bostrat.problem.safety import Limit, Safety, read_limits
from bostrat.problem.space import Space
from bostrat.problem.starts import (
    BASELINE,
    START,
    Queued,
    baseline,
    read_defaults,
    read_request,
    require_allowed,
)
from bostrat.problem.stopping_rules import Stopping
from bostrat.spec import Number, Spec, Whole, located
lazy from bostrat.problem import consistency

RESERVED_NAMES = ("id", "status")
"""Columns of the trial table."""
NOISE_SUFFIX = "_sd"
"""A result's `loss_sd` is the standard deviation of its `loss`."""
_STAND_IN = "(no objective)"


def _texts(given: Any) -> Any:
    return [given] if isinstance(given, str) else () if given is None else given


_PLAIN = Outcome.model_construct()
Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class Problem(Spec):
    """What can be varied, what is measured, and what is wanted. See docs/problem.md.

    Attributes:
        parameters: What can be varied, by name.
        objectives: What to minimise, maximise, hit, compare or explore, by name. Without any, the outcomes in
            the outcome constraints are explored.
        outcomes: What is known of any of the outcomes, such as its bounds or its formula, by name.
        constraints: Conditions on the parameters, such as `a + b <= 1`. Every suggestion meets them.
        outcome_constraints: Inequalities on measurements, such as `memory <= 8`. Each name that is not a
            parameter is an outcome.
        batch_constraints: Limits on the totals of each batch, such as `sum(volume) <= 600`.
        start: Settings to evaluate first. Those that a row leaves out are chosen.
        candidates: A table of the only settings that may be suggested.
        noise: The standard deviation of a measurement: `infer`, `none`, one number, or a number for each
            outcome.
        repeats: Whether the search may choose a point again. A declared noise level allows it too.
        cost: An expression of the parameters, or the name of a measured outcome. A run measures `seconds` by
            itself.
        budget: How many evaluations a run may make.
        cost_budget: The total cost that a run may spend.
        batch_size: How many points a run asks for at once.
        stopping: The rules that end a run early.
        safety: Makes the outcome constraints limits that no trial may break.
    """

    parameters: dict[str, Parameter] = Field(min_length=1, max_length=MAX_PARAMETERS)
    objectives: dict[str, Objective] = Field(min_length=1, max_length=MAX_OBJECTIVES)
    outcomes: dict[str, Outcome] = {}
    constraints: Texts = ()
    outcome_constraints: Texts = ()
    batch_constraints: Texts = ()
    start: tuple[Params, ...] = Field((), max_length=MAX_BATCH)
    candidates: tuple[Params, ...] | None = Field(None, min_length=1, max_length=MAX_CANDIDATES)
    noise: Literal["infer", "none"] | float | dict[str, float] = "infer"
    repeats: bool = False
    cost: str | None = None
    budget: Whole | None = Field(None, gt=0)
    cost_budget: Number | None = Field(None, gt=0)
    batch_size: Whole = Field(1, gt=0, le=MAX_BATCH)
    stopping: Stopping = Field(default_factory=Stopping)
    safety: Safety | None = None

    @field_validator("noise", mode="before")
    @classmethod
    def _check_noise_form(cls, noise: Any) -> Any:
        if isinstance(noise, str):
            if noise not in (words := ("infer", "none")):
                raise SpecError(f"{noise!r} is not known; {remedy(noise, words)} (or a standard deviation)")
            return noise
        levels = noise.values() if isinstance(noise, Mapping) else [noise]
        if bad := [level for level in levels if not (is_number(level) and 0 <= level < np.inf)]:
            raise SpecError(f"expected 'infer', 'none' or a standard deviation of 0 or more, got {bad[0]!r}")
        return noise

    @field_validator("start", mode="before")
    @classmethod
    def _check_start_form(cls, start: Any) -> Any:
        return [
            {name: plain(cell) for name, cell in row.items() if cell is None or not is_blank(cell)}
            for row in as_rows(start if start is not None else ())
        ]

    @model_validator(mode="before")
    @classmethod
    def _explore_by_default(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or data.get("objectives") or not data.get("outcome_constraints"):
            return data
        trial = cls.from_dict({**data, "objectives": {_STAND_IN: "explore"}, "candidates": None})
        names = [name for name in trial.inputs_of(trial.criteria) if name != _STAND_IN]
        return {**data, "objectives": dict.fromkeys(names, "explore")}

    @model_validator(mode="before")
    @classmethod
    def _keep_candidate_settings(cls, data: Any) -> Any:
        """Store only the parameters' columns of a table, in canonical form."""
        if not isinstance(data, Mapping) or data.get("candidates") is None:
            return data
        space = cls.from_dict({**data, "candidates": None}).space
        with located("candidates"):
            if len(rows := as_rows(data["candidates"])) > MAX_CANDIDATES:
                raise SpecError(f"a table may have at most {MAX_CANDIDATES:,} rows, got {len(rows):,}")
            rows = [{**row, **space.contexts} for row in rows] if space.contexts else rows
            return {**data, "candidates": space.accept_rows(rows)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        consistency.check(self)
        return self

    @property
    def is_limited(self) -> bool:
        """Whether a run is sure to end."""
        return bool(self.budget or self.cost_budget or self.stopping.seconds)

    @property
    def compared(self) -> bool:
        """Whether the objective is judged by comparison, and never measured."""
        return any(each.goal == "compare" for each in self.objectives.values())

    @property
    def explores(self) -> bool:
        """Whether the aim is to learn the outcomes everywhere, or wherever the outcome constraints hold."""
        return any(each.goal == "explore" for each in self.objectives.values())

    @property
    def is_weighted(self) -> bool:
        """Whether the objectives are joined in one desirability."""
        return any(each.weight or each.ideal is not None for each in self.objectives.values())

    @property
    def composite_objective(self) -> str | None:
        """An objective that is a formula of measured outcomes, if there is one."""
        return next(
            (name for name in self.objectives if name in self.formulas and self.inputs_of([name])), None
        )

    @cached_property
    def contexts(self) -> tuple[str, ...]:
        """The parameters that are given or observed, and never chosen."""
        return tuple(name for name, parameter in self.parameters.items() if parameter.context)

    @cached_property
    def tolerances(self) -> dict[str, float]:
        """The standard deviation of each parameter that cannot be held exactly."""
        given = {name: getattr(parameter, "tolerance", None) for name, parameter in self.parameters.items()}
        return {name: deviation for name, deviation in given.items() if deviation}

    @cached_property
    def defaults(self) -> Params:
        """The default of each parameter that has one."""
        return read_defaults(self.space)

    @cached_property
    def baseline(self) -> Params:
        """The defaults that the first trial has."""
        return baseline(self.space, self.defaults)

    @cached_property
    def hunches(self) -> Params:
        """The defaults that the search leans towards."""
        unsure = (name for name, each in self.parameters.items() if each.confidence == "none")
        ignored = {*unsure, *self.contexts, *self.fidelities}
        return {name: value for name, value in self.defaults.items() if name not in ignored}

    @cached_property
    def stated_hunches(self) -> tuple[str, ...]:
        """Those of the `hunches` whose confidence is written out."""
        return tuple(name for name in self.hunches if self.parameters[name].confidence)

    @cached_property
    def starts(self) -> list[Queued]:
        """The settings that are evaluated first: the defaults, and then the rows of `start`."""
        found = []
        if self.baseline:
            with located("parameters", next(iter(self.baseline)), "default"):
                require_allowed(self.space, self.baseline)
                found.append(Queued(self.known_safe(self.baseline), BASELINE))
        for position, row in enumerate(self.start):
            with located("start", position):
                found.append(Queued(self.known_safe(read_request(self.space, row)), START))
        return found

    def known_safe(self, params: Params) -> Params:
        """Return settings that a user asks for. Under safety limits, they must be those of a safe start.

        Args:
            params: Some or all of the settings of one trial.
        """
        if self.safety is None:
            return params
        if safe := next(
            (row for row in self.safety.starts(self.space) if params.items() <= row.items()), None
        ):
            return safe
        raise SpecError("these settings are not known to be safe; if they are, list them in safety.start")

    @cached_property
    def batch_limits(self) -> tuple[BatchConstraint, ...]:
        """The batch constraints, parsed."""
        limits: list[BatchConstraint] = []
        for position, text in enumerate(self.batch_constraints):
            with located("batch_constraints", position):
                limits += parse_batch_constraints(text, self.space, self._known_formulas)
        return tuple(limits)

    @cached_property
    def limits(self) -> list[Limit]:
        """The outcome constraints as the limits that `safety` keeps."""
        return read_limits(self.requirements)

    @cached_property
    def space(self) -> Space:
        """The search space, which encodes settings in the unit cube and knows which are allowed."""
        exact = [each for each in self._outcome_inequalities if not self.inputs_of(each.names)]
        return Space(self.parameters, self.constraints, self.candidates, self._known_formulas, exact)

    @cached_property
    def formulas(self) -> dict[str, Expression]:
        """Each outcome that is worked out, in terms of parameters and measured outcomes."""
        named = [*self.objectives, *(name for each in self._outcome_inequalities for name in each.names)]
        return read_formulas(self.outcomes, self._levels, named)

    @cached_property
    def _known_formulas(self) -> dict[str, Expression]:
        """Those of parameters alone."""
        return {name: each for name, each in self.formulas.items() if not self.inputs_of([name])}

    @cached_property
    def _levels(self) -> dict[str, tuple[Any, ...] | None]:
        return {name: parameter.text_levels for name, parameter in self.parameters.items()}

    def inputs_of(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return the measured outcomes that some names stand for.

        Args:
            names: Outcomes, of which a formula stands for those in it, and parameters, which stand for none.
        """
        parts = (
            each
            for name in names
            for each in (self.formulas[name].names if name in self.formulas else [name])
        )
        return tuple(name for name in dict.fromkeys(parts) if name not in self.parameters)

    @cached_property
    def fidelities(self) -> Params:
        """The target value of each fidelity parameter."""
        targets = {}
        for name, parameter in self.parameters.items():
            if (target := getattr(parameter, "fidelity", None)) is not None:
                with located("parameters", name, "fidelity"):
                    targets[name] = parameter.accept(target)
                    if isinstance(target, bool) and targets[name] is not target:
                        raise SpecError("give the value that counts, not true or false")
        return targets

    @cached_property
    def requirements(self) -> tuple[Constraint, ...]:
        """The outcome constraints that rest on a measurement. The others are constraints of the `space`."""
        return tuple(each for each in self._outcome_inequalities if self.inputs_of(each.names))

    @cached_property
    def expanded_requirements(self) -> tuple[Constraint, ...]:
        """The `requirements`, with their formulas written out."""
        return tuple(
            replace(each, condition=each.condition.substituted(self.formulas)) for each in self.requirements
        )

    @cached_property
    def _outcome_inequalities(self) -> tuple[Constraint, ...]:
        requirements: list[Constraint] = []
        for position, text in enumerate(self.outcome_constraints):
            with located("outcome_constraints", position):
                requirements += parse_requirements(text, self._levels, self.outcomes)
        return tuple(requirements)

    @cached_property
    def cost_formula(self) -> Expression | None:
        """The cost as an expression of parameters, or as the bare name of a measured outcome."""
        if self.cost is None:
            return None
        with located("cost"):
            formula = parse(self.cost).substituted(self.formulas)
            if formula.operation != "name" or formula.value in self.parameters:
                formula.check(self.space.text_levels)
        return formula

    @cached_property
    def measured_cost(self) -> str | None:
        """The name of the outcome that gives the cost, if the cost is measured."""
        names = self.cost_formula.names if self.cost_formula else ()
        return next((name for name in names if name not in self.parameters), None)

    @cached_property
    def criteria(self) -> tuple[str, ...]:
        """The outcomes by which a result is judged, objectives first."""
        names = [*self.objectives, *(name for requirement in self.requirements for name in requirement.names)]
        return tuple(name for name in dict.fromkeys(names) if name not in self.parameters)

    @cached_property
    def measured(self) -> tuple[str, ...]:
        """The names that a result must give: those that the criteria rest on, and a measured cost."""
        return self.inputs_of([*self.criteria, *filter(None, [self.measured_cost])])

    @cached_property
    def modelled_objectives(self) -> tuple[str, ...]:
        """The measured outcomes that the objectives rest on or, if there are none, that the criteria do."""
        return self.inputs_of(self.objectives) or self.inputs_of(self.criteria)

    @cached_property
    def all_outcomes(self) -> dict[str, Outcome]:
        """Every outcome that is named anywhere, criteria first, with what is known of it."""
        names = [*self.criteria, *self.measured, *self.outcomes, *self.inputs_of(self.outcomes)]
        return {name: self.outcomes.get(name, _PLAIN) for name in names}

    def noise_level(self, outcome: str) -> float | None:
        """Return an outcome's declared standard deviation, or `None` if it is to be inferred.

        Args:
            outcome: The name of the outcome.
        """
        if isinstance(self.noise, dict):
            return self.noise.get(outcome)
        return {"infer": None, "none": 0.0}[self.noise] if isinstance(self.noise, str) else self.noise

    @property
    def declares_noise(self) -> bool:
        """Whether any outcome has a declared noise level above zero."""
        return any(self.noise_level(name) for name in self.measured)

    @property
    def allows_repeats(self) -> bool:
        """Whether the search may choose a point that it has chosen before."""
        return self.repeats or self.declares_noise

    def at_target(self, params: Params) -> bool:
        """Return whether every fidelity has its target value.

        Args:
            params: The settings of one trial.
        """
        return all(params[name] == target for name, target in self.fidelities.items())

    def outline(self) -> list[tuple[str, str]]:
        """Return a heading and a few words for each part of the problem."""

        def changed(spec: Spec, *omitted: str) -> dict[str, Any]:
            return spec.model_dump(mode="json", exclude_defaults=True, exclude=set(omitted))

        def written(spec: Spec, *omitted: str) -> str:
            return ", ".join(f"{name} {value!s:.200}" for name, value in changed(spec, *omitted).items())

        rows = [
            (key, f"{each.goal} {written(each, 'goal')}".strip()) for key, each in self.objectives.items()
        ]
        rows += [
            (key, f"{each.type}: {written(each, 'was', 'molecules')}")
            for key, each in self.parameters.items()
        ]
        rows += [(key, written(each) or "measured") for key, each in self.outcomes.items()]
        if self.candidates:
            rows.append(("candidates", f"{len(self.candidates):,} rows"))
        for key, value in changed(self, "parameters", "objectives", "outcomes", "candidates").items():
            rows.append((key, "; ".join(map(str, value)) if isinstance(value, list) else str(value)))
        return rows

    def _repr_html_(self) -> str:
        return html_table(self.outline())

    def evaluate(self, formula: Expression, rows: list[Params]) -> Any:
        """Return an array with the value of a formula for each row.

        Args:
            formula: A parsed expression, such as `cost_formula`.
            rows: Settings and outcomes by name. A name that is absent counts as 0.
        """
        return np.broadcast_to(formula(self.space.gather(rows, formula.names)), len(rows))
