"""Outcomes that are worked out from parameters and other outcomes."""

import difflib
import graphlib
from collections.abc import Collection, Mapping
from typing import Any

from bostrat.errors import SpecError
from bostrat.problem.expression import Expression, parse
from bostrat.problem.outcomes import Outcome
from bostrat.spec import located


def read_formulas(
    outcomes: Mapping[str, Outcome], levels: Mapping[str, tuple[Any, ...] | None], named: Collection[str]
) -> dict[str, Expression]:
    """Each formula, in terms of parameters and measured outcomes alone.

    Args:
        outcomes: Those that are declared.
        levels: For each parameter, its values if they are text.
        named: The outcomes that the problem names elsewhere.
    """
    parsed, known = {}, [*levels, *outcomes, *named]
    for name, outcome in outcomes.items():
        if outcome.formula is not None:
            with located("outcomes", name, "formula"):
                parsed[name] = parse(outcome.formula)
                _refuse_misspellings(parsed[name], known)
                parsed[name].check(dict.fromkeys(parsed[name].names) | dict(levels))
    try:
        order = list(
            graphlib.TopologicalSorter({at: each.names for at, each in parsed.items()}).static_order()
        )
    except graphlib.CycleError as error:
        cycle = error.args[1]
        message = f"the formulas form a cycle: {' → '.join(cycle)}; measure one of them"
        raise SpecError(message, ("outcomes", cycle[0], "formula")) from None
    formulas: dict[str, Expression] = {}
    for name in filter(parsed.__contains__, order):
        with located("outcomes", name, "formula"):
            formulas[name] = parsed[name].substituted(formulas)
    return formulas


def _refuse_misspellings(formula: Expression, known: Collection[str]) -> None:
    """Any other new name is a measured outcome, as in an outcome constraint."""
    spellings = {name.casefold(): name for name in known}
    for name in (name for name in formula.names if name not in known):
        if close := difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=0.7):
            raise SpecError(
                f"unknown name {name!r}; did you mean {spellings[close[0]]!r}? "
                "If it is measured, list it under `outcomes`"
            )
