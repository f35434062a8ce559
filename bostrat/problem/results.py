"""Results, as users report them and as the record keeps them."""

import math
import reprlib
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from pydantic import Field

from bostrat.errors import SpecError, remedy
from bostrat.problem.outcomes import Reading, Side, as_number, past
from bostrat.problem.parameters import Params
from bostrat.problem.problem import NOISE_SUFFIX, RESERVED_NAMES, Problem
from bostrat.problem.rows import as_mapping, is_blank
from bostrat.problem.trials import Status, Trial
from bostrat.spec import IF_ANY, Spec


class Result(Spec):
    """What came of a trial. Its fields are as those of `Trial`."""

    values: dict[str, float] = Field(default_factory=dict)
    failure: str | None = None
    learn: bool = True
    stopped: bool = False
    censored: Annotated[dict[str, Side], IF_ANY] = Field(default_factory=dict)
    typed: Annotated[dict[str, str], IF_ANY] = Field(default_factory=dict)
    notes: Annotated[dict[str, str], IF_ANY] = Field(default_factory=dict)

    @classmethod
    def of(cls, trial: Trial) -> Self:
        """That which `trial` has."""
        kept = {name: getattr(trial, name) for name in ("values", "learn", "censored", "typed", "notes")}
        return cls(failure=trial.reason, stopped=trial.status == "stopped", **kept)

    @property
    def status(self) -> Status:
        return "failed" if self.failure is not None else "stopped" if self.stopped else "completed"

    def measurements(self, problem: Problem) -> dict[str, tuple[float, Side | None]]:
        """Each number that is not a formula's, with its side if it is a bound."""
        given = (name for name in self.values if name not in problem.formulas)
        return {name: (self.values[name], self.censored.get(name)) for name in given}

    def completes(self, problem: Problem, trial: Trial) -> bool:
        """Whether this adds values to a completed trial, and changes none."""
        new, old = self.measurements(problem), Result.of(trial).measurements(problem)
        return self.status == trial.status == "completed" and new.items() > old.items()

    def after(self, earlier: Result) -> Result:
        """This result, with what only an `earlier` part of it has."""

        def merged(field: str) -> dict[str, Any]:
            kept = {name: each for name, each in getattr(earlier, field).items() if name not in self.values}
            return kept | dict(getattr(self, field))

        return self.model_copy(update={field: merged(field) for field in ("values", "censored", "typed")})


def read_result(
    problem: Problem,
    result: Any,
    noise: Any = None,
    *,
    optional: Collection[str] = (),
    overrule: bool = False,
) -> Result:
    """What a user reports. It fails if a measurement is not finite.

    Args:
        problem: What is measured.
        result: One result, or a mapping of names to results, other numbers and text.
        noise: The standard deviation of all the outcomes, or a mapping with some.
        optional: The measured outcomes that it may lack. It must have at least one.
        overrule: Whether to take a value outside its outcome's bounds.
    """
    if problem.compared:
        objective = problem.measured[0]
        raise SpecError(f"{objective!r} is judged by comparison, so it takes no result; use compare")
    cells = _by_name(problem, result) | _deviations(problem, noise)
    taken = {*problem.parameters, *RESERVED_NAMES, *problem.formulas}
    given = {name: cell for name, cell in cells.items() if isinstance(name, str) and name not in taken}
    readings = {name: read_cell(problem, name, cell, overrule) for name, cell in given.items()}
    usable = {name: each for name, each in readings.items() if each and math.isfinite(each.value)}

    present = [name for name in problem.measured if name in cells]
    unusable = [f"{name} was {cells[name]}" for name in present if name not in usable]
    lacking = [name for name in problem.measured if name not in cells and not (present and name in optional)]
    if lacking and not unusable:
        raise SpecError(
            f"the result has no {lacking[0]!r}; it has {', '.join(map(repr, cells)) or 'nothing'}"
        )
    return Result(
        values={name: each.value for name, each in usable.items()},
        failure=", ".join(unusable) or None,
        censored={name: each.side for name, each in usable.items() if each.side},
        typed={name: each.typed for name, each in usable.items() if each.typed},
        notes=read_notes(
            {at: cell for at, cell in given.items() if isinstance(cell, str) and not readings[at]}
        ),
    )


