"""A first config: a commented example, or a draft from existing data."""

import io
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML

from bostrat.display import listed
from bostrat.errors import SpecError
from bostrat.problem import Problem
from bostrat.problem.outcomes import VERDICTS
from bostrat.sheets.cells import Cell, as_text, folded, single_spaced
from bostrat.sheets.doubts import raise_doubts
from bostrat.sheets.header import Names
from bostrat.sheets.layout import ID, read_status
from bostrat.sheets.notation import looks_numeric, split_bound
from bostrat.sheets.parameters import DataCell, holds_smiles, is_gap
from bostrat.sheets.quantities import Known, NumberColumn
from bostrat.sheets.reader import FilePath, read_tables
from bostrat.sheets.roles import Roles
from bostrat.sheets.summaries import LABEL
from bostrat.sheets.table import Table

_TEMPLATE = """\
# {opening}
# `bostrat check` validates this file. Most of it can still be changed mid-campaign.
problem:
  # What you can set. Each name is a column in your sheets, and may hold spaces and units.
  parameters:
{parameters}
  # What you measure, and which way is better: maximize, minimize or {{target: 7.4}}.
  objectives:
{objectives}
{outcomes}
{constraints}
  # outcome_constraints: ["impurity <= 2"]   # on further measurements
  # budget: 60                               # experiments in all; `run` needs it
  batch_size: 8                              # rows in a sheet, unless `suggest -n` says otherwise

# To have `bostrat run` do the experiments, name a program or a function:
# evaluate:
#   function: train.py:objective
"""

_NO_CONSTRAINTS = (
    '  # constraints: ["a + b <= 100"]            # on settings; put a name with spaces in `backticks`'
)

_NO_OUTCOMES = """\
  # outcomes:                                # what you know of a measurement
  #   impurity: {bounds: [0, 100], words: {n.d.: "<0.05"}}"""

_IF_NO_SETTING = """
A sheet cannot show what you set. If one of these is a result, a counter or a property of another,
delete its line from the config, or draft a new one with --ignore COLUMN."""

STARTER = _TEMPLATE.format(
    opening="Replace the parameters and the objective with your own.",
    parameters="""\
    temperature: {type: real, bounds: [20, 120], step: 5}     # without a step, any number between
    concentration: {type: real, bounds: [0.01, 1], log: true}
    cycles: {type: integer, bounds: [1, 8]}
    hours: {type: ordinal, values: [1, 4, 16]}
    solvent: {type: categorical, values: [water, ethanol, THF]}""",
    objectives="    yield: maximize",
    outcomes=_NO_OUTCOMES,
    constraints=_NO_CONSTRAINTS,
)
"""The commented config that `bostrat init` writes when it is given no data."""


@dataclass(frozen=True)
class Draft:
    """A config drafted from data, and what became of each column.

    Attributes:
        text: The config, as YAML.
        parameters: The spec of each column that was taken as a setting.
        left_out: The other columns, each with the reason.
        in_doubt: Those of the other columns that may be settings after all.
        has_ids: Whether `tell` has to ignore a column that it would take for its own ids.
        notes: What the user should check.
        assumption: A text that says which columns were taken as settings, and how to say otherwise.
    """

    text: str
    parameters: dict[str, dict[str, Any]]
    left_out: dict[str, str]
    in_doubt: list[str]
    has_ids: bool
    notes: list[str]
    assumption: str


def column_titles(path: FilePath, worksheets: Sequence[str] = (), encoding: str | None = None) -> list[str]:
    """Return the titles of the columns, among which to choose the objectives.

    Args:
        path: A workbook or a CSV file.
        worksheets: The worksheets to read, of which the first gives the columns.
        encoding: The encoding of a CSV file, if it is not UTF-8, UTF-16 or cp1252.
    """
    return _titles(read_tables(path, (), lambda _: [], worksheets, encoding)[0])


def draft(
    path: FilePath,
    objectives: Mapping[str, str],
    *,
    parameters: Collection[str] = (),
    ignore: Collection[str] = (),
    worksheets: Sequence[str] = (),
    encoding: str | None = None,
    overrule: bool = False,
) -> Draft:
    """Draft a config for a sheet's data, or else raise with every doubtful cell of its parameters.

    Args:
        path: A workbook or a CSV file.
        objectives: The columns of the objectives, each with `maximize` or `minimize`.
        parameters: The columns to make parameters. By default they are those that are plainly settings.
        ignore: The columns to leave out.
        worksheets: The worksheets to read, where several have the columns.
        encoding: The encoding of a CSV file, if it is not UTF-8, UTF-16 or cp1252.
        overrule: Whether to take the cells that are questioned as they stand.
    """
    named = [*objectives, *parameters, *ignore]
    tables = read_tables(path, named, lambda table: table.missing(named), worksheets, encoding)
    first = tables[0]
    title_of = {name: single_spaced(first.titles[at]) for name, at in first.columns(named).items()}
    if len({title_of[name] for name in named}) < len(named):
        raise SpecError("a column is named twice; give each one role")
    goals = {title_of[name]: goal for name, goal in objectives.items()}
    ignored = {title_of[name]: "as asked" for name in ignore}
    titles = [title for title in _titles(first) if title not in ignored]
    columns = {title: list[DataCell]() for title in titles if title not in goals}
    results = {title: set[Cell]() for title in goals}
    for table in tables:
        _read_columns(table, results, columns)
    tests = [title for title, cells in results.items() if _is_test(cells)]
    words = {title: _words(cells) for title, cells in results.items() if title not in tests}
    roles = Roles(titles, columns, {title_of[name] for name in parameters})
    reasons = roles.left_out | ignored
    left_out = {title: reasons[title] for title in _titles(first) if title in reasons}
    doubts = (each for table in tables for each in table.doubts if single_spaced(each.column) not in left_out)
    raise_doubts(doubts, overrule=overrule)
    if all(found.kind == "fixed" for found in roles.parameters.values()):
        hint = "name them with --parameter"
        raise SpecError(f"no column of {first.place} is plainly a setting that varies; {hint}")
    specs = {title: found.spec for title, found in roles.parameters.items()}
    Problem.from_dict({"parameters": specs, "objectives": goals, "constraints": roles.constraints})
    notes = [
        *(note for table in tables for note in table.notes),
        *(f"{title}: {found.note}" for title, found in roles.parameters.items() if found.note),
        *(f"{title}: is it a setting? If so, take it out of its comment" for title in roles.in_doubt),
        *(
            f"{title}: give the meaning of {listed(map(repr, each))} under outcomes.{title}.words"
            for title, each in words.items()
            if each
        ),
        *(f"every row meets {each}, so that is now a constraint" for each in roles.constraints),
    ]
    assumption = f"Taken as settings: {', '.join(specs)}."
    if not parameters:
        assumption += _IF_NO_SETTING
    text = _config(first, roles, left_out, goals, tests, assumption)
    return Draft(text, specs, left_out, roles.in_doubt, ID in map(folded, first.titles), notes, assumption)


