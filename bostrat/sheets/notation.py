"""Numbers and units as people write them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from bostrat.problem.outcomes import Side
from bostrat.sheets.cells import Cell, as_text

_ASCII_SIGNS = str.maketrans("−－＋．，％", "--+.,%")
PLAIN = re.compile(r"-?[0-9]{1,20}(\.([0-9]{1,2}|[0-9]{4,20}))?")
"""Most cells: a number that every notation reads alike."""
_NUMBER = r"[+-]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][+-]?\d++)?"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?P<gap>[.,\s'’])\d{3}(?:(?P=gap)\d{3})*(?:(?!(?P=gap))[.,]\d+)?"
_AMOUNT = re.compile(rf"(?P<digits>{_NUMBER}|{_GROUPED})\s*+(?P<unit>[^\d.,'’+-].{{0,19}})?")
_PLUS_MINUS = re.compile(r"±|\+/?-")
_BOUND_SIGN = re.compile(r"(?:([<＜≤≦⩽])|[>＞≥≧⩾])=?\s*")
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

_SPELLINGS = {
    "h": "hrs?|hours?",
    "min": "mins|minutes?",
    "s": "secs?|seconds?",
    "d": "days?",
    "°C": "[o°]?C|°c|deg[.]?C|Celsius",
    "°F": "[o°]F|deg[.]?F",
    "eq": "eq[.]|equiv[.]?",
    "mL": "ml",
    "μL": "[uμ][lL]",
    "%": "per ?cent|pct",
}
_SIMPLE_UNIT = (
    r"([pnuμmcdkMG]?(m|g|[lL]|s|M|mol|Pa|bar|V|Ah?|Wh?|J|N|Hz|S|Ω|eV|Da|P|St|cal|B|U)|h|min|d|°[CF]?|K|"
    r"rpm|pp[mb]|eq|psi|atm|[Tt]orr|sccm|dB|Å|a\.?u\.?|[$€£]|USD|EUR|(mol|wt|vol|at)?\.?%)(\^?[-−]?\d)?"
)
_UNIT = re.compile(rf"(1/)?{_SIMPLE_UNIT}([/·*.]{_SIMPLE_UNIT}){{0,3}}|mPas")
_BRACKETS = re.compile(r"(?P<name>.*\S)\s*[(\[](?P<unit>[^()\[\]]+)[)\]]", re.DOTALL)
_LAST_WORD = re.compile(r"(?P<name>.*?[^ _,/])([ _,/]++|(?=%))(?P<unit>[^\s_]{2,12}|[h%])")
_PERCENT = re.compile(r"%|(?<![a-z])(per ?cent|pct(?![a-z]))", re.IGNORECASE)


class Quantity(NamedTuple):
    """The parts of a cell such as `41,5 ± 2 %`. The numbers are without the marks that surely group them."""

    digits: str
    std: str = ""
    unit: str = ""
    thousands_mark: str = ""


def split_quantity(cell: Cell) -> Quantity | None:
    """`None` for text that does not start with a number."""
    if isinstance(cell, float) or PLAIN.fullmatch(cell):
        return Quantity(as_text(cell))
    parts = [_AMOUNT.fullmatch(part.strip()) for part in _PLUS_MINUS.split(cell.translate(_ASCII_SIGNS), 1)]
    amounts = [part for part in parts if part]
    units = {unit_of(amount["unit"]) for amount in amounts if amount["unit"]}
    if len(amounts) < len(parts) or len(units) > 1:
        return None
    digits, *std = (amount["digits"].replace(amount["gap"] or " ", "") for amount in amounts)
    return Quantity(digits, "".join(std), "".join(units), amounts[0]["gap"] or "")


def split_bound(cell: Cell) -> tuple[Side, Quantity] | None:
    """The parts of a cell such as `≤ 5 %`, or `None` if it is no bound."""
    if isinstance(cell, float) or not (sign := _BOUND_SIGN.match(cell)):
        return None
    quantity = split_quantity(cell[sign.end() :])
    return ("<" if sign[1] else ">", quantity) if quantity and not quantity.std else None


def looks_numeric(cell: Cell) -> bool:
    """Whether a cell is a number, bare or in a common unit. The compound `3a` is not."""
    if isinstance(cell, float):
        return True
    quantity = split_quantity(cell)
    return quantity is not None and (not quantity.unit or is_unit(quantity.unit))


def is_rounding(shown: float, exact: float, *, decimals: int = 0) -> bool:
    """Whether `shown` is `exact` rounded, to `decimals` places or more."""
    digits, _, exponent = repr(shown).partition("e")
    places = len(digits.partition(".")[2].rstrip("0")) - int(exponent or 0)
    return abs(shown - exact) <= max(0.500001 * 10.0 ** -max(places, decimals), 1e-14 * abs(exact))


def unit_of(text: str) -> str:
    """One spelling for each common unit: `[hours]` is `h`."""
    unit = "".join(unicodedata.normalize("NFKC", text).strip("()[] -–").split())
    return next((usual for usual, others in _SPELLINGS.items() if re.fullmatch(others, unit)), unit)


def is_unit(unit: str) -> bool:
    """Whether a spelling from `unit_of` is a common unit."""
    return bool(_UNIT.fullmatch(unit))


def split_title(title: str) -> tuple[str, str]:
    """The name and the unit in a title such as `Time (h)` or `time_min`. The unit may be empty."""
    if match := _BRACKETS.fullmatch(title):
        if (unit := unit_of(match["unit"])) and ("%" in unit or not _PERCENT.search(title)):
            return match["name"], unit
    elif (match := _LAST_WORD.fullmatch(title)) and is_unit(unit := unit_of(match["unit"])):
        return match["name"], unit
    return title, "%" if _PERCENT.search(title) else ""


class Notation(NamedTuple):
    """How a table writes numbers. A mark that it does not show is empty."""

    decimal_mark: str
    thousands_mark: str = ""
    shows_point: bool = False
    """Whether a cell proves the decimal point, as against its being usual."""

    @classmethod
    def of(cls, cells: Iterable[Cell], usual_mark: str) -> Notation:
        """The marks that the cells prove. `1,234` proves nothing, but `1,234.5` proves both."""
        decimal, thousands = set[str](), set[str]()
        for cell in cells:
            if isinstance(cell, float) or ("." in decimal and PLAIN.fullmatch(cell)):
                continue
            if quantity := split_quantity(cell):
                thousands.update({quantity.thousands_mark} & set(".,"))
                if not MAYBE_THOUSANDS.fullmatch(quantity.digits):
                    decimal.update(set(quantity.digits) & set(".,"))
        decimal |= {"," if mark == "." else "." for mark in thousands}
        if len(decimal) > 1:
            return cls("")
        return cls("".join(decimal) or usual_mark, "".join(thousands), "." in decimal)
