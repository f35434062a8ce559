"""A changed problem, completed so that it can still read the results of the old one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bostrat.errors import SpecError
from bostrat.problem.parameters import (
    BaseParameter,
    Categorical,
    Fixed,
    Integer,
    Ordinal,
    Params,
    Permutation,
    Real,
    hashable,
    is_number,
)
from bostrat.problem.parameters.descriptors import SMILES
from bostrat.problem.problem import Problem
from bostrat.problem.results import Result, with_formulas
from bostrat.problem.trials import Trial
from bostrat.problem.values import in_expression
from bostrat.spec import Spec, located


def inheriting(old: Problem, new: Problem, rows: Sequence[Params]) -> Problem:
    """`new` in the order of `old`, with dropped values retired and fixed parameters on their old scale."""
    parameters: dict[str, BaseParameter] = {}
    for name, before in old.parameters.items():
        if name in new.parameters:
            with located("parameters", name):
                parameters[name] = _inherit_parameter(before, new.parameters[name], _values_of(name, rows))
        elif _is_switched_off(name, old, new):
            parameters[name] = before
    parameters |= {name: each for name, each in new.parameters.items() if name not in parameters}
    objectives = {name: each for name, each in old.objectives.items() if name in new.objectives}
    objectives |= new.objectives
    if [*parameters.items(), *objectives] == [*new.parameters.items(), *new.objectives]:
        return new
    return _replace(new, parameters=parameters, objectives=objectives)


def with_recorded_molecules(old: Problem, new: Problem) -> Problem:
    """`new`, with the numbers that `old` has for any of its molecules, whichever RDKit made them."""
    scales = (each.unfixed for each in old.parameters.values())
    known = {key: numbers for each in scales for key, numbers in getattr(each, "molecules", {}).items()}
    recalled = {
        name: _replace(each, molecules=each.molecules | known)
        for name, each in new.parameters.items()
        if known and isinstance(each, Categorical) and each.descriptors == SMILES
    }
    parameters = new.parameters | recalled
    return new if parameters == new.parameters else _replace(new, parameters=parameters)


def undescribed(problem: Problem) -> list[tuple[str, Any]]:
    """Each molecule that neither RDKit nor a record has described, after its parameter's name."""
    parameters = problem.parameters.items()
    return [(name, value) for name, each in parameters for value in getattr(each, "undescribed", ())]


def require_molecules(problem: Problem) -> None:
    """Refuse a problem that lacks the numbers of a molecule."""
    if lacking := undescribed(problem):
        name, value = lacking[0]
        message = f"describing {value!r:.200} needs RDKit; install bostrat with its [chem] extra"
        raise SpecError(message, ("parameters", name, "descriptors"))


def added_defaults(old: Problem, new: Problem) -> Params:
    """The value that earlier trials had for each parameter that is new, where its default gives one."""
    return {name: value for name, value in new.defaults.items() if name not in old.parameters}


def reread(old: Problem, new: Problem, trial: Trial, added: Params) -> Trial:
    """An earlier trial with the `added` settings, and with the `new` problem's formulas."""

    def completed(params: Params) -> Params:
        return new.space.accept(added | params) if added else params

    params = completed(trial.params)
    measured = {name: value for name, value in trial.values.items() if name not in old.formulas}
    censored = {name: side for name, side in trial.censored.items() if name in measured}
    result = with_formulas(new, params, Result(values=measured, censored=censored))
    suggested = trial.suggested and completed(trial.suggested)
    return replace(trial, params=params, suggested=suggested, values=result.values, censored=result.censored)


def unchecked(problem: Problem, **changes: Any) -> Problem:
    """A copy with some fields changed, in the form that they are stored in, for use inside one ask."""
    return Problem.model_construct(
        **{name: getattr(problem, name) for name in Problem.model_fields} | changes
    )


def holding(problem: Problem, params: Params) -> Problem:
    """`problem` with some parameters fixed at these values, and every result encoded as before."""
    held = {
        name: Fixed.model_construct(value=value, was=each, when=each.when, context=each.context)
        for name, value in params.items()
        if not isinstance(each := problem.parameters[name], Fixed)
    }
    return unchecked(problem, parameters=problem.parameters | held) if held else problem


def covering(problem: Problem, rows: Sequence[Params]) -> Problem:
    """`problem` with a scale for each fixed parameter that has another value in one of `rows`."""
    scaled = {}
    for name, parameter in problem.parameters.items():
        if isinstance(parameter, Fixed) and parameter.was is None:
            seen = _distinct([parameter.value, *_values_of(name, rows)])
            if len(seen) > 1:
                numeric = all(map(is_number, seen))
                scale = Real(bounds=(min(seen), max(seen))) if numeric else Categorical(values=seen)
                scaled[name] = _replace(parameter, was=scale)
    return unchecked(problem, parameters=problem.parameters | scaled) if scaled else problem


