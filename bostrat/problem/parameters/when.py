"""The forms in which a `when` is written. Each becomes, for every parent, the entries of which one must fit.

An entry is a value, or a threshold such as ">= 2" or "> 2 and <= 4".
"""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bostrat.errors import SpecError
from bostrat.problem.expression import COMPARISONS, Expression, parse
from bostrat.problem.values import Value, is_sequence

_MIRRORED = {"<": ">", "<=": ">=", "==": "==", "!=": "!="}
_FORMS = "compare each parameter with a value, as in \"layers >= 2 and optimizer == 'sgd'\""


def _by_parent(when: Any) -> Any:
    if not isinstance(when, str):
        return when
    found: dict[str, list[Any]] = {}
    for parent, entries in _conjuncts(parse(when)):
        if parent in found and not all(isinstance(each, _Threshold) for each in (*found[parent], *entries)):
            raise SpecError(f"{parent} is compared twice, once for equality; drop one of the two")
        earlier = found.get(parent)
        found[parent] = [_Threshold(f"{a} and {b}") for a in earlier for b in entries] if earlier else entries
    return {
        parent: [str(each) if isinstance(each, _Threshold) else each for each in entries]
        for parent, entries in found.items()
    }


class _Threshold(str):
    """An entry that is no value."""


def _conjuncts(node: Expression) -> Iterator[tuple[str, list[Any]]]:
    """The parent and the entries of each thing that must hold."""
    match node.operation, node.operands:
        case "and", operands:
            for operand in operands:
                yield from _conjuncts(operand)
        case "or", operands:
            branches = [branch for operand in operands for branch in _conjuncts(operand)]
            if len(branches) > len(operands) or len({parent for parent, _ in branches}) > 1:
                raise SpecError("`or` joins only single comparisons of the same parameter")
            yield branches[0][0], [entry for _, entries in branches for entry in entries]
        case "name", _:
            yield node.value, [True]
        case "not", (flag,) if flag.operation == "name":
            yield flag.value, [False]
        case sign, (left, right) if sign in COMPARISONS:
            if right.operation == "name":
                sign, left, right = _MIRRORED[sign], right, left
            if left.operation != "name" or right.names:
                raise SpecError(f"{_FORMS}, with text in quotes")
            yield left.value, [_entry(sign, right)]
        case _:
            raise SpecError(_FORMS)


def _entry(sign: str, constant: Expression) -> Any:
    if constant.operands:
        constant.check({})
    if not isinstance(value := constant({}), str):
        value = int(value) if float(value).is_integer() else float(value)
    return value if sign == "==" else _Threshold(f"{sign} {value}")


_Entries = Annotated[
    tuple[Value, ...],
    BeforeValidator(lambda given: given if is_sequence(given) else [given]),
    Field(min_length=1),
]
When = Annotated[dict[str, _Entries], BeforeValidator(_by_parent)]
