"""Tables as users hold them: dicts, DataFrames and their rows."""

import math
import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bostrat.errors import BostratError, SpecError
from bostrat.limits import MAX_BATCH
from bostrat.problem.values import is_number

Row = Mapping[str, Any]

_FLOATS = (float, np.floating)


def as_mapping(row: Any) -> Any:
    """One row of a DataFrame as a dict; anything else as it is."""
    return row.to_dict() if hasattr(row, "to_dict") and getattr(row, "ndim", None) == 1 else row


def as_rows(rows: Any) -> list[Row]:
    """A DataFrame, one row or any iterable of rows, as a list of mappings."""
    if hasattr(rows, "columns"):
        return _frame_rows(rows)
    if isinstance(rows := as_mapping(rows), Mapping):
        return [rows]
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise SpecError(f"expected dicts or a DataFrame, got {reprlib.repr(rows)}")
    listed = [as_mapping(row) for row in rows]
    for position, row in enumerate(listed):
        if not isinstance(row, Mapping):
            raise SpecError(f"expected a mapping of names to values, got {reprlib.repr(row)}", (position,))
    return listed


def is_blank(cell: Any) -> bool:
    """Whether this is one of the ways that a table says "no value"."""
    if isinstance(cell, _FLOATS):
        return math.isnan(cell)
    if isinstance(cell, np.ndarray):
        return cell.size == 1 and bool(np.ma.is_masked(cell))
    return cell is None or type(cell).__name__ == "NAType"


def _frame_rows(frame: Any) -> list[Row]:
    names = list(frame.columns)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise SpecError(f"two columns are named {repeated[0]!r}")
    # float32 cells keep their type, which tells that 0.10000000149 was typed as 0.1.
    columns = [
        array if (array := frame[name].to_numpy()).dtype == np.float32 else frame[name].to_list()
        for name in names
    ]
    return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]


def whole_number(value: Any, what: str) -> int:
    """Floats pass if whole, as a DataFrame's row turns an id into one."""
    if not (is_number(value) and abs(value) < math.inf and value == int(value)):
        raise BostratError(f"{what} must be a whole number, got {value!r:.200}")
    return int(value)


def batch_size(value: Any, what: str) -> int:
    """How many points are asked for, by the argument called `what`."""
    if not 1 <= (count := whole_number(value, what)) <= MAX_BATCH:
        raise BostratError(f"{what} must be from 1 to {MAX_BATCH:,}, got {count}")
    return count
