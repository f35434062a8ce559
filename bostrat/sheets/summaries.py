"""Rows such as `Average`, which are about the experiments. A word is not proof: Max may be the operator."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from bostrat.sheets.cells import Cell, folded
from bostrat.sheets.notation import is_rounding, looks_numeric, split_quantity

LABEL = re.compile(
    r"((grand |sub-?|overall )?(totals?|averages?|avg|means?)|sum|σ|median|m(ax|in)(imum)?|lowest|highest|"
    r"increment|count|s\.?d|std|std?\.? ?dev(\.?[sp])?|standard (deviation|error)|variance|sem|%? ?rsd)[.:]?"
)
_MENTION = re.compile(r"\b((sub)?total|average|avg|mean|median|sum|m(ax|in)(imum)?|best|worst|range)\b")
_STATISTICS: dict[str, Callable[[list[float]], Any]] = {
    "sum": np.sum,
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "range": np.ptp,
    "population deviation": np.std,
    "deviation": partial(np.std, ddof=1),
    "variance": partial(np.var, ddof=1),
}


class Summary(NamedTuple):
    """A row that is about other rows, or may be."""

    row: int
    position: int
    """Of its label."""
    certain: bool


def find_summaries(
    rows: Mapping[int, list[Cell]], read: Collection[int], is_category: Callable[[list[Cell], int], bool]
) -> Iterator[Summary]:
    """The rows that are about other rows, or may be.

    Args:
        rows: By their numbers.
        read: The positions of the settings and results.
        is_category: Whether a row's cell at a position is a listed value, which may be `max`.
    """
    labels = {
        number: at
        for number, row in rows.items()
        if (at := _label(row)) is not None and not is_category(row, at)
    }
    named = {number for number, at in labels.items() if _names_a_statistic(rows[number][at])}
    closing = _closing_rows(rows, labels, named) if 0 not in read else set()
    if not (named or closing):
        return
    suspects = named | closing
    experiments = {number: row for number, row in rows.items() if number not in suspects}

    @cache
    def holds_words(position: int) -> bool:
        return not experiments or any(_is_word(row[position]) for row in experiments.values())

    @cache
    def is_always_filled(position: int) -> bool:
        return all(row[position] != "" for row in experiments.values())

    uses = Counter(rows[number][labels[number]] for number in named)
    whole, block, since = _Statistics([*experiments.values()]), _Statistics([]), list[list[Cell]]()
    for number, row in rows.items():
        if number in experiments:
            since.append(row)
            continue
        if since:  # a subtotal is about the rows since the last one
            block, since = _Statistics(since), []
        label = folded(str(row[at := labels[number]]))
        is_exact, leads = bool(LABEL.fullmatch(label)), row[:at].count("") == at
        adds_up = whole.give(row, read, label) or block.give(row, read, label)
        if number not in named:
            if adds_up:
                yield Summary(number, at, certain=False)
        elif adds_up and (is_exact or leads):
            yield Summary(number, at, certain=True)
        elif is_exact and any(map(looks_numeric, row[at:])):
            has_gap = uses[row[at]] == 1 and any(row[each] == "" and is_always_filled(each) for each in read)
            yield Summary(number, at, certain=has_gap or ((leads or at in read) and not holds_words(at)))
        elif leads and not holds_words(at):
            yield Summary(number, at, certain=False)


def _closing_rows(rows: Mapping[int, list[Cell]], labels: Mapping[int, int], named: set[int]) -> set[int]:
    """The last rows, if they alone start with a word. It may be `Average` in another language."""
    closing = set(takewhile(lambda number: labels.get(number) == 0, reversed(list(rows))))
    above = [row[0] for number, row in rows.items() if number not in closing and number not in named]
    return closing if above and not any(map(_is_word, above)) else set()


def _is_word(cell: Cell) -> bool:
    return cell != "" and not looks_numeric(cell)


class _Statistics:
    """Those of each column of some rows."""

    def __init__(self, rows: Sequence[list[Cell]]) -> None:
        self._rows, self._columns = rows, dict[int, dict[str, float]]()

    def give(self, row: list[Cell], positions: Collection[int], label: str) -> bool:
        """Whether one statistic gives all of a row's numbers at these positions."""
        matches = [
            {name for name, value in self._of(at).items() if is_rounding(number, value)}
            for at in positions
            if (number := _number(row[at])) is not None
        ]
        common = set.intersection(*matches) if matches else set()
        return label in common if label in ("min", "max") else bool(common)

    def _of(self, position: int) -> dict[str, float]:
        if position not in self._columns:
            numbers = [each for row in self._rows if (each := _number(row[position])) is not None]
            with np.errstate(all="ignore"):
                found = {name: float(of(numbers)) for name, of in _STATISTICS.items()} if numbers[1:] else {}
            self._columns[position] = {name: value for name, value in found.items() if math.isfinite(value)}
        return self._columns[position]


def _label(row: list[Cell]) -> int | None:
    """The position of a row's first word, or of a later `Average`, if the row has a number too."""
    words = [
        at for at, cell in enumerate(row) if isinstance(cell, str) and (cell[:1].isalpha() or cell[:1] == "%")
    ]
    if not words or not any(map(looks_numeric, row)):
        return None
    return next((at for at in words if LABEL.fullmatch(str(row[at]).casefold())), words[0])


def _names_a_statistic(cell: Cell) -> bool:
    text = str(cell).casefold()
    return bool(LABEL.fullmatch(text) or _MENTION.search(text))


def _number(cell: Cell) -> float | None:
    if isinstance(cell, float):
        return cell
    quantity = split_quantity(cell)
    return float(quantity.digits.replace(",", ".")) if quantity and looks_numeric(cell) else None
