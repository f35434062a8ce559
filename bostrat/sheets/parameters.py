"""What kind of parameter a column of existing data looks like."""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bostrat.errors import SpecError
from bostrat.limits import MAX_CATEGORIES
from bostrat.sheets.cells import Cell, Notation, Shown, folded, looks_numeric, spelled
from bostrat.sheets.layout import UNMEASURED
from bostrat.sheets.table import Table

_FEW_LEVELS = 6
MANY_ROWS = 12
_LOG_RATIO = 100
_REMARKS = re.compile(
    r"(notes?|comments?|remarks?|observations?|reason|check|date|operator)$|(predicted|suggested) "
)
_LABEL = re.compile(
    r"(^|[\W_])(id|index|entry|no|nr|run|sample|experiment|exp|trial|well|vial)\.?$|^#$|^unnamed"
)
_ZERO_PADDED = re.compile(r"0\d+")


@dataclass(frozen=True)
class Sighting:
    """A cell, and what is needed to read it."""

    table: Table
    row: int
    position: int
    notation: Notation

    @property
    def cell(self) -> Cell:
        return self.table.rows[self.row][self.position]

    def number(self) -> float:
        try:
            if (number := self.notation.number(self.cell, percent=self.table.percent[self.position])) is None:
                raise SpecError(f"{self.cell!r} is not a number, unlike the rest of its column")
        except SpecError as error:
            raise self.mistake(error.message) from None
        return number

    def mistake(self, message: str) -> SpecError:
        return self.table.mistake(self.row, self.position, f"{message} (--ignore leaves a column out)")


@dataclass(frozen=True)
class Guess:
    parameter: dict[str, Any]
    evidence: str
    doubt: str = ""
    """What the user should check."""
    numbers: Sequence[float] = ()

    @property
    def is_scattered(self) -> bool:
        """Whether it differs in most rows, as measurements do, but also the settings of a random design."""
        return "bounds" in self.parameter and 2 * len(set(self.numbers)) > len(self.numbers)


def objection(title: str, column: Sequence[Sighting]) -> str | None:
    """Why a column does not look like a setting."""
    cells = [each.cell for each in column if each.cell != ""]
    distinct = len(set(cells)) == len(cells)
    if not cells or _REMARKS.match(folded(title)):
        return "it looks like remarks" if cells else "it is empty"
    if all(isinstance(cell, Shown) for cell in cells):
        return "it holds dates, errors or formulas without values"
    name = folded(title)
    counts = distinct and all(spelled(cell).isdigit() for cell in filter(looks_numeric, cells))
    numbered = (_LABEL.search(name) or name.endswith("condition")) and _is_numbering(cells)
    if _LABEL.fullmatch(name) or (counts and _LABEL.search(name)) or numbered:
        return "it looks like a label"
    if distinct and len(cells) >= MANY_ROWS and not any(map(looks_numeric, cells)):
        return "its text never repeats"
    return None


def guess(title: str, column: Sequence[Sighting]) -> Guess:
    filled = [each for each in column if each.cell != ""]
    for each in (each for each in filled if isinstance(each.cell, Shown)):
        raise each.mistake("")
    texts = [spelled(each.cell) for each in filled if not looks_numeric(each.cell)]
    padded = any(isinstance(each.cell, str) and _ZERO_PADDED.fullmatch(each.cell) for each in filled)
    # `none` among a few amounts is a category, but `>200` and `n/a` are numbers that cannot be read.
    words = not any(re.search(r"\d", text) or folded(text) in UNMEASURED for text in texts)
    few = len({each.cell for each in filled}) <= _FEW_LEVELS
    if padded or 2 * len(texts) >= len(filled) or (texts and words and few):
        return _categorical(title, filled)
    return _numeric([each.number() for each in filled])


def _is_numbering(cells: Sequence[Cell]) -> bool:
    """Whether they count 1, 2, 3 and so on, with gaps and with repeats for replicates."""
    numbers = {int(text) for text in map(spelled, cells) if text.isdecimal() and len(text) < 10}
    return len(numbers) > _FEW_LEVELS and max(numbers) - min(numbers) < 2 * len(numbers)


def _categorical(title: str, column: Sequence[Sighting]) -> Guess:
    keep_case = "smiles" in folded(title)  # where c1ccccc1 and C1CCCCC1 are different molecules
    groups = defaultdict[str, Counter[str]](Counter)
    for each in column:
        text = " ".join(spelled(each.cell).split())
        groups[text if keep_case else folded(text)][text] += 1
        if len(groups) > MAX_CATEGORIES:
            raise each.mistake(f"a parameter may have at most {MAX_CATEGORIES:,} categories; merge some")
    values: list[Any] = sorted((group.most_common(1)[0][0] for group in groups.values()), key=folded)
    if set(groups) <= {"true", "false"}:
        values = [folded(value) == "true" for value in values]
    merged = [" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1]
    doubt = f"taken as one category (list both if they differ): {'; '.join(merged[:5])}" if merged else ""
    if len(values) == 1:
        return Guess({"type": "fixed", "value": values[0]}, "The same in every row.", doubt)
    return Guess(
        {"type": "categorical", "values": values}, f"{len(values)} categories; add any others to try.", doubt
    )


def _numeric(numbers: Sequence[float]) -> Guess:
    whole = all(number.is_integer() and abs(number) < 1e12 for number in numbers)
    levels = sorted({int(number) if whole else number for number in numbers})
    low, high = levels[0], levels[-1]
    if low == high:
        return Guess({"type": "fixed", "value": low}, "The same in every row.")
    if len(levels) <= min(_FEW_LEVELS, len(numbers) / 3):
        evidence = f"The levels used. For anything between: {{type: real, bounds: [{low}, {high}]}}"
        return Guess({"type": "ordinal", "values": levels}, evidence, numbers=numbers)
    parameter: dict[str, Any] = {"type": "integer" if whole else "real", "bounds": [low, high]}
    evidence = f"The range of {len(levels):,} values" + (
        ", all whole; write real to allow fractions." if whole else "."
    )
    if (
        0 < _LOG_RATIO * low <= high
        and statistics.median(levels) < (math.sqrt(low * high) + (low + high) / 2) / 2
    ):
        parameter["log"] = True
        evidence += " They span orders of magnitude."
    return Guess(parameter, evidence, numbers=numbers)