def _read_columns(table: Table, objectives: dict[str, set[Cell]], columns: dict[str, list[DataCell]]) -> None:
    """Add a table's results to each objective, and its experiments to each other column."""
    table.names = Names(titles := [*objectives, *columns])
    raise_doubts(map(table.header_doubt, table.missing(titles)))
    positions = table.columns(titles)
    table.drop_summaries(positions.values())
    table.question_hidden(positions.values())
    for title, found in objectives.items():
        found.update(cell for cells in table.rows.values() if not is_gap(cell := cells[positions[title]]))
    results = dict[int, Cell]()
    for row, cells in table.rows.items():
        measured = (cells[positions[name]] for name in objectives)
        result = min(measured, key=lambda cell: (is_gap(cell), cell == ""))
        is_full = 2 * sum(cells[position] != "" for position in positions.values()) > len(columns)
        is_limit = result == "" and any(LABEL.fullmatch(folded(as_text(cell))) for cell in cells)
        if not is_gap(result) or (is_full and not is_limit):
            results[row] = result
    blank = [row for row, result in results.items() if result == ""]
    if len(blank) == len(results):
        results = dict.fromkeys(results, "pending")
    elif blank:
        table.notes.append(
            f"{table.place}: no range comes from a row without a result, such as row {blank[0]}; "
            "write pending in those that are planned"
        )
    notation = table.notation(positions.values())
    for title, column in columns.items():
        numbers = NumberColumn(table, positions[title], title, notation, Known())
        column += [DataCell(table, row, positions[title], numbers, result) for row, result in results.items()]


def _is_test(results: Collection[Cell]) -> bool:
    texts = {folded(as_text(cell)) for cell in results}
    verdicts = {VERDICTS[text] for text in texts if text in VERDICTS}
    return 1 in verdicts and all(text in (*VERDICTS, "0", "1") or read_status(text) for text in texts)


def _words(results: Collection[Cell]) -> list[str]:
    """Those results that only the user can give a meaning."""
    texts = (as_text(cell) for cell in results if not (looks_numeric(cell) or split_bound(cell)))
    return sorted(text for text in texts if not read_status(text))


def _titles(table: Table) -> list[str]:
    return [single_spaced(title) for title in table.titles if title]


def _config(
    table: Table,
    roles: Roles,
    left_out: Mapping[str, str],
    goals: Mapping[str, str],
    tests: Collection[str],
    assumption: str,
) -> str:
    """Spare parameters are written as comments, ready to be taken in."""
    lines = list(map(_comment, assumption.splitlines()))
    for title, found in roles.parameters.items():
        lines += [_comment(found.evidence), *([_comment(f"Check: {found.note}.")] if found.note else [])]
        lines.append(f"{_yaml(title)}: {_yaml(found.spec)}")
        if "descriptors" not in found.spec and holds_smiles(title, found):
            lines.append(
                _comment("These look like molecules. With the [chem] extra, add `descriptors: smiles` above.")
            )
    for title, reason in left_out.items():
        lines.append(_comment(f"Left out: {title} ({reason})."))
        if title in roles.spare:
            lines.append(_comment(f"{_yaml(title)}: {_yaml(roles.spare[title].spec)}"))
    binary = _indented(f"{_yaml(title)}: {{type: binary}}" for title in tests)
    return _TEMPLATE.format(
        opening=f"Drafted from {table.path.name!r}. Widen its ranges and lists to explore further.",
        parameters=_indented(lines),
        objectives=_indented(f"{_yaml(title)}: {goal}" for title, goal in goals.items()),
        outcomes=f"  outcomes:\n{binary}" if tests else _NO_OUTCOMES,
        constraints=f"  constraints: {_yaml(roles.constraints)}" if roles.constraints else _NO_CONSTRAINTS,
    )


def _yaml(value: Any) -> str:
    """One line, with any text that would pass for something else in quotes."""
    yaml, stream = YAML(typ="rt"), io.StringIO()
    yaml.default_flow_style, yaml.width = True, sys.maxsize
    yaml.dump([value], stream)
    return stream.getvalue().strip()[1:-1]


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _indented(lines: Iterable[str]) -> str:
    return "\n".join("    " + line for line in lines)
