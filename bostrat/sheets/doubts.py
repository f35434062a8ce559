"""What is doubtful in a sheet. Readers collect it, and it is raised together before anything is recorded."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from bostrat.errors import SpecError

MAX_DOUBTS = 1_000
"""How many are listed."""
_LISTED_APART = 3
"""So many doubts that differ only in their rows get a line each. More share one."""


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
    alike = defaultdict[Doubt, list[Doubt]](list)
    for doubt in (standing := standing[:MAX_DOUBTS]):
        alike[doubt._replace(row=0)].append(doubt)
    lines = []
    for doubt in standing:
        first, *others = alike[doubt._replace(row=0)]
        if len(others) < _LISTED_APART:
            lines.append(str(doubt))
        elif doubt is first:
            lines.append(f"{doubt}. So too in rows {', '.join(str(each.row) for each in others)}")
    if len(standing) > 1:
        count = f"{len(standing):,}{' or more' if len(standing) == MAX_DOUBTS else ''}"
        lines.insert(0, f"{count} places are in doubt, so nothing was taken from the sheet:")
    if lines:
        raise SpecError("\n  ".join(lines))