def read_notes(given: Any) -> dict[str, str]:
    """Notes as text by name. Text alone is named "notes", and a blank note is none."""
    notes = {"notes": given} if given is None or isinstance(given, str) else as_mapping(given)
    if not isinstance(notes, Mapping):
        raise SpecError(f"expected text, or a dict of it by name, got {reprlib.repr(given)}", ("notes",))
    return {
        valid_text(name): valid_text(text)
        for name, text in notes.items()
        if not is_blank(text) and text != ""
    }


def valid_text(value: object) -> str:
    """As text that a record can hold, though a file's name may not be valid Unicode."""
    return str(value).encode(errors="backslashreplace").decode()


def with_formulas(problem: Problem, params: Params, result: Result) -> Result:
    """`result`, with the formulas that its values settle. A formula of bounds is a bound if they agree."""
    if not (problem.formulas and result.values):
        return result
    values = {name: each for name, each in result.values.items() if name not in problem.formulas}
    censored: dict[str, str] = {name: side for name, side in result.censored.items() if name in values}
    row = params | values
    for name, formula in problem.formulas.items():
        if not all(each in result.values for each in problem.inputs_of([name])):
            continue
        bounds = (each for each in formula.names if each in result.censored)
        beyond = [row | {each: past(row[each], result.censored[each])} for each in bounds]
        value, *others = problem.evaluate(formula, [row, *beyond]).tolist()
        if math.isfinite(value):
            values[name] = value
            if len(sides := {"<" if each < value else ">" for each in others if each != value}) == 1:
                censored[name] = sides.pop()
    return result.model_copy(update={"values": values, "censored": censored})


def read_cell(problem: Problem, name: str, cell: Any, overrule: bool) -> Reading | None:
    """`None` for what is no number, and no outcome's result."""
    if (outcome := problem.all_outcomes.get(name)) is None:
        number, of = as_number(cell), name.removesuffix(NOISE_SUFFIX)
        if of in problem.all_outcomes and (number is None or number < 0 or math.isinf(number)):
            raise SpecError(
                f"the noise of {of!r} must be a finite number, 0 or more, got {reprlib.repr(cell)}"
            )
        return None if number is None else Reading(number)
    if (reading := outcome.read(cell)) is None:
        raise SpecError(f"{name!r} {outcome.expected(cell)}")
    if not math.isfinite(reading.value):
        return reading
    shown = f"{name} = {reading.typed or f'{reading.value:g}'}"
    if objection := outcome.objection(reading):
        raise SpecError(f"{shown} {objection}")
    if not overrule and (doubt := outcome.doubt(reading.value)):
        raise SpecError(f"{shown} {doubt}; correct it, widen the bounds, or pass overrule=True to record it")
    if name == problem.measured_cost and reading.value < 0:
        raise SpecError(f"the cost {name!r} cannot be negative")
    if reading.side and problem.safety and name in problem.criteria:
        raise SpecError(f"{shown} is a bound, but safety limits need a number; give the worst that it may be")
    return reading


def _by_name(problem: Problem, result: Any) -> dict[Any, Any]:
    if isinstance(result := as_mapping(result), Mapping):
        return dict(result)
    if result is None or (reading := problem.all_outcomes[problem.measured[0]].read(result)) is None:
        raise SpecError(f"a result is a number or a dict of numbers, got {reprlib.repr(result)}")
    if len(problem.measured) > 1 and math.isfinite(reading.value):
        raise SpecError(f"one number is not enough; give a dict with {', '.join(problem.measured)}")
    return dict.fromkeys(problem.measured, result if reading.typed else reading.value)


def _deviations(problem: Problem, noise: Any) -> dict[str, Any]:
    if noise is None:
        return {}
    levels = noise if isinstance(noise, Mapping) else dict.fromkeys(problem.measured, noise)
    for name in levels:
        if name not in problem.all_outcomes:
            raise SpecError(f"{name!r} is not an outcome; {remedy(name, problem.all_outcomes)}", ("noise",))
    return {name + NOISE_SUFFIX: level for name, level in levels.items()}
