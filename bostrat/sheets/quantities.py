"""The numbers in one column, held against its unit and against what the study knows."""

import math
from collections.abc import Collection
from typing import NamedTuple

from bostrat.errors import SpecError
from bostrat.problem.outcomes import Side
from bostrat.sheets.cells import Cell, folded
from bostrat.sheets.notation import (
    MAYBE_THOUSANDS,
    PLAIN,
    Notation,
    is_unit,
    split_bound,
    split_quantity,
    split_title,
)
from bostrat.sheets.table import Table


class Known(NamedTuple):
    """What a study knows about a parameter or an outcome."""

    units: Collection[str] = ()
    """Those that earlier sheets gave."""
    low: float = 0
    high: float = 0
    """The range of its bounds, or of its results so far."""


class NumberColumn:
    """The column of a `table` at `position`, which holds the parameter or outcome `name`."""

    def __init__(self, table: Table, position: int, name: str, notation: Notation, known: Known) -> None:
        self._table, self._position, self._notation, self.known = table, position, notation, known
        cells = {row[position] for row in table.rows.values()}
        quantities = set(filter(None, map(split_quantity, cells)))
        quantities = quantities or {bound[1] for bound in map(split_bound, cells) if bound}
        self._cell_units = {quantity.unit for quantity in quantities}
        # `1,250` among whole numbers is grouped, but beside `1.3` it may be a slip of the key.
        if notation.shows_point and not any("." in quantity.digits for quantity in quantities):
            self._notation = notation._replace(thousands_mark=",")
        expected = [unit for unit in (split_title(name)[1], *known.units) if unit]
        title = table.titles[position]
        if folded(title) == folded(name) and title in (title.upper(), title.lower()):
            title = name  # the case of `TIME (H)` says nothing about its unit
        stated = table.units[position] or split_title(title)[1]
        largest = max(-known.low, known.high)
        if not (stated or expected) and len(self._cell_units) == 1:
            (shared,) = self._cell_units
            # Where all that is known lies below 1, 41% may well be 0.41.
            if is_unit(shared) and not (shared == "%" and 0 < largest <= 1):
                stated = shared
                note = f"every {name!r} is in {shared}, and is read as it is shown"
                table.notes.append(f"{table.place}: {note}")
        if stated and expected and not _is_among(stated, expected):
            message = f"it is in {stated}, but {name!r} is in {expected[0]}; convert the column"
            table.doubt(table.header_row, position, message, "takes them for the same unit")
        self.new_unit = "" if stated in expected else stated
        """The unit that the sheet adds to what is known."""
        self._units = [stated, *expected] if stated else expected
        self.in_percent = any("%" in unit for unit in self._units)
        self.has_percent_signs = "%" in self._cell_units
        self._expects_signs = self.has_percent_signs or (self.in_percent and not stated and largest > 1)

    def read(self, row: int) -> tuple[float, float | None] | None:
        """A cell's number and its standard deviation, or `None` if it holds none. Raises if it is unclear."""
        cell = self._table.rows[row][self._position]
        if not self._expects_signs and (isinstance(cell, float) or PLAIN.fullmatch(cell)):
            return float(cell), None
        if not (quantity := split_quantity(cell)):
            return None
        value = cell if isinstance(cell, float) else self._number(row, quantity.digits)
        if not self._takes_unit(cell, quantity.unit, value):
            return None
        if self.in_percent and self._expects_signs and not quantity.unit and 0 < abs(value) <= 1:
            self.question_fraction(row, value)
        std = self._number(row, quantity.std) if quantity.std else None
        return (value, std) if math.isfinite(value + (std or 0)) else None

    def read_bound(self, row: int) -> tuple[float, Side] | None:
        """As `read`, for a cell such as `<0,1`: its number, and the side on which the truth lies."""
        cell = self._table.rows[row][self._position]
        if not (bound := split_bound(cell)):
            return None
        side, quantity = bound
        value = self._number(row, quantity.digits)
        return (
            (value, side) if self._takes_unit(cell, quantity.unit, value) and math.isfinite(value) else None
        )

    def question_fraction(self, row: int, value: float) -> None:
        """Ask whether the `value` in this row is a small percentage or a fraction."""
        message = f"{value:g} stands among percentages; write {100 * value:g}% or {value:g}%"
        self._table.doubt(row, self._position, message, f"reads {value:g}%")

    def _takes_unit(self, cell: Cell, unit: str, value: float) -> bool:
        """False if the text after a number is no unit. Raises if it is not the column's."""
        if not unit or _is_among(unit, self._units):
            return True
        if unit == "%":
            raise SpecError(
                f"{cell!r} may mean {value:g} or {value / 100:g}; write a plain number, "
                f"or add (%) to the column's name for {value:g}"
            )
        if not is_unit(unit):
            return False
        wanted = f"in {self._units[0]}" if self._units else "in the unit of the rest of its column"
        raise SpecError(f"{cell!r} is in {unit}; write a plain number, {wanted}")

    def _number(self, row: int, digits: str) -> float:
        if not MAYBE_THOUSANDS.fullmatch(digits) or (mark := digits[-4]) == self._notation.decimal_mark:
            return float(digits.replace(",", "."))
        whole = digits.replace(mark, "")
        if mark != self._notation.thousands_mark:
            message = f"{digits!r} is ambiguous; write {whole} or {digits.replace(mark, '.')}0"
            if not self._notation.decimal_mark:
                raise SpecError(message)
            self._table.doubt(row, self._position, message, f"reads {whole}")
        return float(whole)


def _is_among(unit: str, units: Collection[str]) -> bool:
    """A bare `%` agrees with `mol%`."""
    return any(unit == each or ("%" in (unit, each) and "%" in unit and "%" in each) for each in units)
