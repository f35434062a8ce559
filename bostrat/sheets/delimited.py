"""Reading CSV files."""

import codecs
import csv
import io
import re
from itertools import islice
from pathlib import Path

lazy from bs4.dammit import UnicodeDammit  # it tries encodings in order, as short tables defeat statistics

from bostrat.errors import SpecError
from bostrat.limits import MAX_TABLE_CELLS, MAX_TABLE_ROWS, MAX_TITLE_ROWS
from bostrat.sheets.cells import Cell, folded
from bostrat.sheets.grid import SIZE_LIMIT, Grid
from bostrat.sheets.header import Names, find_header

_DELIMITERS = ";\t|,"
"""The comma comes last, so that a lone column keeps its decimal commas."""


def read_csv(path: Path, content: bytes, names: Names, encoding: str | None) -> Grid:
    """The cells in `content`. `names` show the delimiter, and `encoding` is tried first."""
    try:
        stated = [codecs.lookup(encoding).name] if encoding else []
    except LookupError:
        raise SpecError(f"{encoding!r} is not an encoding; try one such as cp1251 or shift_jis") from None
    if content in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return Grid([])  # the decoder would log that it had failed
    text = UnicodeDammit(content, stated, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise SpecError(f"{path} is not text; save it as .xlsx or as CSV UTF-8, or pass its --encoding")
    opening = list(islice(io.StringIO(text, newline=""), MAX_TITLE_ROWS))
    delimiter = _delimiter(opening, names)
    rows, cells = list[list[Cell]](), 0
    try:
        # Titles above the header are not CSV, so their quotes need not match.
        titles = csv.reader(opening, delimiter=delimiter, skipinitialspace=True)
        first = [(titles.line_num, _stripped(row)) for row in titles]
        above = first[: find_header([row for _, row in first], names) or 0]
        rows += [row for _, row in above]
        lines = islice(io.StringIO(text, newline=""), above[-1][0] if above else 0, None)
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            rows.append(_stripped(row))
            cells += len(row)
            if len(rows) > MAX_TABLE_ROWS + len(above) + 1 or cells > MAX_TABLE_CELLS:
                raise SpecError(f"{path} is over the limit of {SIZE_LIMIT}")
    except csv.Error as error:
        raise SpecError(f"{path}, row {len(rows) + 1}: {error}; check its quotes") from None
    return Grid(rows, delimiter=delimiter)


def _delimiter(lines: list[str], names: Names) -> str:
    """The one that stands before the most names in a line, or else before the most words."""

    def words_after(delimiter: str, line: str) -> tuple[int, int]:
        words = [folded(word) for word in re.findall(rf"[{delimiter}][^\w{_DELIMITERS}]*+(\w+)", line)]
        return len(names.first_words.intersection(words)), sum(not word[:1].isdigit() for word in words)

    return max(_DELIMITERS, key=lambda mark: max((words_after(mark, line) for line in lines), default=(0, 0)))


def _stripped(row: list[str]) -> list[Cell]:
    return [cell.strip() for cell in row]
