"""What a part carries from one ask to the next. It is recorded as JSON, and replayed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeForm

from pydantic import TypeAdapter


@dataclass(frozen=True)
class State[Value]:
    """The key to one part's state, which is read and written as `step.state[key]`.

    Args:
        name: Its name in the record. Start that of an outside part with your package's.
        kind: Any type that pydantic can write as JSON, such as a number, a list or a dataclass.
        default: Its value before the first ask, and after an amendment.
    """

    name: str
    kind: TypeForm[Value]
    default: Value

    @cached_property
    def adapter(self) -> TypeAdapter[Value]:
        """Converts between the value and JSON's types."""
        return TypeAdapter(self.kind)


class States:
    """All the parts' states, over a copy of the `recorded` ones."""

    def __init__(self, recorded: Mapping[str, Any]) -> None:
        self.recorded = dict(recorded)

    def __getitem__[Value](self, key: State[Value]) -> Value:
        return key.adapter.validate_python(self.recorded.get(key.name, key.default))

    def __setitem__[Value](self, key: State[Value], value: Value) -> None:
        self.recorded[key.name] = key.adapter.dump_python(value, mode="json")
