"""The settings in a table's rows. Cells are text until their parameter says otherwise."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bostrat.errors import SpecError, remedy
from bostrat.problem import Categorical, Fixed, Integer, Ordinal, Params, Permutation, Problem, Real, Space
from bostrat.problem.parameters import BaseParameter, is_number
from bostrat.problem.starts import read_request
from bostrat.sheets.cells import Cell, Vocabulary, as_text
from bostrat.sheets.doubts import MAX_DOUBTS, raise_doubts
from bostrat.sheets.notation import is_rounding
from bostrat.sheets.quantities import Known, NumberColumn
from bostrat.sheets.table import Table

_EXACT_INTEGERS = 2**53
_DISPLAY_ROUNDING = 0.005
"""The share of its range by which a display may round a setting."""
_LEVEL_ROUNDING = 0.025
"""The share of itself by which a display may round a listed value, as 0.17 does a sixth."""


def as_cell(value: Any) -> Cell:
    """A setting as we write it."""
    if isinstance(value, float | str):
        return value
    return float(value) if is_number(value) and abs(value) <= _EXACT_INTEGERS else as_text(value)


def as_written(problem: Problem, params: Params) -> Params:
    """Settings for people to read, where an order is text such as "mix > heat > dry"."""
    scales = ((name, problem.parameters[name].unfixed) for name in params if isinstance(params[name], list))
    return params | {
        name: each.as_text(params[name]) for name, each in scales if isinstance(each, Permutation)
    }


def same_setting(parameter: BaseParameter, shown: Any, exact: Any) -> bool:
    """Whether a cell only repeats a setting. 0.37 for 0.3712 is a display, but 0.4 is a choice."""
    if shown == exact or not (isinstance(parameter, Real) and is_number(shown) and is_number(exact)):
        return bool(shown == exact)
    if abs(shown - exact) <= 1e-9 * abs(exact):
        return True
    span = exact if parameter.log else parameter.bounds[1] - parameter.bounds[0]
    close = abs(shown - exact) <= _DISPLAY_ROUNDING * span
    return parameter.step is None and close and is_rounding(shown, exact, decimals=2)


def missing_settings(table: Table, space: Space) -> list[str]:
    """What to say of each column of settings that is not there. A fixed parameter needs none."""
    return table.missing(name for name, each in space.parameters.items() if not isinstance(each, Fixed))


def unlisted_context(name: str, parameter: BaseParameter, text: str) -> str | None:
    """What to say of a value that a context does not list. Unlike a setting's, it is often just new."""
    if not (parameter.context and (known := listed_values(parameter))):
        return None
    if_new = "if it is new, add it to them in the config"
    return f"{text!r} is not one of the values of {name}; {if_new}, or else {remedy(text, known)}"


