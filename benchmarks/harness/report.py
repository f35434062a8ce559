"""Markdown for the docs: the tables that benchmarks print."""

import sys
from collections.abc import Iterable, Sequence

Cell = str | int | float | None


def print_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Print each row as it arrives, so that a long benchmark shows its progress."""
    print(f"{caption}\n")
    _print_row(header)
    _print_row(["---"] * len(header))
    for row in rows:
        _print_row(row)
    print()


def progress(message: str) -> None:
    """Keep progress out of the standard output, which holds only Markdown."""
    print(message, file=sys.stderr, flush=True)


def _print_row(cells: Sequence[Cell]) -> None:
    print("|", " | ".join(map(_format, cells)), "|", flush=True)


def _format(cell: Cell) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 100 else f"{cell:.3g}"
