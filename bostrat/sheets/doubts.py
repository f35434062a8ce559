"""What is doubtful in a sheet. Readers collect it, and it is raised together before anything is recorded."""

from collections.abc import Iterable
from typing import NamedTuple

from bostrat.errors import SpecError

MAX_DOUBTS = 1_000
"""How many are listed."""


class Doubt(NamedTuple):
    """One cell or row that cannot be taken as it stands."""

    place: str
    """The file and its worksheet."""
    row: int
    column: str
    """The title, or nothing if the whole row is meant."""
    message: str
    """What is wrong, and the remedy."""
    if_meant: str = ""
    """What `--overrule` does. A doubt that has this is a question, and any other is an error."""

    def __str__(self) -> str:
        column = f", column {self.column!r}" if self.column else ""
        way_on = f". If it is meant, --overrule {self.if_meant}" if self.if_meant else ""
        return f"{self.place}, row {self.row}{column}: {self.message}{way_on}"


def raise_doubts(doubts: Iterable[Doubt], *, overrule: bool = False) -> None:
    """Raise one error that lists them all. `overrule` lets the questions pass."""
    standing = [doubt for doubt in dict.fromkeys(doubts) if not (overrule and doubt.if_meant)]
    standing.sort(key=lambda doubt: (doubt.place, doubt.row))
    lines = list(map(str, standing[:MAX_DOUBTS]))
    if len(lines) > 1:
        count = f"{len(lines):,}{' or more' if len(lines) == MAX_DOUBTS else ''}"
        lines.insert(0, f"{count} places are in doubt, so nothing was taken from the sheet:")
    if lines:
        raise SpecError("\n  ".join(lines))
