"""Markdown for the docs: tables, and the versions and processor behind them."""

import platform
import re
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

Cell = str | int | float | None


def versions(*peers: str) -> dict[str, str]:
    """The versions of Python, the numerical stack and the packages in `peers`."""
    packages = [*peers, "botorch", "gpytorch", "torch", "numpy", "scipy"]
    return {name: version(name) for name in packages} | {"python": platform.python_version()}


def processor() -> str:
    info = Path("/proc/cpuinfo")  # on Linux, `platform` knows only the architecture
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def print_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Print each row as it arrives, so that a long benchmark shows its progress."""
    print(f"{caption}\n")
    _print_row(header)
    _print_row(["---"] * len(header))
    for row in rows:
        _print_row(row)
    print()


def print_environment(*peers: str) -> None:
    listed = ", ".join(f"{name} {number}" for name, number in versions("bostrat", *peers).items())
    print(f"One thread of {processor()}, {platform.system()}; {listed}.")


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
