"""The parameter that a column of existing data would make."""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from bostrat.errors import SpecError
from bostrat.limits import MAX_CATEGORIES
from bostrat.sheets.cells import Cell, SpecialCell, as_text, folded, same_word, single_spaced
from bostrat.sheets.layout import UNMEASURED
from bostrat.sheets.notation import looks_numeric, split_quantity
from bostrat.sheets.quantities import NumberColumn
from bostrat.sheets.table import Table

FEW_LEVELS = 6
_LOG_RATIO = 100
_STEP_DIGITS = 3
"""A step is no finer than this many digits below the first of its range."""
_MOST_STEPS = 1e12
_ZERO_PADDED = re.compile(r"0\d+")
_SMILES = re.compile(r"(\[[^\[\]]+]|Br|Cl|[BCNOPSFIbcnops\d%()=#/\\.-])++")
_RING_OR_BRANCH = re.compile(r"[cn]\d|C\(=?[CNOF]\)|C=C")


class DataCell(NamedTuple):
    """A cell of existing data, with its row's result."""

    table: Table
    row: int
    position: int
    column: NumberColumn
    result: Cell
    """What the row holds for an objective: a number, a word such as `pending`, or a blank."""

    @property
    def cell(self) -> Cell:
        return self.table.rows[self.row][self.position]

    @property
    def is_measured(self) -> bool:
        return not is_gap(self.result)

    def number(self) -> float | None:
        try:
            if found := self.column.read(self.row):
                return found[0]
            message = f"{self.cell!r} is not a number, unlike the rest of its column; correct it"
        except SpecError as error:
            message = error.message
        self.doubt(message)
        return None

    def doubt(self, message: str) -> None:
        self.table.doubt(self.row, self.position, f"{message} (--ignore leaves a column out)")


@dataclass
class DraftColumn:
    """A parameter's spec, with the data that it comes from."""

    spec: dict[str, Any]
    evidence: str
    values: list[Any]
    """Of each row; `None` where there is none."""
    note: str = ""
    """What the user should check."""

    @property
    def kind(self) -> str:
        return str(self.spec["type"])

    @property
    def numbers(self) -> list[float]:
        return [value for value in self.values if isinstance(value, float)]


def is_gap(cell: Cell) -> bool:
    """Whether a cell is blank, or a word such as `n/a`."""
    return isinstance(cell, str) and not cell[-1:].isdigit() and folded(cell) in UNMEASURED


def holds_smiles(title: str, column: DraftColumn) -> bool:
    """Whether its categories are written as SMILES. `KOH` is not, and `CO` alone proves nothing."""
    texts = list(map(as_text, column.spec["values"])) if column.kind == "categorical" else [""]
    is_evident = "smiles" in folded(title) or any(map(_RING_OR_BRANCH.search, texts))
    return is_evident and all(map(_SMILES.fullmatch, texts))


def draft_parameter(column: Sequence[DataCell]) -> DraftColumn:
    """The parameter that holds a column's values. Cells that it cannot hold are doubted."""
    filled = [each for each in column if each.cell != ""]
    for each in filled:
        if isinstance(each.cell, SpecialCell):
            each.doubt("")
        elif "\N{REPLACEMENT CHARACTER}" in as_text(each.cell):  # different values would look alike
            each.doubt(f"{each.cell!r} has lost a character; correct it, or pass --encoding")
    texts = [as_text(each.cell) for each in filled if not looks_numeric(each.cell)]
    words = [text for text in texts if not is_gap(text)]
    padded = any(isinstance(each.cell, str) and _ZERO_PADDED.fullmatch(each.cell) for each in filled)
    # `none` among a few amounts is a category, but `>200` is a number that cannot be read.
    has_digits = any(re.search(r"\d", text) for text in words)
    few = len({each.cell for each in filled}) <= FEW_LEVELS and not has_digits
    units = {quantity.unit for each in filled if (quantity := split_quantity(each.cell))}
    coded = padded or len(units - {""}) > 1  # 007; 3a and 3d; 30 min and 2 h
    if coded or len(texts) == len(filled) or (words and (few or 2 * len(texts) >= len(filled))):
        found = _categorical(column)
    else:  # a row with nothing in place of a result may hold limits or steps, rather than an experiment
        numbers = [None if is_gap(each.cell) or each.result == "" else each.number() for each in column]
        found = _numeric(numbers)
    gaps = (each for each, value in zip(column, found.values, strict=True) if value is None)
    if row := next((each.row for each in gaps if each.is_measured), None):
        found.note = f"it is blank in row {row}; fill that in, or give the parameter a `when`"
    return found


