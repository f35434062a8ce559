"""A first config: a commented example, or a draft from existing data."""

import io
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ruamel.yaml import YAML

from bostrat.errors import SpecError
from bostrat.problem import Problem
from bostrat.problem.problem import NOISE_SUFFIX, RESERVED_NAMES
from bostrat.sheets.cells import folded, spelled
from bostrat.sheets.entries import read_measurement
from bostrat.sheets.layout import ID, UNMEASURED
from bostrat.sheets.parameters import Guess, Sighting, guess, objection
from bostrat.sheets.roles import descriptors, measurements, mixture
from bostrat.sheets.table import FilePath, Names, Table, read_tables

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

STARTER = _TEMPLATE.format(
    opening="Replace the parameters and the objective with your own.",
    parameters="""\
    temperature: {type: real, bounds: [20, 120], step: 5}     # without a step, any number between
    concentration: {type: real, bounds: [0.01, 1], log: true}
    cycles: {type: integer, bounds: [1, 8]}
    hours: {type: ordinal, values: [1, 4, 16]}
    solvent: {type: categorical, values: [water, ethanol, THF]}""",
    objectives="    yield: maximize",
    constraints=_NO_CONSTRAINTS,
)


@dataclass(frozen=True)
class Draft:
    text: str
    """The config, as YAML."""
    parameters: dict[str, dict[str, Any]]
    left_out: dict[str, str]
    """Columns, each with the reason."""
    has_ids: bool
    """Whether `tell` has to ignore a column that it would take for its own ids."""
    notes: list[str]


def column_titles(path: FilePath, worksheets: Sequence[str] = (), encoding: str | None = None) -> list[str]:
    """The columns among which to choose the objectives."""
    return _titles(read_tables(path, (), lambda _: None, worksheets, encoding)[0])


def draft(
    path: FilePath,
    objectives: Mapping[str, str],
    *,
    parameters: Collection[str] = (),
    ignore: Collection[str] = (),
    worksheets: Sequence[str] = (),
    encoding: str | None = None,
) -> Draft:
    """A config for a sheet's data. Its parameters are those named, or else the columns that look so."""
    named = [*objectives, *parameters, *ignore]
    tables = read_tables(path, named, lambda table: _positions(table, named), worksheets, encoding)
    first = tables[0]
    title_of = {name: _title(first, position) for name, position in _positions(first, named).items()}
    if len({title_of[name] for name in named}) < len(named):
        raise SpecError("a column is named twice; give each one role")
    goals = {title_of[name]: goal for name, goal in objectives.items()}
    chosen, ignored = {title_of[name] for name in parameters}, {title_of[name] for name in ignore}
    columns, measured = _columns(tables, goals, [title for title in _titles(first) if title not in ignored])
    guesses, left_out = dict[str, Guess](), dict.fromkeys(sorted(ignored), "as asked")
    for title, column in columns.items():
        if reason := _reason_to_leave_out(title, column, measured, goals, chosen):
            left_out[title] = reason
        else:
            guesses[title] = guess(title, column)
            if gaps := _gaps(column, measured):
                doubt = f"it is blank in row {gaps[0].row}; fill that in, or give the parameter a `when`"
                guesses[title] = replace(guesses[title], doubt=doubt)
    parts, total = mixture(guesses, len(next(iter(columns.values()), ()))) or ([], 0)
    constraints = [f"{' + '.join(f'`{title}`' for title in parts)} == {total}"] if parts else []
    for title in parts:  # a few levels of each would leave hardly any mixture to try
        numbers = guesses[title].numbers
        share = {"type": "real", "bounds": [min(numbers), max(numbers)]}
        guesses[title] = Guess(share, "A part of the mixture.")
    if not chosen:
        left_out |= {
            title: f"it follows from {category}"
            for title, category in sorted(descriptors(columns, guesses).items())
            if title not in parts
        }
        kept = {title: found for title, found in guesses.items() if title not in left_out}
        left_out |= dict.fromkeys(measurements(_titles(first), kept, goals), "it looks measured")
    spare = {title: guesses.pop(title) for title in left_out if title in guesses}
    specs = {title: found.parameter for title, found in guesses.items()}
    if all(spec["type"] == "fixed" for spec in specs.values()):
        raise SpecError(
            f"no column of {first.place} looks like a setting that varies; name them with --parameter"
        )
    Problem.from_dict({"parameters": specs, "objectives": goals, "constraints": constraints})
    notes = [note for table in tables for note in table.notes]
    notes += [f"{title}: {found.doubt}" for title, found in guesses.items() if found.doubt]
    notes += [f"every row meets {each}, so that is now a constraint" for each in constraints]
    if first.grid.encoding == "cp1252" and not encoding:
        notes.append(f"{first.place} was read as cp1252; if names look wrong, start again with --encoding")
    has_ids = ID in map(folded, first.titles)
    text = _config(first, guesses, left_out, spare, goals, constraints)
    return Draft(text, specs, left_out, has_ids, notes)


