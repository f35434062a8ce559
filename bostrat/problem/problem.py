"""The description of a problem."""

from collections.abc import Mapping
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


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class Problem(Spec):
    """What can be varied, what is measured, and what is wanted. See docs/problem.md."""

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
        for level in noise.values() if isinstance(noise, Mapping) else [noise]:
            if not (is_number(level) and 0 <= level < np.inf):
                raise SpecError(
                    f"expected 'infer', 'none' or a standard deviation of 0 or more, got {level!r}"
                )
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
        for name, path in paths.items():
            if (
                not name.strip()
                or name in RESERVED_NAMES
                or (name in self.objectives and name in self.parameters)
            ):
                raise SpecError(f"the name {name!r} is blank or already in use; choose another", path)
            if name.endswith(NOISE_SUFFIX) and (outcome := name.removesuffix(NOISE_SUFFIX)) in self.outcomes:
                raise SpecError(f"{name!r} is where a result gives the noise of {outcome!r}; rename it", path)
        if not self.space.free:
            raise SpecError("nothing can vary; at least one parameter needs two values", ("parameters",))
        if isinstance(self.noise, dict) and (unknown := sorted(self.noise.keys() - self.outcomes)):
            raise SpecError(f"unknown outcome; {remedy(unknown[0], self.outcomes)}", ("noise", unknown[0]))
        if self.cost_budget is not None and self.cost is None:
            raise SpecError(
                "a budget in cost needs `cost`: an expression or a measured outcome", ("cost_budget",)
            )
        return self

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        for name, parameter in self.parameters.items():
            if parameter.when and (parameter.shared or name in self.fidelities):
                raise SpecError(
                    "a fidelity or a shared parameter cannot be conditional", ("parameters", name, "when")
                )
        for name, target in self.fidelities.items():
            if not (parameter := self.parameters[name]).offers(target):
                raise SpecError(
                    f"{target!r} is not a value of {name}; did you mean {parameter.nearest(target)!r}?",
                    ("parameters", name, "fidelity"),
                )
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
        for name in ("target", "confirm"):
            if len(self.objectives) > 1 and getattr(rules, name) is not None:
                raise SpecError("this needs one objective", ("stopping", name))
        if rules.modelled and (self.requirements or not self._has_one_direction):
            raise SpecError(f"{_ONE_DIRECTION}, and no outcome constraint", ("stopping", rules.modelled[0]))
        if self.compared and rules != Stopping():
            raise SpecError("an objective that is compared has no results to judge", ("stopping",))
        if rules.regret and self.budget is None:
            raise SpecError("the risk is spread over the budget, so set one", ("stopping", "regret"))
        if rules.confirm and self.noise == "none":
            raise SpecError("without noise a repeat tells nothing", ("stopping", "confirm"))
        if self.budget and rules.reserved >= self.budget:
            raise SpecError(
                f"it would take {rules.reserved} evaluations of {self.budget}", ("stopping", "confirm")
            )
        return self

    @model_validator(mode="after")
    def _check_safety(self) -> Self:
        if self.safety is None:
            return self
        if inferred := [name for name in self.criteria if self.noise_level(name) is None]:
            raise SpecError(
                f"safety needs the noise of {inferred[0]!r}: none, or a standard deviation", ("noise",)
            )
        with located("safety"):
            if not self._has_one_direction:
                raise SpecError(_ONE_DIRECTION)
            _ = self.limits, self.safety.starts(self.space)
            if unknown := sorted(self.safety.prior.keys() - self.criteria):
                raise SpecError(
                    f"unknown outcome; {remedy(unknown[0], self.criteria)}", ("prior", unknown[0])
                )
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
                for requirement in parse_constraints(
                    text, dict.fromkeys(parse(text).names) | self.space.text_levels
                ):
                    if requirement.residual is None or requirement.is_equality:
                        raise SpecError(
                            f"{text!r} must use <= or >=; for a band write 'low <= outcome <= high'"
                        )
                    if all(name in self.parameters for name in requirement.names):
                        raise SpecError(f"{text!r} names no measured outcome; move it to `constraints`")
                    requirements.append(requirement)
        return tuple(requirements)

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
        """The declared standard deviation; `None` if it is to be inferred."""
        if isinstance(self.noise, dict):
            return self.noise.get(outcome)
        return {"infer": None, "none": 0.0}[self.noise] if isinstance(self.noise, str) else self.noise

    @property
    def declares_noise(self) -> bool:
        return any(self.noise_level(name) for name in self.outcomes)

    @property
    def allows_repeats(self) -> bool:
        return self.repeats or self.declares_noise

    def at_target(self, params: Params) -> bool:
        """Whether every fidelity has the value that counts."""
        return all(params[name] == target for name, target in self.fidelities.items())

    def outline(self) -> list[tuple[str, str]]:
        """Each part of the problem, in a few words."""

        def written(spec: Spec, *omitted: str) -> str:
            fields = spec.model_dump(mode="json", exclude_defaults=True, exclude=set(omitted))
            return ", ".join(f"{name} {value!s:.200}" for name, value in fields.items())

        rest = self.model_dump(
            mode="json", exclude_defaults=True, exclude={"parameters", "objectives", "candidates"}
        )
        return [
            *(
                (name, f"{each.goal} {written(each, 'goal')}".strip())
                for name, each in self.objectives.items()
            ),
            *((name, f"{each.type}: {written(each, 'was')}") for name, each in self.parameters.items()),
            *([("candidates", f"{len(self.candidates):,} rows")] if self.candidates else []),
            *(
                (name, "; ".join(value) if isinstance(value, list) else str(value))
                for name, value in rest.items()
            ),
        ]

    def _repr_html_(self) -> str:
        return html_table(self.outline())

    def evaluate(self, formula: Expression, rows: list[Params]) -> Any:
        """`formula` for each row of settings and outcomes. An absent name counts as 0."""
        return np.broadcast_to(formula(self.space.gather(rows, formula.names)), len(rows))
