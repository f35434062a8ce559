"""Outcome constraints as users write them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from bostrat.errors import SpecError
from bostrat.problem.constraints import Constraint, constraints_in
from bostrat.problem.expression import Expression, parse
from bostrat.problem.outcomes import Outcome

_EVEN_ODDS = Expression("constant", value=0.5)


def parse_requirements(
    text: str, levels: Mapping[str, tuple[Any, ...] | None], outcomes: Mapping[str, Outcome]
) -> Iterator[Constraint]:
    """The inequalities in `text`. `levels` has a key for each parameter, and any other name is an outcome."""
    binary = {name for name, outcome in outcomes.items() if outcome.type == "binary"}
    expression = _as_inequalities(parse(text), binary)
    if expression.operation == "name" and expression.value not in levels:
        raise SpecError(f"{text!r} is not a comparison; add <= or >=, or declare it as {{type: binary}}")
    for requirement in constraints_in(text, expression, dict.fromkeys(expression.names) | dict(levels)):
        if requirement.residual is None or requirement.is_equality:
            raise SpecError(f"{text!r} must use <= or >=; for a band write 'low <= outcome <= high'")
        if all(name in levels for name in requirement.names):
            raise SpecError(f"{text!r} names no measured outcome; move it to `constraints`")
        yield requirement


def _as_inequalities(node: Expression, binary: set[str]) -> Expression:
    """With `clear`, `not clear` and `clear == true` as limits on the chance of a pass."""

    def verdict(name: Expression, passes: bool) -> Expression:
        return Expression("<=", (_EVEN_ODDS, name) if passes else (name, _EVEN_ODDS))

    match node.operation, node.operands:
        case "and", operands:
            return replace(node, operands=tuple(_as_inequalities(each, binary) for each in operands))
        case "name", _ if node.value in binary:
            return verdict(node, passes=True)
        case "not", (name,) if name.value in binary:
            return verdict(name, passes=False)
        case "==", (name, Expression(value=0 | 1 as wanted)) if name.value in binary:
            return verdict(name, passes=bool(wanted))
        case "<=", (Expression(value=1), name) if name.value in binary:
            return verdict(name, passes=True)
        case "<=", (name, Expression(value=0)) if name.value in binary:
            return verdict(name, passes=False)
    return node
