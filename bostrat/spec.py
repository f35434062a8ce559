"""The base of every frozen, validated description: problems, strategies and configs."""

import operator
import re
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from bostrat.errors import FieldPath, SpecError, remedy

if TYPE_CHECKING:
    _Constructor = type
else:

    class _Constructor(type(BaseModel)):
        """Makes `Real(bounds=...)` raise the same errors as `from_dict`."""

        def __call__(cls, *unnamed, **fields):
            if unnamed:
                raise SpecError(f"{cls.__name__} takes its fields by name: {', '.join(cls.model_fields)}")
            return cls.from_dict(fields)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise SpecError(f"expected a number, got {str(value).lower()}")
    return value


Number = Annotated[float, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
"""Pydantic alone would read `fidelity: true` as 1."""
IF_ANY = Field(exclude_if=operator.not_)
"""Marks a field that is seldom used, and is written only where it is."""


class Spec(BaseModel, metaclass=_Constructor):
    """Plain data that rejects unknown fields and reports mistakes as a `SpecError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise _explain(error.errors()[0], data) from None
        except UnicodeEncodeError as error:  # pydantic's own, while it words a message
            raise SpecError(f"{error.object!r:.200} is not valid Unicode") from None

    def to_dict(self) -> dict[str, Any]:
        """Every field with its default resolved, as JSON types."""
        return self.model_dump(mode="json")

    def __eq__(self, other: object) -> bool:
        """By fields alone: pydantic's own would also compare cached arrays."""
        fields = type(self).model_fields
        return type(other) is type(self) and all(
            getattr(self, name) == getattr(other, name) for name in fields
        )

    @model_validator(mode="before")
    @classmethod
    def _check_fields(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            fields = cls.model_fields
            for key, value in data.items():
                if key not in fields:
                    raise SpecError(f"unknown field; {remedy(key, fields)}", (key,))
                if type(value) in (set, frozenset):
                    raise SpecError("a set's order changes from run to run; write a list", (key,))
        return data


@contextmanager
def located(*path: str | int) -> Iterator[None]:
    """Place any `SpecError` raised inside under `path`."""
    try:
        yield
    except SpecError as error:
        raise error.under(*path) from None


def _explain(error: ErrorDetails, data: Any) -> SpecError:
    context, given = error.get("ctx", {}), error["input"]
    path = _path_in(data, error["loc"])
    match error["type"]:
        case "value_error" if isinstance(context["error"], SpecError):
            return context["error"].under(*path)
        case "missing" if isinstance(error["loc"][-1], str):
            return SpecError("this field is required", (*path, error["loc"][-1]))
        case "missing":
            return SpecError(f"{reprlib.repr(given)} has too few items", path)
        case "union_tag_not_found":
            return SpecError("this field is required", (*path, context["discriminator"].strip("'")))
        case "union_tag_invalid":
            hint = remedy(context["tag"], re.findall(r"'(.*?)'", context["expected_tags"]))
            return SpecError(
                f"{context['tag']!r} is not known; {hint}", (*path, context["discriminator"].strip("'"))
            )
        case "literal_error":
            hint = remedy(given, re.findall(r"'(.*?)'", context["expected"]))
            return SpecError(f"{reprlib.repr(given)} is not known; {hint}", path)
        case "model_type" | "model_attributes_type" | "dict_type":
            return SpecError(f"expected a mapping of names to values, got {reprlib.repr(given)}", path)
        case "tuple_type":
            return SpecError(f"expected a list, got {reprlib.repr(given)}", path)
    message = error["msg"].replace("Input should", "should").replace("Tuple should", "should")
    return SpecError(f"{message.replace(' after validation', '')}, got {reprlib.repr(given)}", path)


def _path_in(data: Any, location: FieldPath) -> FieldPath:
    """The steps of pydantic's `location` that the user wrote; the others are union tags."""
    path: list[str | int] = []
    for step in location:
        in_mapping = isinstance(data, Mapping) and step in data
        if in_mapping or (isinstance(data, list | tuple) and step in range(len(data))):
            path.append(step)
            data = data[step]
    return tuple(path)
