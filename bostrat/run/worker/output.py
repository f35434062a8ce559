"""Finding results and intermediate values in what a program prints."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bostrat.limits import MAX_LINE_LENGTH
from bostrat.run.worker.task import Curve

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_COUNTERS = ("step", "epoch", "iter", "iteration")
_NUMBER = r"(?P<number>[-+]?(?:\d*\.(?P<decimals>\d+)|\d+)(?P<exponent>e[-+]?\d+)?|[-+]?inf|nan)\b"
_WRAPPERS = r"\s*(?:[\w.]*[(\[]){0,3}"
_UNLABELLED = re.compile(rf"(?:\[1\]|ans =)?{_WRAPPERS}{_NUMBER}[\d\s.,)\]]*(?:\w+=.*\))?", re.IGNORECASE)
"""As in `tensor(0.25, device='cuda:0')`, R's `[1] 0.25`, or `0.25 0.9`."""


@dataclass(frozen=True)
class Format:
    outcomes: Sequence[str]
    """The first is the objective whose intermediate values are followed."""
    patterns: Mapping[str, re.Pattern[str]]
    progress: re.Pattern[str] | None
    only_timed: bool
    """Whether wall time is the one outcome, so that no result need be given."""


class Reader:
    """Takes one stream line by line, and keeps only the latest findings.

    A progress line stands for the result only until something follows that looks like a result itself.
    """

    def __init__(self, form: Format, curve: Curve | None, *, reads_json: bool) -> None:
        self.form, self._curve, self._reads_json = form, curve, reads_json
        self._reports = 0
        self._block: list[str] = []
        """The lines so far of an object that is printed over several."""
        self._block_length = 0
        names = "|".join(map(re.escape, form.outcomes))
        label = rf"(?<![a-z])(?:{names}|final|result)(?![a-z])(?:[^:=]{{0,40}}(?:[:=]|->)| is|\s)"
        self._key = re.compile(rf"""[{{,]\s*["']?(?:{names})["']?\s*:""")
        self._statement = re.compile(rf"{label}{_WRAPPERS}{_NUMBER}(?![-:]\d)", re.IGNORECASE)
        """As in `final loss: 0.25` or `loss = tensor(0.25)`. A date or a time is no number."""
        self._absence = re.compile(rf"(?<![a-z])(?:{names})\W*[:=]\s*(?:none|null|n/?a)\b", re.IGNORECASE)
        self.matched: dict[str, float | str] = {}
        self.object: dict[str, Any] = {}
        """The last JSON object that names an outcome."""
        self.provisional = False
        """Whether that object may be something other than the result, such as a progress line."""
        self.superseded_by = ""
        """A later line that looks like a result, and is not a JSON object."""
        self.last_line = ""

    def read(self, line: str) -> None:
        if not (line := _COLOUR.sub("", line).rstrip()):
            return
        self.last_line = line
        found = {
            name: as_number(match[1])
            for name, pattern in self.form.patterns.items()
            for match in pattern.finditer(line)
        }
        self.matched |= found
        if progress := self.form.progress and self.form.progress.search(line):
            self._reports += 1
            self._report(progress.groupdict().get("step", self._reports), progress["value"])
        if not self._reads_json:
            return
        if line.endswith("}") and self.read_json(line):
            self.provisional |= bool(progress)
        elif not (self._read_block(line) or found or progress) and self._supersedes(line):
            self.superseded_by = line

    def read_json(self, text: str) -> bool:
        """Whether `text` is a JSON object that names an outcome."""
        try:
            data = json.loads(text)
        except ValueError, RecursionError:
            return False
        if not isinstance(data, dict) or data.keys().isdisjoint(self.form.outcomes):
            return False
        self.provisional = data.keys() == self.object.keys() or not data.keys().isdisjoint(_COUNTERS)
        self.object, self.superseded_by = data, ""
        if not self.form.progress:
            self._report(data.get("step"), data.get(self.form.outcomes[0]))
        return True

    def _read_block(self, line: str) -> bool:
        """Whether this line ends an indented object that names an outcome."""
        if line == "{":
            self._block, self._block_length = [], 0
        elif not self._block or self._block_length > MAX_LINE_LENGTH:
            return False
        self._block.append(line)
        self._block_length += len(line)
        if line != "}":
            return False
        text, self._block = "\n".join(self._block), []
        if (self.object and not self.provisional) or not self.read_json(text):
            return False
        self.provisional = True  # programs also print their options in this way
        return True

    def _supersedes(self, line: str) -> bool:
        if not self.object:
            return False
        if not self.provisional:
            return line.startswith("{") and _is_broken(line, self._key)
        if isinstance(as_number(line), float):
            return True
        if statement := self._statement.search(line) or _UNLABELLED.fullmatch(line):
            return not any(_rounds_to(value, statement) for value in self._values())
        return bool(self._key.search(line) or self._absence.search(line))

    def _values(self) -> list[float]:
        values = (as_number(self.object.get(name)) for name in self.form.outcomes)
        return [value for value in values if isinstance(value, float)]

    def _report(self, step: Any, value: Any) -> None:
        step, value = as_number(step), as_number(value)
        if self._curve and isinstance(step, float) and isinstance(value, float) and math.isfinite(step):
            self._curve.add(step, value)


def as_number(given: Any) -> float | str:
    """What is not a number comes back as text, for the error to show."""
    try:
        return float(given)
    except TypeError, ValueError, OverflowError:
        return f"{given!s:.200}"


def _is_broken(line: str, key: re.Pattern[str]) -> bool:
    """Whether a line names an outcome as an object would, and is not JSON."""
    try:
        json.loads(line)
    except ValueError, RecursionError:
        return bool(key.search(line))
    return False


def _rounds_to(value: float, statement: re.Match[str]) -> bool:
    """Whether a line only says `value` again, perhaps with fewer digits."""
    digits = len(statement["decimals"] or "")
    return float(f"{value:.{digits}{'e' if statement['exponent'] else 'f'}}") == float(statement["number"])
