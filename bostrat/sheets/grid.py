"""The cells of a file, before anything is known about its header."""

from dataclasses import dataclass, field

from bostrat.limits import MAX_TABLE_CELLS, MAX_TABLE_ROWS
from bostrat.sheets.cells import Cell

SIZE_LIMIT = f"{MAX_TABLE_ROWS:,} rows or {MAX_TABLE_CELLS:,} cells"

Position = tuple[int, int]


@dataclass(frozen=True)
class Grid:
    """A worksheet or a CSV file. Row and column 0 are the spreadsheet's 1 and A."""

    rows: list[list[Cell]]
    worksheet: str | None = None
    delimiter: str | None = None
    merged: set[Position] = field(default_factory=set)
    """The cells that only repeat the one above them, because they are merged with it."""
    struck_out: set[Position] = field(default_factory=set)
    hidden_rows: set[int] = field(default_factory=set)
    comments: dict[Position, str] = field(default_factory=dict)
