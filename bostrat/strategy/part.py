"""What every part declares, and how one from outside the package is recorded and loaded."""

import enum
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, ClassVar, Self, get_args
lazy import pkgutil

import numpy as np
from pydantic import ConfigDict, JsonValue, field_validator, model_serializer, model_validator

from bostrat.errors import BostratError, SpecError, remedy
from bostrat.problem import Problem
from bostrat.spec import Spec, located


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
    FORMULA = "an outcome that is a formula"
    SCALE = "an outcome that is binary, or has bounds or a log scale"
    HUNCH = "a default with a confidence"
    CONTEXT = "a context parameter"
    TOLERANCE = "a parameter with a tolerance"
    WEIGHTS = "weighted objectives"
    EXPLORE = "the goal of exploring"
    STOCK = "batch constraints"

    @classmethod
    def of(cls, problem: Problem) -> frozenset[Trait]:
        """The traits that `problem` has."""
        present = {
            cls.SEVERAL_OBJECTIVES: len(problem.objectives) > 1,
            cls.OUTCOME_CONSTRAINTS: bool(problem.requirements),
            cls.TARGET: any(objective.goal == "target" for objective in problem.objectives.values()),
            cls.FIDELITY: bool(problem.fidelities),
            cls.SHARED: any(parameter.shared for parameter in problem.parameters.values()),
            cls.COST: problem.cost is not None,
            cls.SAFETY: problem.safety is not None,
            cls.COMPARED: problem.compared,
            cls.FORMULA: any(name in problem.formulas for name in problem.criteria),
            cls.SCALE: any(np.isfinite(problem.all_outcomes[name].limits).any() for name in problem.criteria),
            cls.HUNCH: bool(problem.stated_hunches),
            cls.CONTEXT: bool(problem.contexts),
            cls.TOLERANCE: bool(problem.tolerances),
            cls.WEIGHTS: problem.is_weighted,
            cls.EXPLORE: problem.explores,
            cls.STOCK: bool(problem.batch_constraints),
        }
        return frozenset(trait for trait, holds in present.items() if holds)


DECLARED = (
    Trait.SCALE,
    Trait.HUNCH,
    Trait.CONTEXT,
    Trait.TOLERANCE,
    Trait.WEIGHTS,
    Trait.EXPLORE,
    Trait.STOCK,
)
"""The traits that an acquisition or a generator serves only if it says so."""


