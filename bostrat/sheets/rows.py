"""Sheets as plain rows: a config's candidates, the results that it borrows, and settings to queue."""

from collections.abc import Sequence

from bostrat.errors import SpecError, logger
from bostrat.problem import Params, Problem, Space
from bostrat.sheets.doubts import raise_doubts
from bostrat.sheets.outcomes import Measurement, OutcomeColumn
from bostrat.sheets.quantities import Known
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

    names = problem.modelled_objectives

    def missing(table: Table) -> list[str]:
        return [*missing_settings(table, problem.space), *table.missing_all(names)]

    (table,) = read_tables(path, [*problem.parameters, *names], missing)
    positions = table.columns(names)
    reader = SettingsReader(table, problem.space, positions.values())
    rows = {row: reader.read(row) or {} for row in table.rows}
    for name, position in positions.items():
        column = OutcomeColumn(table, position, problem, name, reader.notation, Known())
        for row, values in rows.items():
            found = column.read(row)
            value, side, _ = found.reading if isinstance(found, Measurement) else (None, None, None)
            values[name] = f"{side}{value!r}" if side else value
    return _checked(table, list(rows.values()))


def read_requests(
    path: FilePath, problem: Problem, *, worksheets: Sequence[str] = (), encoding: str | None = None
) -> list[Params]:
    """Return the settings that each row of a sheet asks for, as `Study.enqueue` takes them.

    Args:
        path: A workbook or a CSV file with a column for any of the parameters. A blank is left to be chosen.
        problem: The problem, which says what each column holds.
        worksheets: The worksheets to read, where several have the columns.
        encoding: The encoding of a CSV file, if it is not UTF-8, UTF-16 or cp1252.
    """
    names, rows = [name for name in problem.parameters if name not in problem.contexts], list[Params]()
    for table in read_tables(path, names, lambda table: table.missing_all(names), worksheets, encoding):
        reader = SettingsReader(table, problem.space, candidates=problem.candidates)
        unread = [title for at, title in enumerate(table.titles) if at not in reader.positions.values()]
        if unread := [repr(title) for title in unread if title]:
            logger.warning("%s: no parameter is named %s", table.place, " or ".join(unread))
        for note in table.notes:
            logger.warning("%s", note)
        rows += filter(None, _checked(table, [reader.request(row, problem) for row in table.rows]))
    return rows


def _checked(table: Table, rows: list[Params]) -> list[Params]:
    raise_doubts(doubt._replace(if_meant="") for doubt in table.doubts)  # their readers have no --overrule
    if not rows:
        raise SpecError(f"{table.place} has no rows below its header")
    return rows