def _distinct(values: Iterable[Any]) -> tuple[Any, ...]:
    first: dict[Any, Any] = {}
    for value in values:
        first.setdefault(hashable(value), value)
    return tuple(first.values())


def _values_of(name: str, rows: Sequence[Params]) -> Iterator[Any]:
    return (row[name] for row in rows if name in row)


def _inherit_parameter(old: BaseParameter, new: BaseParameter, seen: Iterator[Any]) -> BaseParameter:
    if isinstance(new, Fixed):
        if isinstance(former := old.unfixed, Permutation) and not new.was:
            return _replace(new, value=former.accept(new.value), was=former)
        return new if new.was else _replace(new, was=_scale(old, new.value))
    if isinstance(new, Ordinal) and not new.text_levels and len(new.values) > 1:
        return new  # it reads any number
    if not isinstance(new, Ordinal | Categorical):
        return new
    if isinstance(old, Fixed):
        old = old.was or Categorical(values=_distinct([old.value, *seen]))
    return _retire_dropped(old, new) if isinstance(old, Ordinal | Categorical) else new


def _scale(old: BaseParameter, value: Any) -> BaseParameter | None:
    """The former parameter, if `value` has a place on it."""
    former = old.was if isinstance(old, Fixed) else old
    if isinstance(former, Real | Integer):
        if not is_number(value):
            raise SpecError(f"earlier results have a number here, so it cannot be fixed at {value!r}")
        low, high = min(former.bounds[0], value), max(former.bounds[1], value)
        return Real(bounds=(low, high), log=former.log and low > 0)
    return former if isinstance(former, Ordinal | Categorical) and value in former.values else None


def _retire_dropped(old: Ordinal | Categorical, new: Ordinal | Categorical) -> BaseParameter:
    """Each dropped value stays listed, just after the one that it followed."""
    if not (dropped := [value for value in old.values if value not in new.values]):
        return new
    values = list(new.values)
    for value in dropped:
        position = old.values.index(value)
        values.insert(values.index(old.values[position - 1]) + 1 if position else 0, value)
    if isinstance(new, Ordinal):
        ordered = sorted(values) if all(map(is_number, values)) else values
        return _replace(new, values=ordered, retired=(*new.retired, *dropped))
    return _replace(new, values=values, retired=(*new.retired, *dropped), **_describing(old, new, dropped))


def _describing(old: Ordinal | Categorical, new: Categorical, dropped: list[Any]) -> dict[str, Any]:
    """The fields with which `new` describes its own values, and the `dropped` ones as `old` did."""
    advice = "list it in both `values` and `retired`"
    described = getattr(old, "descriptors", {})
    if isinstance(new.descriptors, Mapping):
        if added := [name for name in new.descriptors if described == SMILES or name not in described]:
            message = f"earlier results need a number for {dropped[0]!r}; {advice}"
            raise SpecError(message, ("descriptors", added[0]))
        keys = list(map(hashable, (*old.values, *new.values)))
        columns = {name: (*described[name], *column) for name, column in new.descriptors.items()}
        return {"descriptors": {name: dict(zip(keys, each, strict=True)) for name, each in columns.items()}}
    if not (isinstance(old, Categorical) and described == SMILES):
        raise SpecError(f"earlier results need the SMILES of {dropped[0]!r}; {advice}", ("descriptors",))
    smiles = {in_expression(value): old.structure(value) for value in dropped} | new.smiles
    smiles |= {} if new.smiles else {value: new.structure(value) for value in new.values}
    return {"smiles": smiles if old.smiles or new.smiles else {}, "molecules": new.molecules | old.molecules}


def _is_switched_off(name: str, old: Problem, new: Problem) -> bool:
    """Whether a conditional parameter had to go, because its condition can no longer hold."""
    return any(
        not condition.can_hold(new.parameters[parent])
        if parent in new.parameters
        else _is_switched_off(parent, old, new)
        for parent, condition in old.space.conditions.get(name, {}).items()
    )


def _replace[SomeSpec: Spec](spec: SomeSpec, **changes: Any) -> SomeSpec:
    """A copy that is checked afresh, and shares no cached value."""
    return spec.from_dict({name: getattr(spec, name) for name in type(spec).model_fields} | changes)