class Part(Spec):
    """What fills a slot of a strategy. Its fields are its options, and are recorded.

    A field may hold another part, or a tuple of them, which is then given in any form that a slot takes.

    Attributes:
        refuses: The traits of a problem that it cannot handle.
        requires: The traits that it cannot do without.
        honours: Those of the traits in `DECLARED` that it allows for. It refuses the others.
        draws_globally: Whether it draws from the process's generators, which are then seeded. They
            always are for a part from outside.
        chooses_fidelity: Whether its points may lie below the target fidelity.
        smooth: Whether the search may follow gradients. If not, it takes random local steps.
        extra: The extra that it needs, and the module and the distribution of each of its packages.
    """

    model_config = ConfigDict(polymorphic_serialization=True)

    refuses: ClassVar[tuple[Trait, ...]] = ()
    requires: ClassVar[tuple[Trait, ...]] = ()
    honours: ClassVar[tuple[Trait, ...]] = DECLARED
    draws_globally: ClassVar[bool] = False
    chooses_fidelity: ClassVar[bool] = False
    smooth: ClassVar[bool] = True
    extra: ClassVar[tuple[str, Mapping[str, str]] | None] = None

    name: str = "plugin"

    def objection(self, problem: Problem) -> str | None:
        """Why this part cannot serve `problem`, if it cannot."""
        traits = Trait.of(problem)
        refused = (*self.refuses, *(trait for trait in DECLARED if trait not in self.honours))
        objections = [f"it cannot handle {trait.value}" for trait in refused if trait in traits]
        objections += [f"it needs {trait.value}" for trait in self.requires if trait not in traits]
        return " and ".join(objections) or None

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        """The package's own parts of this slot, by name."""
        kinds = dict.fromkeys(get_args(cls.model_fields["name"].annotation), cls)
        for child in filter(_is_ours, cls.__subclasses__()):
            kinds = child.kinds() | kinds
        return kinds

    @property
    def import_path(self) -> str | None:
        """Where it is defined, if that is outside the package."""
        return None if _is_ours(type(self)) else f"{type(self).__module__}:{type(self).__qualname__}"

    @property
    def label(self) -> str:
        """What users know it by."""
        return self.import_path or self.name

    def walk(self) -> Iterator[Part]:
        """This part, and all those inside it."""
        yield self
        for nested in self._nested().values():
            for part in nested if isinstance(nested, tuple) else [nested]:
                yield from part.walk()

    def updated(self, options: Mapping[str, Any]) -> Self:
        """A copy with `options` changed."""
        return self.from_dict({name: getattr(self, name) for name in self.model_fields_set} | dict(options))

    def loaded(self, trusted: Collection[Part] | bool) -> Part:
        """This part, with each plug-in in it imported. `trusted` are those that may be, or all or none."""
        return self.model_copy(
            update={
                name: tuple(each.loaded(trusted) for each in nested)
                if isinstance(nested, tuple)
                else nested.loaded(trusted)
                for name, nested in self._nested().items()
            }
        )

    def __eq__(self, other: object) -> bool:
        """As recorded, so that an outside part equals the plug-in that names it."""
        return isinstance(other, Part) and self.to_dict() == other.to_dict()

    def _nested(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self
            if isinstance(value[0] if value and isinstance(value, tuple) else value, Part)
        }

    @classmethod
    def _slot(cls) -> type[Part]:
        return next(base for base in cls.__mro__ if Part in base.__bases__ and base is not Plugin)

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """A slot's base reads the part that is named."""
        if Part not in cls.__bases__ or not isinstance(given := expanded(given), dict):
            return validate(given)
        if "name" not in given:
            raise SpecError("this field is required", ("name",))
        name, kinds = given["name"], cls.kinds()
        if not isinstance(name, str) or name not in kinds:
            raise SpecError(f"{name!r} is not known; {remedy(name, kinds)}", ("name",))
        return kinds[name].from_dict(given)

    @model_serializer(mode="wrap")
    def _written(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        return self._recorded(dump(self))

    def _recorded(self, fields: dict[str, Any]) -> dict[str, Any]:
        """An outside part is written as a plug-in, so that its record opens where it cannot be imported."""
        if not (path := self.import_path):
            return fields
        common = {name: fields.pop(name) for name in self._slot().model_fields if name != "name"}
        options = {name: value for name, value in fields.items() if (name, value) != ("name", "plugin")}
        return {"name": "plugin", **common, "path": path, "options": options}


class Plugin(Part):
    """Stands for the user's own class or function until a fit needs it, as importing it runs its code.

    Args:
        path: Its import path, such as `package.module:Name`.
        options: The fields of a part, or the keyword arguments of anything else.
    """

    adapts: ClassVar[bool] = False
    """Whether the slot also takes BoTorch's own classes, and functions that give their instances."""

    path: str
    options: dict[str, JsonValue] = {}
    _factory: Callable[..., Any] | None = None

    @field_validator("path")
    @classmethod
    def check_path(cls, path: str) -> str:
        """Refuse what could not be imported again, such as a class that is defined in a function."""
        if not re.fullmatch(r"\w+(\.\w+)*[.:]\w+(\.\w+)*", path):
            raise SpecError(
                f"{path!r} is not an import path; write package.module:Name, defined at top level"
            )
        return path

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        return {"plugin": cls}

    @property
    def import_path(self) -> str:
        return self.path

    @property
    def factory(self) -> Callable[..., Any] | None:
        """What it adapts, once that is imported."""
        return self._factory

    def objection(self, problem: Problem) -> str | None:
        """Nothing is known of it before it is imported."""
        return super().objection(problem) if self.factory else None

    def loaded(self, trusted: Collection[Part] | bool) -> Part:
        vouching = [] if isinstance(trusted, bool) else list(filter(self._is_vouched_for, trusted))
        if any(isinstance(each, Plugin) for each in vouching):
            trusted = True  # the user wrote this very plug-in, with all that is inside it
        if not (vouching or trusted is True):
            raise BostratError(
                f"the record names the plug-in {self.path!r}, and importing it runs its code; "
                "if you trust the record, pass trust=True (or --trust)"
            )
        try:
            found = pkgutil.resolve_name(self.path)
        except Exception as error:
            raise BostratError(
                f"cannot import the plug-in {self.path!r}: {type(error).__name__}: {error}"
            ) from error
        if isinstance(found, type) and issubclass(found, self._slot()):
            common = self.model_fields_set - Plugin.model_fields.keys()
            with located(self.path):
                return found.from_dict(self.model_dump(include=common) | self.options).loaded(trusted)
        if not (self.adapts and callable(found)) or (isinstance(found, type) and issubclass(found, Part)):
            other = ", nor a class or function for BoTorch" * self.adapts
            base = f"bostrat.parts.{self._slot().__name__}"
            raise BostratError(f"the plug-in {self.path!r} is not a subclass of {base}{other}")
        adapter = self.model_copy()
        adapter._factory = found
        return adapter

    def _is_vouched_for(self, trusted: Part) -> bool:
        """A part checks its own options, but any other function could be given harmful ones."""
        options = trusted.options if isinstance(trusted, Plugin) else self.options
        return (trusted.import_path, options) == (self.path, self.options)

    def _recorded(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Until it is imported, the defaults that it has for the slot's common options are not known."""
        known = self.model_fields_set | Plugin.model_fields.keys()
        return {name: value for name, value in fields.items() if self.factory or name in known}


def expanded(given: Any) -> Any:
    """A part as an instance or as a dict, whichever way it was written."""
    if isinstance(given, type) and issubclass(given, Part):
        return given.from_dict({})
    if callable(given) and hasattr(given, "__qualname__"):
        given = f"{given.__module__}:{given.__qualname__}"
    if isinstance(given, str):
        given = {"path": given} if "." in given or ":" in given else {"name": given}
    if isinstance(given, Mapping):
        return {"name": "plugin", **given} if "path" in given else dict(given)
    return given


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("bostrat.strategy.")
