"""A table as people save it: under titles, with units, empty rows and totals."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from pathlib import Path

from bostrat.limits import MAX_TITLE_ROWS
from bostrat.sheets.cells import Cell, SpecialCell, as_text, folded, unescape_formula
from bostrat.sheets.doubts import Doubt
from bostrat.sheets.grid import Grid
from bostrat.sheets.header import Names
from bostrat.sheets.layout import read_status
from bostrat.sheets.notation import Notation, is_unit, looks_numeric, unit_of
from bostrat.sheets.summaries import Summary, find_summaries

_BRACKETED = re.compile(r'\(.*\)|\[(?![\d.]+]|["\[]|.*,).*]|[-–%]')
"""A unit, unlike the lists `[64]` and `[64, 64]`."""
_UNIT = re.compile(r"(1/)?[^\d<>≤≥~≈=+#-].{0,19}")
_TYPE = re.compile(
    r"units?|types?|text|str(ing)?|num(ber|eric|erical)?|int(eger)?\d*|float\d*|real|double|bool(ean)?|date|"
    r"categor(y|ical)|continuous|discrete|nominal|ordinal|(factor|response|input|output) ?\d*|"
    r"object|char(acter)?|m(ax|in)imi[sz]e"
)


class Table:
    """The rows of a `grid` below the `header`, with the doubts and notes that reading them raises."""

    def __init__(self, path: Path, grid: Grid, header: int, names: Names, *, alone: bool = True) -> None:
        self.path, self.grid, self.names, self.header_row = path, grid, names, header + 1
        self.place = str(path) + (f", sheet {grid.worksheet!r}" if grid.worksheet else "")
        self.titles = [as_text(title) for title in grid.rows[header]]
        width = len(self.titles)
        self.rows: dict[int, list[Cell]] = {
            number: row + [""] * (width - len(row)) if len(row) < width else row
            for number, row in enumerate(grid.rows[header + 1 :], header + 2)
            if row.count("") < len(row) and row != grid.rows[header]
        }
        """The filled rows, by the numbers that a spreadsheet gives them."""
        self.alone = alone and header == 0
        """Whether the file holds nothing but this header and these rows."""
        self.doubts: list[Doubt] = []
        self.notes = [
            f"{self.place}: row {number} holds numbers, but stands above the header and was not read"
            for number, row in enumerate(grid.rows[:header], 1)
            if sum(map(looks_numeric, row)) > 1
        ]
        for number in [number for number, row in self.rows.items() if grid.delimiter and any(row[width:])]:
            self.doubt(number, None, f"more cells than columns; quote any with {grid.delimiter!r}")
            del self.rows[number]
        self.units = [""] * width
        """What a row of units says of each column."""
        above = [unit_of(as_text(cell)) for cell in grid.rows[header - 1][:width]] if header else []
        if all(map(is_unit, filter(None, above))):
            self.units[: len(above)] = above
        self._take_units()

    def doubt(self, row: int, position: int | None, message: str, if_meant: str = "") -> None:
        """Note what is wrong with a cell, or with a whole row. See `Doubt`."""
        cell = self.rows[row][position] if position is not None and row in self.rows else None
        if isinstance(cell, SpecialCell):
            message = f"{cell}: {cell.advice}"
        title = "" if position is None else self.titles[position]
        self.doubts.append(Doubt(self.place, row, title, message, if_meant))

    def as_typed(self, cell: Cell) -> str:
        """A cell's text, without the apostrophes that keep it from being a formula in a CSV file."""
        return unescape_formula(as_text(cell)) if self.grid.delimiter else str(as_text(cell))

    def header_doubt(self, message: str) -> Doubt:
        titles = ", ".join(repr(title) for title in self.titles if title)
        foreign = any(letter.isalpha() and not letter.isascii() for letter in titles)
        hint = " (if these look garbled, pass --encoding)" if self.grid.delimiter and foreign else ""
        return Doubt(self.place, self.header_row, "", f"{message}; got {titles:.1000}{hint}")

    def columns(self, names: Iterable[str]) -> dict[str, int]:
        """The position of each of these columns that is there."""
        wanted, positions = set(names), dict[str, int]()
        for any_unit in (False, True):  # `time` is preferred to `time (s)`
            wanted -= positions.keys()
            for position, title in enumerate(self.titles):
                meant = self.names.meant_by(title, any_unit=any_unit)
                for name in wanted.intersection(meant):
                    if name in positions or len(meant) > 1:
                        self.doubts.append(self.header_doubt(f"exactly one column must be named {name!r}"))
                    positions.setdefault(name, position)
        return positions

    def missing(self, names: Iterable[str]) -> list[str]:
        """What to say of each of these columns that is not there."""
        present = self.columns(names := list(names))
        return [f"exactly one column must be named {name!r}" for name in names if name not in present]

    def missing_all(self, names: Collection[str]) -> list[str]:
        """What to say if none of these columns is there."""
        return [] if self.columns(names) else [f"a column must be named {' or '.join(map(repr, names))}"]

    def notation(self, positions: Iterable[int]) -> Notation:
        """How these columns write numbers. Semicolons go with decimal commas, but do not prove them."""
        usual = "" if self.grid.delimiter == ";" and len(self.titles) > 1 else "."
        return Notation.of((row[at] for at in positions for row in self.rows.values()), usual)

    def question_hidden(self, positions: Iterable[int]) -> None:
        """People hide or strike out what they have discarded, but also what they are done with."""
        read = set(positions)
        marked = {row + 1: "struck out" for row, column in self.grid.struck_out if column in read}
        for row, how in (marked | {row + 1: "hidden" for row in self.grid.hidden_rows}).items():
            if row in self.rows:
                self.doubt(row, None, f"it is {how}; delete the row, or show it plainly", "reads it")

    def drop_summaries(
        self, read: Collection[int], is_category: Callable[[list[Cell], int], bool] = lambda *_: False
    ) -> list[Summary]:
        """Take out rows such as `Average`, and return those in doubt. See `find_summaries`."""
        found = list(find_summaries(self.rows, read, is_category))
        for row, position, certain in found:
            if certain:
                self._drop(row, f"({self.rows[row][position]!r}) is about the other rows, and was not read")
        return [summary for summary in found if not summary.certain]

    def _take_units(self) -> None:
        """Take out the first rows while they hold only units, such as `°C` and `[min]`, or types."""
        first = dict(islice(self.rows.items(), MAX_TITLE_ROWS))
        for number, row in first.items():
            units, evident = list(self.units), False
            for position, title in enumerate(self.titles):
                text = as_text(row[position])
                if text in ("", title) or _TYPE.fullmatch(folded(text)):
                    evident |= text != ""
                    continue
                above_numbers = any(looks_numeric(each[position]) for each in first.values())
                is_word = above_numbers and _UNIT.fullmatch(text) and not read_status(text)
                if units[position] or looks_numeric(text) or not (is_word or _BRACKETED.fullmatch(text)):
                    return
                units[position] = unit_of(text)
                evident |= is_unit(units[position]) or bool(_BRACKETED.fullmatch(text))
            if not evident:  # `rt` and `trace` are an experiment
                return
            self.units = units
            self._drop(number, "was taken for units or types")

    def _drop(self, number: int, reason: str) -> None:
        del self.rows[number]
        self.alone = False
        self.notes.append(f"{self.place}: row {number} {reason}")
