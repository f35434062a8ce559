"""Settings that the user asks for: the defaults, the problem's `start`, and those that are queued."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bostrat.errors import SpecError, remedy
from bostrat.problem.parameters import Params
from bostrat.problem.rows import as_mapping, is_blank
from bostrat.problem.space import Space
from bostrat.spec import located

BASELINE = "the defaults, as a baseline"
START = "listed under `start`"
QUEUED = "queued on request"


class Queued(NamedTuple):
    """Settings to evaluate, of which any that are left out are chosen, and why."""

    params: Params
    why: str


def read_defaults(space: Space) -> Params:
    """Each parameter's `default` in canonical form, a context's included."""
    defaults = {}
    for name, parameter in space.parameters.items():
        with located("parameters", name):
            if parameter.has_default:
                with located("default"):
                    defaults[name] = _offered(space, name, parameter.default)
            elif parameter.confidence:
                raise SpecError("this says how sure you are of the `default`; give one", ("confidence",))
    return defaults


def baseline(space: Space, defaults: Params) -> Params:
    """The defaults that a trial can have together."""
    chosen = {name: value for name, value in defaults.items() if not space.parameters[name].context}
    return {name: value for name, value in chosen.items() if space.is_on(name, chosen)}


def read_request(space: Space, row: Any) -> Params:
    """Some or all of the settings of a trial, in canonical form."""
    if not isinstance(row := as_mapping(row), Mapping):
        raise SpecError(f"expected a mapping of parameters to values, got {row!r:.200}")
    params = {}
    for name, cell in row.items():
        with located(name):
            if (parameter := space.parameters.get(name)) is None:
                raise SpecError(f"unknown parameter; {remedy(name, space.parameters)}")
            if parameter.context:
                raise SpecError("a context is not chosen; give it when you ask")
            if not is_blank(cell) or (cell is None and None in (parameter.text_levels or ())):
                params[name] = _offered(space, name, cell)
    for name in params:
        if not space.is_on(name, params):
            switches = " and ".join(sorted(space.switches([name])))
            raise SpecError(f"it is in use only with some values of {switches}; give one of those", (name,))
    require_allowed(space, params)
    return params


def require_allowed(space: Space, params: Params) -> None:
    """Refuse settings that break a constraint whatever the others are, or that the candidates lack."""
    if broken := space.broken_by(params):
        raise SpecError(f"these settings {broken}; change them, or leave one out to have it chosen")


def _offered(space: Space, name: str, given: Any) -> Any:
    parameter = space.parameters[name]
    if not parameter.offers(value := parameter.accept(given)):
        nearest = parameter.nearest(value)
        raise SpecError(f"{value!r} is outside the bounds, steps or values; the nearest is {nearest!r}")
    return value
