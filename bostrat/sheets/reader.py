"""Opening a file, and choosing the tables in it."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bostrat.errors import SpecError, remedy
from bostrat.files import as_path, read_bytes
from bostrat.limits import MAX_TABLE_BYTES, MAX_TITLE_ROWS
from bostrat.sheets.cells import Vocabulary, as_text
from bostrat.sheets.delimited import read_csv
from bostrat.sheets.doubts import raise_doubts
from bostrat.sheets.grid import Grid
from bostrat.sheets.header import Names, find_header
from bostrat.sheets.table import Table
lazy from bostrat.sheets.workbook import DAMAGE, Workbook

FilePath = str | os.PathLike[str]

_ZIP, _OLD_OR_LOCKED = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_OPEN_DOCUMENT = b"application/vnd.oasis.opendocument"


def read_tables(
    path: FilePath,
    names: Iterable[str],
    missing: Callable[[Table], list[str]],
    worksheets: Sequence[str] = (),
    encoding: str | None = None,
) -> list[Table]:
    """The named worksheets, or else the one table in the file that has the columns.

    Args:
        path: A workbook or a CSV file.
        names: The columns by which the header is found.
        missing: Says which columns a table lacks.
        worksheets: Those to read.
        encoding: Of a CSV file.
    """
    path, wanted = as_path(path), Names(names)
    content = _content(path)
    if content.startswith(_ZIP):
        grids, count = _worksheets(path, content, worksheets)
    elif worksheets:
        raise SpecError(f"{path} is a CSV file, which has no worksheets; drop --sheet")
    else:
        grids, count = [read_csv(path, content, wanted, encoding)], 1
    opening = " ".join(as_text(cell) for grid in grids for row in grid.rows[:MAX_TITLE_ROWS] for cell in row)
    if re.search(r"\d", opening) and not re.search(r"[^\W\deE]", opening):
        raise SpecError(f"{path} holds only numbers; put a row of column names above them")
    headers = ((grid, find_header(grid.rows, wanted)) for grid in grids)
    tables = [Table(path, grid, at, wanted, alone=count == 1) for grid, at in headers if at is not None]
    if not tables:
        raise SpecError(f"{path} is empty; it needs a row of column names")
    lacks = {table: table.header_doubt(", and ".join(each)) for table in tables if (each := missing(table))}
    fitting = [table for table in tables if table not in lacks]
    if worksheets:
        raise_doubts(lacks.values())
        return tables
    if not fitting:
        raise_doubts([lacks[max(tables, key=lambda table: wanted.count_in(table.titles))]])
    table, *others = [table for table in fitting if table.rows] or fitting[:1]
    if others:
        listed = ", ".join(repr(each.grid.worksheet) for each in (table, *others))
        raise SpecError(f"several worksheets of {path} fit: {listed}; name each one to read with --sheet")
    # A worksheet that fits but for one misspelt column must not pass unnoticed.
    nearly = wanted.count_in(table.titles) / 2
    table.notes += [f"not read: {lacks[each]}" for each in lacks if wanted.count_in(each.titles) > nearly]
    return [table]


def _content(path: Path) -> bytes:
    content = read_bytes(path, MAX_TABLE_BYTES)
    if content.startswith(_OLD_OR_LOCKED):
        raise SpecError(f"{path} is an old .xls file or has a password; save it as .xlsx without one")
    if content.startswith(_ZIP) and _OPEN_DOCUMENT in content[:100]:
        raise SpecError(f"{path} is an .ods file; save it as .xlsx")
    return content


def _worksheets(path: Path, content: bytes, chosen: Sequence[str]) -> tuple[list[Grid], int]:
    """The chosen worksheets or else the visible ones, and how many the file has in all."""
    try:
        book = Workbook(path, content)
        present = Vocabulary({name: name for name in book.names})
        if absent := [name for name in chosen if not present.meanings(name)]:
            raise SpecError(f"{path} has no worksheet {absent[0]!r}; {remedy(absent[0], book.names)}")
        named = dict.fromkeys(present.meanings(name)[0] for name in chosen)
        return [book.grid(name) for name in named or book.visible], len(book.names)
    except SpecError:
        raise
    except DAMAGE as error:
        raise SpecError(f"{path} cannot be read as a workbook ({error}); save it as .xlsx or CSV") from None