def stepped_range(numbers: Iterable[float], step: Decimal) -> dict[str, Any]:
    """A real parameter whose bounds are the multiples of `step` around the numbers."""
    low, *_, high = sorted([_decimal(number) / step for number in numbers] * 2)
    bounds = [_plain(math.floor(low) * step), _plain(math.ceil(high) * step)]
    return {"type": "real", "bounds": bounds, "step": _plain(step)}


def common_step(numbers: Iterable[float], span: float) -> Decimal:
    """The largest number of which all are multiples, but one that leaves values to try within `span`."""
    finest = Decimal(10) ** (math.floor(math.log10(span)) - _STEP_DIGITS)
    multiple = math.gcd(*(round(_decimal(number) / finest) for number in set(numbers)))
    step = (multiple * finest).normalize()
    exponent = int(step.as_tuple().exponent)
    roomy = (each for each in (step, Decimal(10) ** exponent) if 3 * float(each) <= span * (1 + 1e-9))
    return next(roomy, Decimal(10) ** min(exponent, 0))


def _categorical(column: Sequence[DataCell]) -> DraftColumn:
    texts = [single_spaced(as_text(each.cell)) for each in column]
    similar, meant = defaultdict[str, list[str]](list), dict[str, Any]()
    for text, _ in Counter(filter(None, texts)).most_common():
        usual = similar[folded(text)]
        meant[text] = next((word for word in usual if same_word(word, text)), text)
        if meant[text] == text:
            usual.append(text)
    merged = [f"{usual!r} and {text!r}" for text, usual in meant.items() if usual != text]
    note = f"taken as one category (list both if they differ): {'; '.join(merged[:5])}" if merged else ""
    if similar.keys() <= {"true", "false"}:
        meant = {text: folded(text) == "true" for text in meant}
    levels = sorted(set(meant.values()), key=lambda value: (folded(str(value)), str(value)))
    values = list(map(meant.get, texts))
    if len(levels) > MAX_CATEGORIES:
        column[-1].doubt(f"a parameter may have at most {MAX_CATEGORIES:,} categories; merge some")
    if len(levels) == 1:
        return DraftColumn({"type": "fixed", "value": levels[0]}, "The same in every row.", values, note)
    evidence = f"{len(levels)} categories; add any others to try."
    return DraftColumn({"type": "categorical", "values": levels}, evidence, values, note)


def _numeric(values: list[float | None]) -> DraftColumn:
    numbers = [value for value in values if value is not None]
    whole = all(number.is_integer() and abs(number) < 1e12 for number in numbers)
    levels = sorted({int(number) if whole else number for number in numbers}) or [0]
    low, high = levels[0], levels[-1]
    if low == high:
        return DraftColumn({"type": "fixed", "value": low}, "The same in every row.", values)
    if len(levels) <= min(FEW_LEVELS, len(numbers) / 3):
        evidence = f"The levels used. For anything between: {{type: real, bounds: [{low}, {high}]}}"
        return DraftColumn({"type": "ordinal", "values": levels}, evidence, values)
    evidence = f"The range of {len(levels):,} values, in the steps that they show."
    between_means = (math.sqrt(abs(low * high)) + (low + high) / 2) / 2
    is_log = 0 < _LOG_RATIO * low <= high and statistics.median(levels) < between_means
    step = common_step(levels, 10 * low if is_log else high - low)
    spec: dict[str, Any] = {"type": "real", "bounds": [low, high]}
    if max(-low, high) < _MOST_STEPS * float(step):
        spec = stepped_range(levels, step)
    if whole and step >= 1:
        spec["type"] = "integer"
        evidence += " Write real to allow fractions."
    if is_log:
        spec["log"] = True
        evidence += " They span orders of magnitude."
    return DraftColumn(spec, evidence, values)


def _decimal(number: float) -> Decimal:
    return Decimal(f"{number:.14g}")  # without the error of a computed 0.1 + 0.2


def _plain(number: Decimal) -> float:
    return int(number) if number == int(number) and abs(number) < 10**15 else float(number)
