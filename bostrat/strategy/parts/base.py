"""What every part declares, and the traits of a problem that it may need or refuse."""

import enum
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self, get_args

from pydantic import JsonValue, field_validator

from bostrat.errors import SpecError, remedy
from bostrat.problem import Problem
from bostrat.spec import Spec


class Trait(enum.Enum):
    """What sets a problem apart. Parameter types, input constraints and pending points suit every part."""

    SEVERAL_OBJECTIVES = "several objectives"
    OUTCOME_CONSTRAINTS = "outcome constraints"
    TARGET = "an objective with a target value"
    FIDELITY = "a fidelity parameter"
    SHARED = "a parameter shared by a batch"
    COST = "a declared cost"
    SAFETY = "safety limits"
    COMPARED = "an objective that is judged by comparison"

    @classmethod
    def of(cls, problem: Problem) -> frozenset[Trait]:
        present = {
            cls.SEVERAL_OBJECTIVES: len(problem.objectives) > 1,
            cls.OUTCOME_CONSTRAINTS: bool(problem.requirements),
            cls.TARGET: any(objective.goal == "target" for objective in problem.objectives.values()),
            cls.FIDELITY: bool(problem.fidelities),
            cls.SHARED: any(parameter.shared for parameter in problem.parameters.values()),
            cls.COST: problem.cost is not None,
            cls.SAFETY: problem.safety is not None,
            cls.COMPARED: problem.compared,
        }
        return frozenset(trait for trait, holds in present.items() if holds)


class Part(Spec):
    refuses: ClassVar[tuple[Trait, ...]] = ()
    requires: ClassVar[tuple[Trait, ...]] = ()
    draws_globally: ClassVar[bool] = False
    """Whether it may draw from the process's generators, which are then seeded for the ask."""
    chooses_fidelity: ClassVar[bool] = False
    smooth: ClassVar[bool] = True
    """Whether the search may follow gradients. If not, it takes random local steps."""
    extra: ClassVar[tuple[str, tuple[str, ...]] | None] = None
    """The extra that it needs, and that extra's modules."""

    name: str

    @classmethod
    def named(cls, fields: Mapping[str, Any]) -> Self:
        """The part of this slot that `fields` names."""
        kinds = cls.kinds()
        if "name" not in fields:
            raise SpecError("this field is required", ("name",))
        if not isinstance(name := fields["name"], str) or name not in kinds:
            raise SpecError(f"{name!r} is not known; {remedy(name, kinds)}", ("name",))
        return kinds[name].from_dict(fields)

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        """The parts of this slot by name. A part joins its slot by being defined."""
        kinds = dict.fromkeys(get_args(cls.model_fields["name"].annotation), cls)
        for child in cls.__subclasses__():
            kinds |= {name: kind for name, kind in child.kinds().items() if name not in kinds}
        return kinds

    def objection(self, problem: Problem) -> str | None:
        """Why this part cannot serve `problem`, if it cannot."""
        traits = Trait.of(problem)
        objections = [f"it cannot handle {trait.value}" for trait in self.refuses if trait in traits]
        objections += [f"it needs {trait.value}" for trait in self.requires if trait not in traits]
        return " and ".join(objections) or None


class Plugin(Part):
    """The user's own class or function, named by import path and called with `options`."""

    draws_globally = True

    path: str
    options: dict[str, JsonValue] = {}

    @field_validator("path")
    @classmethod
    def _check_path(cls, path: str) -> str:
        if not re.fullmatch(r"\w+(\.\w+)*[.:]\w+(\.\w+)*", path):
            raise SpecError(
                f"{path!r} is not an import path; write package.module:Name, defined at top level"
            )
        return path
