"""Numbers that describe a category's values: from a table, and in few enough columns for a GP."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from bostrat.errors import SpecError
from bostrat.files import as_path, require_file
from bostrat.problem.expression import Array
from bostrat.problem.rows import Row, as_rows, is_blank
from bostrat.problem.values import in_expression, is_number

SMILES = "smiles"
MOST_COLUMNS = 24
"""More descriptors than this reach the model as their principal components."""

_TWINS = 0.1
"""The least distance between two values, as a share of the usual one."""
_SHEETS = (".csv", ".tsv", ".txt", ".xlsx")


def names_sheet(descriptors: Any) -> bool:
    """Whether `descriptors` is the path of a sheet."""
    return isinstance(descriptors, str | os.PathLike) and Path(descriptors).suffix.lower() in _SHEETS


def read_sheet(path: str | os.PathLike[str]) -> list[Row]:
    """The rows of a plain sheet, whose first row has the columns' names."""
    file = require_file(as_path(path))
    blanks: dict[str, Any] = {"keep_default_na": False, "na_values": [""]}  # "None" may be an additive
    try:
        if file.suffix.lower() == ".xlsx":
            return as_rows(pd.read_excel(file, engine="calamine", **blanks))
        return as_rows(pd.read_csv(file, sep=None, engine="python", encoding="utf-8-sig", **blanks))
    except Exception as error:  # each parser has errors of its own
        raise SpecError(f"cannot read {file} ({error}); save it as .xlsx, or as CSV in UTF-8") from None


def fields_from(rows: Sequence[Row], values: Sequence[Any] | None) -> dict[str, Any]:
    """A category's fields from a table with a row for each value. By default its first column has them.

    Every other column of numbers is a descriptor. Without any, a column of SMILES describes the values.
    """
    titles = list(dict.fromkeys(title for row in rows for title in row))
    if not titles:
        raise SpecError("the table is empty; it needs a row for each value")
    if values is None:
        key = titles[0]
        values = list(dict.fromkeys(_whole(row[key]) for row in rows if not is_blank(row.get(key))))
    else:
        wanted = set(map(_spelling, values))
        key = max(titles, key=lambda title: len(wanted & {_spelling(row.get(title)) for row in rows}))
    own = _rows_of(values, rows, key)
    columns = {str(title): [row.get(title) for row in own] for title in titles if title != key}
    if numeric := {title: cells for title, cells in columns.items() if any(map(_is_numeric, cells))}:
        numbers = {title: _numbers(title, cells, values) for title, cells in numeric.items()}
        return {"values": values, "descriptors": numbers}
    if SMILES in str(key).casefold():
        return {"values": values, "descriptors": SMILES}
    if structures := next((cells for title, cells in columns.items() if SMILES in title.casefold()), None):
        smiles = {
            value: "" if is_blank(cell) else cell for value, cell in zip(values, structures, strict=True)
        }
        return {"values": values, "descriptors": SMILES, "smiles": smiles}
    raise SpecError(f"beside {key!r}, the table needs columns of numbers, or one named SMILES")


def standardised_distances(table: Array) -> Array:
    """The squared distances between the rows, once each column that varies has a deviation of 1."""
    varied = table[:, np.ptp(table, axis=0) > 1e-9 * np.abs(table).max(axis=0)]
    varied = varied / np.abs(varied).max(axis=0)  # so that no square overflows
    return _squared_distances((varied - varied.mean(axis=0)) / varied.std(axis=0))


def principal_components(squared: Array) -> Array:
    """Points in the unit cube, in at most `MOST_COLUMNS` columns, whose squared distances are like these."""
    means = squared.mean(axis=0)
    variances, axes = np.linalg.eigh((means + means[:, None] - means.mean() - squared) / 2)
    kept = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1][: MOST_COLUMNS - 1]
    scores = _with_twins_apart(axes[:, kept] * np.sqrt(variances[kept]))
    centred = scores - (scores.min(axis=0) + scores.max(axis=0)) / 2
    return np.asarray(0.5 + centred / (np.ptp(scores, axis=0).max() or 1)).clip(0, 1)


def _with_twins_apart(scores: Array) -> Array:
    """With one more column if some rows are nearly equal, as those of one molecule under two names are."""
    squared = _squared_distances(scores)
    gap = _TWINS * np.sqrt(squared.mean()) or 1.0
    earlier_twins = np.tril(squared < gap**2, -1).sum(axis=1)
    if scores.size and not earlier_twins.any():
        return scores
    return np.column_stack([scores, gap * np.sqrt(earlier_twins)])


def _squared_distances(rows: Array) -> Array:
    norms = np.square(rows).sum(axis=1)
    return np.asarray(norms + norms[:, None] - 2 * rows @ rows.T).clip(min=0)


def _rows_of(values: Sequence[Any], rows: Sequence[Row], key: str) -> list[Row]:
    listed: dict[str, list[Row]] = {}
    for row in rows:
        listed.setdefault(_spelling(row.get(key)), []).append(row)
    own = []
    for value in values:
        if _spelling(value) not in listed:
            raise SpecError(
                f"the table has no row for {value!r} under {key!r}; add one, or mend its spelling"
            )
        first, *others = listed[_spelling(value)]
        if any(_written(other) != _written(first) for other in others):
            raise SpecError(f"the table has different rows for {value!r}; keep one")
        own.append(first)
    return own


def _written(row: Mapping[str, Any]) -> dict[str, str]:
    return {title: _spelling(cell) for title, cell in row.items()}


def _spelling(cell: Any) -> str:
    return "null" if is_blank(cell) else str(in_expression(_whole(cell))).strip()


def _whole(cell: Any) -> Any:
    """A sheet gives 8 as 8.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _is_numeric(cell: Any) -> bool:
    """One word in a column makes text of all its numbers."""
    try:
        return (is_number(cell) or isinstance(cell, str | bool)) and bool(np.isfinite(float(cell)))
    except ValueError:
        return False


def _numbers(title: str, cells: Sequence[Any], values: Sequence[Any]) -> list[float]:
    for value, cell in zip(values, cells, strict=True):
        if not _is_numeric(cell):
            found = "is blank" if is_blank(cell) else f"has {cell!r:.200}"
            raise SpecError(f"{value!r} {found} under {title!r}; give it a number, or delete that column")
    return list(map(float, cells))