class SettingsReader:
    """Reads the settings of a table, once it has taken out the rows that are no experiments.

    Args:
        table: Where the doubts go too.
        space: Says what each column holds.
        numeric: The table's other columns of numbers, which help to show its decimal mark.
        units: Those that earlier sheets gave, by name.
        candidates: The problem's, whose numbers a sheet may have rounded.
    """

    def __init__(
        self,
        table: Table,
        space: Space,
        numeric: Iterable[int] = (),
        units: Mapping[str, set[str]] = {},
        candidates: Sequence[Params] | None = None,
    ) -> None:
        self._table, self._space = table, space
        self.positions = table.columns(space.parameters)
        listed = {name: listed_values(space.parameters[name]) for name in self.positions}
        self._words = {
            self.positions[name]: Vocabulary(
                {as_text(value): value for value in values if isinstance(as_cell(value), str)},
                in_csv=table.grid.delimiter is not None,
            )
            for name, values in listed.items()
            if values
        }
        self._levels = {name: set(filter(is_number, values)) for name, values in listed.items()}
        ranges = {name for name in listed if isinstance(space.parameters[name].unfixed, Real | Integer)}
        numbers = {name: at for name, at in self.positions.items() if self._levels[name] or name in ranges}
        read = [*self.positions.values(), *(numeric := list(numeric))]
        for row, position, _ in table.drop_summaries(read, self._is_category):
            if position not in self._words:
                message = "this row may be about the other rows; delete it if so"
                table.doubt(row, position, message, "reads it as an experiment")
        table.question_hidden(read)
        self.notation = table.notation([*numbers.values(), *numeric])
        self.numbers = {
            name: NumberColumn(table, at, name, self.notation, Known(units.get(name, ()), *self._range(name)))
            for name, at in numbers.items()
        }
        rows = candidates or ()
        self._long_candidates = {
            name: {_six_digits(row[name]): row[name] for row in rows if _is_long(row.get(name, 0))}
            for name in numbers
            if not listed[name]
        }
        self._failures = 0

    def read(self, row: int, held: Mapping[str, Any] | None = None) -> Params | None:
        """A row's settings, or `None` if any is in doubt. A blank or a rounding keeps what is `held`."""
        cells, settings, errors = self._table.rows[row], dict(held or {}), dict[str, str]()
        for name, position in self.positions.items():
            if name in settings and cells[position] in ("", as_cell(settings[name])):
                continue
            try:
                value = self._value(row, name)
            except SpecError as error:
                errors[name] = error.message
                value = self._stand_in(name)
            if name in settings and same_setting(self._space.parameters[name], value, settings[name]):
                continue
            if value != "" or self._is_category(cells, position):
                settings[name] = value
        if errors or settings != held:
            settings = self._accept(row, settings, errors)
        for name, message in errors.items():
            self._table.doubt(row, self.positions.get(name), message)
        self._failures += len(errors)
        if self._failures >= MAX_DOUBTS:
            raise_doubts(self._table.doubts)
        return None if errors else settings

    def request(self, row: int, problem: Problem) -> Params:
        """The settings that a row asks for, which are none if any is in doubt."""
        cells, settings, earlier = self._table.rows[row], {}, len(self._table.doubts)
        for name, position in self.positions.items():
            try:
                if cells[position] != "" and name not in problem.contexts:
                    settings[name] = self._space.parameters[name].accept(self._value(row, name))
            except SpecError as error:
                self._table.doubt(row, position, error.message)
        try:
            if settings and len(self._table.doubts) == earlier:
                return problem.known_safe(read_request(self._space, settings))
        except SpecError as error:
            self._table.doubt(
                row, self.positions.get(str(error.path[0])) if error.path else None, error.message
            )
        return {}

    def _accept(self, row: int, settings: Params, errors: dict[str, str]) -> Params:
        """The space names one mistake at a time, so each is put right to find the next."""
        while True:
            try:
                return self._space.accept(settings)
            except SpecError as error:
                name = str(error.path[0])
                if errors.keys().isdisjoint(self._space.parameters[name].when):
                    if name not in self.positions:
                        errors[name] = f"it needs a column {name!r}"
                    elif text := as_text(self._table.rows[row][self.positions[name]]):
                        errors[name] = (
                            unlisted_context(name, self._space.parameters[name], text) or error.message
                        )
                    else:
                        errors[name] = "no value was given; fill it in"
                settings[name] = self._stand_in(name)

    def _stand_in(self, name: str) -> Any:
        parameter = self._space.parameters[name]
        return (listed_values(parameter) or [parameter.middle])[0]

    def _value(self, row: int, name: str) -> Any:
        """Text that cannot be read is left for the space to refuse, unless the parameter is switched off."""
        position = self.positions[name]
        cell = self._table.rows[row][position]
        words = self._words.get(position)
        if words and (meant := words.meanings(as_text(cell))):
            if len(meant) > 1:
                raise SpecError(f"{cell!r} may be {' or '.join(map(repr, meant))}; write it exactly")
            return meant[0]
        if words and (other := words.in_other_case(as_text(cell))):
            hint = "add it to the values, or correct it"
            raise SpecError(f"{cell!r} is not {other!r}, as case has a meaning here; {hint}")
        if name in self.numbers and (found := self.numbers[name].read(row)) and found[1] is None:
            return self._level(name, found[0])
        return str(as_text(cell))

    def _level(self, name: str, shown: float) -> float:
        """The listed value that a number is a rounding of, or else that number."""
        parameter, levels = self._space.parameters[name], self._levels[name]
        if isinstance(parameter, Real) and parameter.step and _is_long(parameter.step):
            levels = {parameter.nearest(parameter.accept(shown))}
        elif not levels:
            rounded = self._long_candidates.get(name)
            listed: float = rounded.get(_six_digits(shown), shown) if rounded else shown
            return listed if listed == shown or is_rounding(shown, listed) else shown
        if shown in levels:
            return shown
        nearest = min(levels, key=lambda level: abs(level - shown))
        close = abs(shown - nearest) <= _LEVEL_ROUNDING * abs(nearest)
        decimals = 1 if _is_long(nearest) else 2
        return nearest if close and is_rounding(shown, nearest, decimals=decimals) else shown

    def _range(self, name: str) -> tuple[float, float]:
        parameter = self._space.parameters[name].unfixed
        numbers = parameter.bounds if isinstance(parameter, Real | Integer) else self._levels[name]
        return min(numbers), max(numbers)

    def _is_category(self, cells: list[Cell], position: int) -> bool:
        return position in self._words and bool(self._words[position].meanings(as_text(cells[position])))


def _is_long(number: float) -> bool:
    """Whether it has more digits than a spreadsheet is sure to show."""
    return _six_digits(number) != number


def _six_digits(number: float) -> float:
    return float(f"{number:.6g}")


def listed_values(parameter: BaseParameter) -> tuple[Any, ...]:
    """Those of a parameter that lists them, and otherwise none."""
    if isinstance(parameter := parameter.unfixed, Categorical | Ordinal):
        return parameter.values
    return (parameter.value,) if isinstance(parameter, Fixed) else ()
