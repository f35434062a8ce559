"""Parameters that are given or observed, and never chosen. See docs/knowledge.md."""

from collections.abc import Mapping, Sequence
from typing import Any

from bostrat.errors import SpecError, remedy
from bostrat.problem.parameters import Params
from bostrat.problem.problem import Problem
from bostrat.problem.rows import as_mapping
from bostrat.problem.trials import Trial
from bostrat.spec import located


def read_context(problem: Problem, given: Any) -> Params:
    """The values that a user gives for some of the contexts, in canonical form."""
    context = {}
    with located("context"):
        if not isinstance(given := as_mapping({} if given is None else given), Mapping):
            raise SpecError(f"expected a dict of a value for each context, got {given!r:.200}")
        for name, cell in given.items():
            with located(name):
                if name not in problem.contexts:
                    hint = remedy(name, problem.contexts) if problem.contexts else "mark one `context: true`"
                    raise SpecError(f"this is not a context parameter; {hint}")
                context[name] = _accepted(problem, name, cell)
                if not problem.parameters[name].contains(context[name]):
                    raise SpecError(f"{cell!r} is outside its bounds or values; widen them")
    return context


def _accepted(problem: Problem, name: str, cell: Any) -> Any:
    try:
        return problem.parameters[name].accept(cell)
    except SpecError as error:
        is_listed = problem.parameters[name].text_levels is not None
        raise SpecError(error.message + " (if it is new, add it to `values`)" * is_listed) from None


def expected_context(problem: Problem, trials: Sequence[Trial], given: Params) -> Params:
    """A value for every context: as `given`, or else the latest that is known, the default or the middle."""
    expected = {}
    for name in problem.contexts:
        parameter = problem.parameters[name]
        known = (each.params[name] for each in reversed(trials) if name not in each.assumed)
        value = given[name] if name in given else next(known, problem.defaults.get(name, parameter.middle))
        expected[name] = value if parameter.contains(value) else parameter.nearest(value)
    return expected