def _reason_to_leave_out(
    title: str,
    column: Sequence[Sighting],
    measured: Collection[tuple[Table, int]],
    objectives: Collection[str],
    chosen: Collection[str],
) -> str | None:
    """What one column shows by itself. A chosen one stays, unless no result has it."""
    if folded(title) in RESERVED_NAMES or title.removesuffix(NOISE_SUFFIX) in objectives:
        return "`tell` has its own use for this name"
    gaps = _gaps(column, measured)
    if chosen:
        if title not in chosen:
            return "it was not chosen"
        return None if len(gaps) < len(measured) else objection(title, column)
    if reason := objection(title, column):
        return reason
    if 2 * len(gaps) > len(measured):
        return "it is blank for most results"
    # It waits wherever the objective waits, and nowhere else.
    waiting = {(each.table, each.row) for each in column if folded(spelled(each.cell)) in UNMEASURED}
    if len(waiting) > 1 and len(waiting) + len(measured) == len(column) and waiting.isdisjoint(measured):
        return "it looks measured"
    return None


def _gaps(column: Sequence[Sighting], measured: Collection[tuple[Table, int]]) -> list[Sighting]:
    return [each for each in column if each.cell == "" and (each.table, each.row) in measured]


def _columns(
    tables: Sequence[Table], objectives: Collection[str], titles: Sequence[str]
) -> tuple[dict[str, list[Sighting]], set[tuple[Table, int]]]:
    """The cells of each column but the objectives, and the rows that have a result."""
    columns: dict[str, list[Sighting]] = {title: [] for title in titles if title not in objectives}
    measured = set()
    for table in tables:
        positions = _positions(table, titles)
        notation = table.notation(positions.values())
        rows = []
        for row, cells in table.rows.items():
            results = [read_measurement(table, row, positions[name], notation) for name in objectives]
            if any(result is not None for result in results):
                measured.add((table, row))
            elif 2 * sum(cells[position] != "" for position in positions.values()) <= len(columns):
                continue  # a remark or a footer, not a planned experiment
            rows.append(row)
        for title, column in columns.items():
            column += [Sighting(table, row, positions[title], notation) for row in rows]
    return columns, measured


def _positions(table: Table, names: Sequence[str]) -> dict[str, int]:
    positions = table.columns(names, among=Names(names))
    for name in (name for name in names if name not in positions):
        raise table.header_mistake(f"a column must be named {name!r}")
    return positions


def _title(table: Table, position: int) -> str:
    return " ".join(table.titles[position].split())


def _titles(table: Table) -> list[str]:
    return [_title(table, position) for position, title in enumerate(table.titles) if title]


def _config(
    table: Table,
    guesses: Mapping[str, Guess],
    left_out: Mapping[str, str],
    spare: Mapping[str, Guess],
    goals: Mapping[str, str],
    constraints: Sequence[str],
) -> str:
    """The `spare` parameters are written as comments, ready to be taken in."""
    lines = []
    for title, found in guesses.items():
        lines += [_comment(found.evidence), *([_comment(f"Check: {found.doubt}.")] if found.doubt else [])]
        lines.append(f"{_yaml(title)}: {_yaml(found.parameter)}")
    for title, reason in left_out.items():
        lines.append(_comment(f"Left out: {title} ({reason})."))
        if title in spare:
            lines.append(_comment(f"{_yaml(title)}: {_yaml(spare[title].parameter)}"))
    return _TEMPLATE.format(
        opening=f"Drafted from {table.path.name!r}. Widen its ranges and lists to explore further.",
        parameters=_indented(lines),
        objectives=_indented(f"{_yaml(title)}: {goal}" for title, goal in goals.items()),
        constraints=f"  constraints: {_yaml(constraints)}" if constraints else _NO_CONSTRAINTS,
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
