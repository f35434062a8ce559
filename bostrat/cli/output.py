"""The terminal. Results go to standard output, and everything else to standard error."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

import typer
from rich.cells import cell_len

from bostrat.errors import logger

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Report:
    """A command's result, for people and for programs."""

    text: str
    data: Any
    ok: bool = True


def reserve_stdout() -> None:
    """Send what child processes and compiled code print to standard error, until the process ends."""
    if (original := sys.__stdout__) and sys.stdout is original:
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=original.encoding, errors="backslashreplace")
        os.dup2(2, 1)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)  # a live progress bar stands in for sys.stderr


def stop(message: str, code: int) -> NoReturn:
    note(message)
    raise typer.Exit(code)


def printable(text: str) -> str:
    """`text` with the characters that would steer a terminal spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def table(rows: Iterable[Iterable[object]]) -> str:
    """Aligned columns. Unlike rich's tables, they are never cut or folded to fit, so values can be copied."""
    cells = [[printable(str(cell)).replace("\n", r"\n") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = (
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in cells
    )
    return "\n".join("  ".join(["", *row]).rstrip() for row in padded)


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"{record.levelname.lower()}: {record.getMessage()}")


@contextmanager
def warnings_shown() -> Iterator[None]:
    """Print what is logged inside as notes."""
    logger.addHandler(handler := _WarningHandler(logging.WARNING))
    # A script that sets up logging for itself would print each warning again, unescaped.
    propagate, logger.propagate = logger.propagate, False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagate
