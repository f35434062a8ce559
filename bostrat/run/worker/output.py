"""Finding results and intermediate values in what a program prints."""

import json
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bostrat.limits import MAX_LINE_LENGTH
from bostrat.run.worker.task import Curve

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_COUNTERS = ("step", "epoch", "iter", "iteration")
_NUMBER = (
    r"(?P<number>[-+]?(?>\d*\.(?P<decimals>\d+)|\d+)(?P<exponent>e[-+]?\d+)?|[-+]?inf\b|nan\b)"
    r"(?P<percent> ?%)?(?![-:]\d)"
)
"""A date or a time is no number."""
_WRAPPERS = r"\s*(?:[\w.]*[(\[]){0,3}"
_UNLABELLED = re.compile(
    rf"(?:\[1\]|ans =|\W{{0,4}}?){_WRAPPERS}{_NUMBER}(?: ?[a-z]{{1,3}})?(?:[\W\d]|e[-+]?\d)*+(?:\w+=.*\))?",
    re.IGNORECASE,
)
"""Numbers without words, as in `25%`, `0.25 dB`, `0.25 ± 0.01`, R's `[1] 0.25` or `tensor(0.25, dtype=f)`."""
_SEPARATOR = re.compile(r"[,;\t|│┃]")


@dataclass(frozen=True)
class OutputFormat:
    outcomes: Sequence[str]
    """The first is the objective whose intermediate values are followed."""
    patterns: Mapping[str, re.Pattern[str]]
    progress: re.Pattern[str] | None
    measured: Sequence[str]
    """The outcomes but for wall time. A bare number is the first, and without any no result need be given."""
    in_words: re.Pattern[str]
    """What may stand for a bare number: a bound, or a word that has a meaning."""


@dataclass(frozen=True)
class PatternMatch:
    """The last match of a pattern in one stream."""

    text: str
    arrived: float
    repeated: bool


class OutputParser:
    """Takes one stream line by line, and keeps only the latest findings.

    A progress line stands for the result only until something follows that looks like a result itself.
    """

    def __init__(self, form: OutputFormat, curve: Curve | None, *, reads_json: bool) -> None:
        self.form, self._curve, self._reads_json = form, curve, reads_json
        self._reports = 0
        self._block: list[str] = []
        """The lines so far of an object that is printed over several."""
        self._block_length = 0
        names = "|".join(map(re.escape, form.outcomes))
        label = rf"(?<![a-z])(?:{names}|final|result)(?![a-z])(?:[^:=]{{0,40}}(?:[:=]|->)| is|\s)"
        self._key = re.compile(rf"""[{{,]\s*["']?(?:{names})["']?\s*:""")
        self._statement = re.compile(rf"{label}{_WRAPPERS}{_NUMBER}(?!\w)", re.IGNORECASE)
        """As in `final loss: 0.25` or `loss = tensor(0.25)`."""
        first = re.escape(form.measured[0]) if form.measured else "(?!)"
        self._conclusion = re.compile(
            rf"(?:^\W*|(?<![a-z])final[ _](?:(?!train)[a-z]+[ _]){{0,2}})(?P<name>{first})"
            rf"(?: (?:\(|after |at |on )[^:=]{{0,30}})?(?:['\"\s]*(?:[:=]|->)| is|\s){_WRAPPERS}{_NUMBER}",
            re.IGNORECASE,
        )
        """A statement of that very outcome: not `epoch 3 loss: 0.4`, `initial loss: 2` or `loss scale: 8`."""
        self._conclusions: dict[str, re.Match[str] | None] = {}
        """By their wording. One that recurs with another value is progress, and `None`."""
        self._header: list[str] = []
        """The columns of the table that is being printed, if an outcome is among them."""
        self._absence = re.compile(rf"(?<![a-z])(?:{names})\W*[:=]\s*(?:none|null|n/?a)\b", re.IGNORECASE)
        self.matched: dict[str, PatternMatch] = {}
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
        found = [
            (name, match[1] or "")
            for name, pattern in self.form.patterns.items()
            for match in pattern.finditer(line)
        ]
        for name, text in found:
            self.matched[name] = PatternMatch(text, time.monotonic(), repeated=name in self.matched)
        if progress := self.form.progress and self.form.progress.search(line):
            self._reports += 1
            self._report(progress.groupdict().get("step", self._reports), progress["value"])
        elif not (found or line.startswith('{"')) and (conclusion := self._conclusion.search(line)):
            wording = re.sub(r"\W", "", line[conclusion.start() : conclusion.start("name")].lower())
            earlier = self._conclusions.get(wording, conclusion)
            same = earlier and earlier["number"] == conclusion["number"]
            self._conclusions[wording] = conclusion if same else None
        if not self._reads_json:
            return
        if line.endswith("}") and self.read_json(line):
            self.provisional |= bool(progress)
        elif not (self._read_block(line) or found or progress) and self._supersedes(line):
            self.superseded_by = line

    def contradiction(self, number: str) -> str:
        """The line that gives the outcome another value, unless another such line gives it this one."""
        stated = [each for each in self._conclusions.values() if each]
        if not stated or any(agree(number, each["number"] + (each["percent"] or "")) for each in stated):
            return ""
        return stated[-1].string

    def read_json(self, text: str) -> bool:
        """Whether `text` is a JSON object that names an outcome."""
        if (data := _json_object(text)) is None or data.keys().isdisjoint(self.form.outcomes):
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
        if not self.provisional:  # then only an object that names an outcome, and is not JSON
            return line.startswith("{") and _json_object(line) is None and bool(self._key.search(line))
        if isinstance(as_number(line), float) or self.form.in_words.fullmatch(line.strip()):
            return True
        statement = self._statement.search(line) or _UNLABELLED.fullmatch(line)
        if stated := self._read_row(line) or ([statement] if statement else []):
            return not all(any(_rounds_to(value, each) for value in self._values()) for each in stated)
        return bool(self._key.search(line) or self._absence.search(line))

    def _read_row(self, line: str) -> list[re.Match[str]]:
        """The numbers that a line has in the columns that a table's header names after outcomes."""
        names = {name.lower() for name in self.form.outcomes}
        split = _SEPARATOR.split(line) if _SEPARATOR.search(line) else line.split()
        cells = [cell.strip(' "').lower() for cell in split]
        if len(cells) == len(self._header) + 1 and cells[0].isdigit():  # a data frame's index
            del cells[0]
        if len(cells) == len(self._header):
            under = (cell for name, cell in zip(self._header, cells, strict=True) if name in names)
            if numbers := list(filter(None, map(_UNLABELLED.fullmatch, under))):
                return numbers
        if any(map(str.isalnum, line)):  # a rule under the header does not end the table
            self._header = [] if names.isdisjoint(cells) or any(map(_UNLABELLED.fullmatch, cells)) else cells
        return []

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


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        data = json.loads(text)
    except ValueError, RecursionError:
        return None
    return data if isinstance(data, dict) else None


def agree(one: str, other: str) -> bool:
    """Whether two printed numbers are the same but for rounding. If `one` is whole, it is exact."""
    first, second = (_UNLABELLED.fullmatch(text.strip()) for text in (one, other))
    if not (first and second):
        return one == other
    return _rounds_to(float(first["number"]), second) or (
        bool(first["decimals"]) and _rounds_to(float(second["number"]), first)
    )


def _rounds_to(value: float, statement: re.Match[str]) -> bool:
    """Whether a line only says `value` again, perhaps with fewer digits or as a percentage."""
    form = f".{len(statement['decimals'] or '')}{'e' if statement['exponent'] else 'f'}"
    scales = (1, 100) if statement["percent"] else (1,)
    return any(float(format(value * scale, form)) == float(statement["number"]) for scale in scales)
