"""Finding the header among a file's first rows, by the names that a reader looks for."""

import re
from collections.abc import Iterable, Sequence

from bostrat.limits import MAX_TITLE_ROWS
from bostrat.sheets.cells import Cell, Vocabulary, as_text, folded
from bostrat.sheets.notation import is_unit, looks_numeric, split_title


class Names:
    """The columns that a reader looks for."""

    def __init__(self, names: Iterable[str]) -> None:
        words = {name: name for name in names}
        self._words = Vocabulary(words)
        self.first_words = {word for name in words for word in re.findall(r"\w+", folded(name))[:1]}

    def meant_by(self, title: Cell, *, any_unit: bool = True) -> list[str]:
        """`Yield (%)` is the column `yield`, and with `any_unit`, `Time (h)` is the column `time`."""
        if meant := self._words.meanings(text := as_text(title)):
            return meant
        name, unit = split_title(text)
        return self._words.meanings(name) if unit == "%" or (any_unit and is_unit(unit)) else []

    def count_in(self, row: Sequence[Cell]) -> int:
        return len({name for cell in row for name in self.meant_by(cell)})


def find_header(rows: Sequence[list[Cell]], names: Names) -> int | None:
    """The position of the first row with the most names, unless it is a short title."""
    scores = [
        (names.count_in(row), sum(cell != "" and not looks_numeric(cell) for cell in row))
        for row in rows[:MAX_TITLE_ROWS]
    ]
    most_names, most_words = max(scores, default=(0, 0))
    if not (most_names or most_words):
        return None
    return next(
        position
        for position, (known, words) in enumerate(scores)
        if known == most_names and (2 * words > most_words or words == most_words)
    )
