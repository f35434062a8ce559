"""The sheets that a config names, as plain rows: its candidates, and the results that it borrows."""

from bostrat.errors import SpecError
from bostrat.problem import Params, Problem, Space
from bostrat.sheets.doubts import raise_doubts
from bostrat.sheets.entries import read_measurement
from bostrat.sheets.quantities import Known, NumberColumn
from bostrat.sheets.reader import FilePath, read_tables
from bostrat.sheets.settings import SettingsReader, missing_settings
from bostrat.sheets.table import Table


def read_candidates(path: FilePath, space: Space) -> list[Params]:
    """Return the settings in each row of a sheet.

    Args:
        path: A workbook or a CSV file with a column for each parameter.
        space: The problem's `space`, which says what each column holds.
    """
    (table,) = read_tables(path, space.parameters, lambda table: missing_settings(table, space))
    reader = SettingsReader(table, space)
    return _checked(table, [reader.read(row) or {} for row in table.rows])


def read_results(path: FilePath, problem: Problem) -> list[Params]:
    """Return the settings and objectives in each row of a sheet. Blanks and failures have no objective.

    Args:
        path: A workbook or a CSV file with a column for each parameter, and at least one objective.
        problem: The problem, which says what each column holds.
    """

    def missing(table: Table) -> list[str]:
        absent = missing_settings(table, problem.space)
        if not table.columns(problem.objectives):
            absent.append(f"a column must be named {' or '.join(map(repr, problem.objectives))}")
        return absent

    (table,) = read_tables(path, [*problem.parameters, *problem.objectives], missing)
    positions = table.columns(problem.objectives)
    reader = SettingsReader(table, problem.space, positions.values())
    rows = {row: reader.read(row) or {} for row in table.rows}
    for name, position in positions.items():
        column = NumberColumn(table, position, name, reader.notation, Known())
        for row, values in rows.items():
            found = read_measurement(table, row, position, column)
            values[name] = found[0] if isinstance(found, tuple) else None
    return _checked(table, list(rows.values()))


def _checked(table: Table, rows: list[Params]) -> list[Params]:
    raise_doubts(doubt._replace(if_meant="") for doubt in table.doubts)  # a config has no --overrule
    if not rows:
        raise SpecError(f"{table.place} has no rows below its header")
    return rows
