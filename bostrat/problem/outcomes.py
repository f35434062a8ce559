"""What is known of an outcome before it is measured, and how one of its results is read."""

import math
import re
import reprlib
from typing import Any, Literal, NamedTuple, Self

from pydantic import model_validator

from bostrat.errors import SpecError, remedy
from bostrat.problem.rows import is_blank
from bostrat.spec import Number, Spec, located

Side = Literal["<", ">"]
"""Where the truth lies, seen from the bound that a result gives."""

BOUND = re.compile(r"\s*(?:(<=?|≤)|>=?|≥)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")
VERDICTS = dict.fromkeys(["pass", "passed", "yes", "true"], 1.0) | dict.fromkeys(
    ["fail", "failed", "no", "false"], 0.0
)


class Reading(NamedTuple):
    """One result of one outcome.

    Attributes:
        value: The number, or the bound. It is NaN if nothing was measured.
        side: Where the truth lies, if `value` is only a bound.
        typed: The text that was given, if it was not a number.
    """

    value: float
    side: Side | None = None
    typed: str | None = None


class Outcome(Spec):
    """What is known of something that is measured, or worked out from measurements.

    Attributes:
        type: With `binary`, a result is a pass or a fail, and a prediction is the chance of a pass.
        bounds: The lowest and the highest possible value. Either may be null.
        log: Whether it is positive, and varies by factors.
        words: What each word that may stand for a result means: a number, or a bound such as "<0.05".
        formula: How to work it out from parameters and other outcomes. It is then not measured.
    """

    type: Literal["real", "binary"] = "real"
    bounds: tuple[Number | None, Number | None] = (None, None)
    log: bool = False
    words: dict[str, bool | float | str] = {}
    formula: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {} if data is None else {"type": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_dump(exclude_defaults=True)
        if self.formula is not None and (others := [name for name in given if name != "formula"]):
            raise SpecError("a formula is not measured; say this of the outcomes in it", (others[0],))
        if self.type == "binary" and (others := [name for name in ("bounds", "log") if name in given]):
            raise SpecError("a binary outcome is only a pass or a fail; remove this", (others[0],))
        if not self.limits[0] < self.limits[1]:
            positive = ", and a log scale needs positive values" * self.log
            raise SpecError(f"the lower bound must be below the upper one{positive}", ("bounds",))
        for word, meaning in self.words.items():
            with located("words", word):
                if (reading := self._plain(meaning)) is None:
                    raise SpecError(f'{meaning!r} is neither a number nor a bound such as "<0.05"')
                if objection := self.objection(reading) or self.doubt(reading.value):
                    raise SpecError(f"{meaning!r} {objection}")
        return self

    @property
    def limits(self) -> tuple[float, float]:
        """The range that no prediction leaves."""
        if self.type == "binary":
            return 0.0, 1.0
        low, high = self.bounds
        least = 0.0 if self.log else -math.inf
        return least if low is None else max(low, least), math.inf if high is None else high

    def read(self, cell: Any) -> Reading | None:
        """Return what a result says, or `None` if it is not one of this outcome's.

        Args:
            cell: A number, a bound such as "<0.1", or one of the `words`.
        """
        if isinstance(cell, str):
            meanings = {word.strip().casefold(): meaning for word, meaning in self.words.items()}
            reading = self._plain(meanings.get(cell.strip().casefold(), cell))
            return reading and reading._replace(typed=cell)
        return cell if isinstance(cell, Reading) else self._plain(cell)

    def expected(self, cell: Any) -> str:
        """Return words for what a result should have been.

        Args:
            cell: The result, which could not be read.
        """
        forms = "true or false" if self.type == "binary" else 'a number, or a bound such as "<0.1"'
        hint = f"; for a word, {remedy(cell, self.words)}" if self.words else ""
        return f"must be {forms}, got {reprlib.repr(cell)}{hint}"

    def objection(self, reading: Reading) -> str | None:
        """Return why no model of this outcome could take a result, if none could.

        Args:
            reading: The result.
        """
        if self.type == "binary" and (reading.side or reading.value not in (0, 1)):
            return "is neither a pass nor a fail; give true or false"
        if self.log and reading.value <= 0:
            return 'is not positive, as a log scale needs; give the limit of detection, as in "<0.1"'
        return None

    def doubt(self, value: float) -> str | None:
        """Return why a result is questioned, if it is.

        Args:
            value: The number, or the bound.
        """
        low, high = self.limits
        if value < low:
            return f"is below the lowest possible value, {low:g}"
        return f"is above the highest possible value, {high:g}" if value > high else None

    def _plain(self, cell: Any) -> Reading | None:
        if not isinstance(cell, str):
            return None if (number := as_number(cell)) is None else Reading(number)
        if self.type == "binary" and (word := cell.strip().casefold()) in VERDICTS:
            return Reading(VERDICTS[word])
        bound = BOUND.fullmatch(cell)
        return bound and Reading(float(bound[2]), "<" if bound[1] else ">")


def past(bound: float, side: Side) -> float:
    """A value just on this side of a bound."""
    return bound + (1e-9 if side == ">" else -1e-9) * (abs(bound) or 1.0)


def as_number(value: Any) -> float | None:
    """NaN for a missing value, `None` for what is not a number at all."""
    if is_blank(value):
        return math.nan
    try:
        value = value.item() if hasattr(value, "item") else value  # arrays and tensors of one number
        return None if isinstance(value, str | bytes) else float(value)
    except TypeError, ValueError, RuntimeError, OverflowError:
        return None
