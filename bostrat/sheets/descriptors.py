"""A sheet that describes a category's values, as plain rows."""

from collections.abc import Sequence
from typing import Any

from bostrat.errors import SpecError
from bostrat.problem import Params
from bostrat.sheets.cells import as_text
from bostrat.sheets.doubts import raise_doubts
from bostrat.sheets.quantities import Known, NumberColumn
from bostrat.sheets.reader import FilePath, read_tables


def read_descriptors(path: FilePath, name: str, values: Sequence[Any] = ()) -> list[Params]:
    """Return each row of a sheet by its columns' titles, with numbers as numbers and blanks as `None`.

    Args:
        path: A workbook or a CSV file with a row for each value.
        name: The parameter's name, by which the header may be found.
        values: The parameter's values, which stay text though they may look like numbers.
    """
    (table,) = read_tables(path, [name], lambda _: [])
    texts = {value for value in values if isinstance(value, str)}
    positions = {title or f"column {at + 1}": at for at, title in enumerate(table.titles)}
    if len(positions) < len(table.titles):
        raise_doubts([table.header_doubt("two columns have the same name")])
    notation, rows = table.notation(positions.values()), {row: dict[str, Any]() for row in table.rows}
    for title, at in positions.items():
        column = NumberColumn(table, at, title, notation, Known())
        for row, cells in table.rows.items():
            try:
                number = None if cells[at] in texts else column.read(row)
            except SpecError:  # such as "2 M HCl", which a column of names or notes may hold
                number = None
            rows[row][title] = number[0] if number else as_text(cells[at]) or None
    raise_doubts(doubt._replace(if_meant="") for doubt in table.doubts)  # a config has no --overrule
    return list(rows.values())
