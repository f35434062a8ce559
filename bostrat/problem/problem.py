"""The description of a problem."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from bostrat.display import html_table
from bostrat.errors import FieldPath, SpecError, remedy
from bostrat.limits import MAX_BATCH, MAX_CANDIDATES, MAX_OBJECTIVES, MAX_PARAMETERS
from bostrat.problem.constraints import Constraint, parse_constraints
from bostrat.problem.expression import Expression, parse
from bostrat.problem.objective import Objective
from bostrat.problem.parameters import Parameter, Params, is_number
from bostrat.problem.rows import as_rows
from bostrat.problem.safety import Limit, Safety, read_limits
from bostrat.problem.space import Space
from bostrat.problem.stopping_rules import Stopping
from bostrat.spec import Number, Spec, Whole, located

RESERVED_NAMES = ("id", "status")
"""Columns of the trial table."""
NOISE_SUFFIX = "_sd"
"""A result's `loss_sd` is the standard deviation of its `loss`."""
_ONE_DIRECTION = "this needs one objective to minimise or maximise"


def _texts(given: Any) -> Any:
    return [given] if isinstance(given, str) else () if given is None else given


def _require_outcomes(field: str, given: Mapping[str, Any], outcomes: tuple[str, ...]) -> None:
    if unknown := sorted(given.keys() - outcomes):
        raise SpecError(f"unknown outcome; {remedy(unknown[0], outcomes)}", (field, unknown[0]))


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class Problem(Spec):
    """What can be varied, what is measured, and what is wanted. See docs/problem.md.

    Attributes:
        parameters: What can be varied, by name.
        objectives: What to minimise, maximise, hit or compare, by name.
        constraints: Conditions on the parameters, such as `a + b <= 1`. Every suggestion meets them.
        outcome_constraints: Inequalities on measurements, such as `memory <= 8`. Each name that is not a
            parameter is an outcome.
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
    constraints: Texts = ()
    outcome_constraints: Texts = ()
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
            return {**data, "candidates": space.accept_rows(rows)}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        paths: dict[str, FieldPath] = dict.fromkeys(self.outcomes, ("outcome_constraints",))
        paths |= {self.measured_cost: ("cost",)} if self.measured_cost else {}
        paths |= {name: ("parameters", name) for name in self.parameters}
        paths |= {name: ("objectives", name) for name in self.objectives}
        taken = {*RESERVED_NAMES, *(self.objectives.keys() & self.parameters.keys())}
        for name, path in paths.items():
            if not name.strip() or name in taken:
                raise SpecError(f"the name {name!r} is blank or already in use; choose another", path)
            if name.endswith(NOISE_SUFFIX) and (outcome := name.removesuffix(NOISE_SUFFIX)) in self.outcomes:
                raise SpecError(f"{name!r} is where a result gives the noise of {outcome!r}; rename it", path)
        if not self.space.free:
            raise SpecError("nothing can vary; at least one parameter needs two values", ("parameters",))
        if isinstance(self.noise, dict):
            _require_outcomes("noise", self.noise, self.outcomes)
        if self.cost_budget is not None and self.cost is None:
            message = "a budget in cost needs `cost`: an expression or a measured outcome"
            raise SpecError(message, ("cost_budget",))
        return self

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        for name, parameter in self.parameters.items():
            if parameter.when and (parameter.shared or name in self.fidelities):
                message = "a fidelity or a shared parameter cannot be conditional"
                raise SpecError(message, ("parameters", name, "when"))
        for name, target in self.fidelities.items():
            if not (parameter := self.parameters[name]).offers(target):
                message = f"{target!r} is not a value of {name}; did you mean {parameter.nearest(target)!r}?"
                raise SpecError(message, ("parameters", name, "fidelity"))
        return self

    @model_validator(mode="after")
    def _check_comparisons(self) -> Self:
        if self.compared and (len(self.outcomes) > 1 or self.requirements or self.safety):
            raise SpecError(
                "an objective that is compared goes with no measured outcome; "
                "to weigh measured objectives by comparison, give each its direction",
                ("objectives",),
            )
        return self

    @model_validator(mode="after")
    def _check_stopping(self) -> Self:
        rules = self.stopping
        with located("stopping"):
            for name in ("target", "confirm"):
                if len(self.objectives) > 1 and getattr(rules, name) is not None:
                    raise SpecError("this needs one objective", (name,))
            if rules.modelled and (self.requirements or not self._has_one_direction):
                raise SpecError(f"{_ONE_DIRECTION}, and no outcome constraint", (rules.modelled[0],))
            if self.compared and rules != Stopping():
                raise SpecError("an objective that is compared has no results to judge")
            if rules.regret and self.budget is None:
                raise SpecError("the risk is spread over the budget, so set one", ("regret",))
            if rules.confirm and self.noise == "none":
                raise SpecError("without noise a repeat tells nothing", ("confirm",))
            if self.budget and rules.reserved >= self.budget:
                raise SpecError(f"it would take {rules.reserved} evaluations of {self.budget}", ("confirm",))
        return self

    @model_validator(mode="after")
    def _check_safety(self) -> Self:
        if self.safety is None:
            return self
        if inferred := [name for name in self.criteria if self.noise_level(name) is None]:
            message = f"safety needs the noise of {inferred[0]!r}: none, or a standard deviation"
            raise SpecError(message, ("noise",))
        with located("safety"):
            if not self._has_one_direction:
                raise SpecError(_ONE_DIRECTION)
            _ = self.limits, self.safety.starts(self.space)
            _require_outcomes("prior", self.safety.prior, self.criteria)
            for name in self.criteria:
                with located("prior", name):
                    if name not in self.safety.prior:
                        raise SpecError("each outcome needs a deviation and a lengthscale")
                    self.safety.prior[name].unit_lengthscales(self.space)
        return self

    @property
    def _has_one_direction(self) -> bool:
        return [each.goal for each in self.objectives.values()] in (["minimize"], ["maximize"])

    @property
    def is_limited(self) -> bool:
        """Whether a run is sure to end."""
        return bool(self.budget or self.cost_budget or self.stopping.seconds)

    @property
    def compared(self) -> bool:
        """Whether the objective is judged by comparison, and never measured."""
        return any(each.goal == "compare" for each in self.objectives.values())

    @cached_property
    def limits(self) -> list[Limit]:
        """The outcome constraints as the limits that `safety` keeps."""
        return read_limits(self.requirements)

    @cached_property
    def space(self) -> Space:
        """The search space, which encodes settings in the unit cube and knows which are allowed."""
        return Space(self.parameters, self.constraints, self.candidates)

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
        """The outcome constraints, parsed. Every name that is not a parameter is a measured outcome."""
        requirements: list[Constraint] = []
        for position, text in enumerate(self.outcome_constraints):
            with located("outcome_constraints", position):
                requirements += self._parse_requirement(text)
        return tuple(requirements)

    def _parse_requirement(self, text: str) -> Iterator[Constraint]:
        for requirement in parse_constraints(text, dict.fromkeys(parse(text).names) | self.space.text_levels):
            if requirement.residual is None or requirement.is_equality:
                raise SpecError(f"{text!r} must use <= or >=; for a band write 'low <= outcome <= high'")
            if all(name in self.parameters for name in requirement.names):
                raise SpecError(f"{text!r} names no measured outcome; move it to `constraints`")
            yield requirement

    @cached_property
    def cost_formula(self) -> Expression | None:
        """The cost as an expression of parameters, or as the bare name of a measured outcome."""
        if self.cost is None:
            return None
        with located("cost"):
            formula = parse(self.cost)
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
    def outcomes(self) -> tuple[str, ...]:
        """The names that a result gives: the criteria, and a measured cost."""
        return tuple(dict.fromkeys([*self.criteria, *filter(None, [self.measured_cost])]))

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
        return any(self.noise_level(name) for name in self.outcomes)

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

        def written(spec: Spec, omitted: str) -> str:
            return ", ".join(f"{name} {value!s:.200}" for name, value in changed(spec, omitted).items())

        rows = [
            (key, f"{each.goal} {written(each, 'goal')}".strip()) for key, each in self.objectives.items()
        ]
        rows += [(key, f"{each.type}: {written(each, 'was')}") for key, each in self.parameters.items()]
        if self.candidates:
            rows.append(("candidates", f"{len(self.candidates):,} rows"))
        for key, value in changed(self, "parameters", "objectives", "candidates").items():
            rows.append((key, "; ".join(value) if isinstance(value, list) else str(value)))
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
