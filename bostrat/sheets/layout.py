"""The columns of the sheets that we write, and the words that stand for a result."""

import json
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

from bostrat.problem import Problem, Trial
from bostrat.problem.problem import NOISE_SUFFIX
from bostrat.sheets.cells import folded
from bostrat.sheets.header import Names

RowStatus = Literal["completed", "failed", "mishap", "cancelled", "stopped"]

ID, STATUS = "id", "status"
PREDICTED, SUGGESTED = "predicted ", "suggested "
PREFERRED, TIED = "preferred to", "tied with"

_STATUSES: dict[str, RowStatus] = {
    **dict.fromkeys(("failed", "fail", "failure"), "failed"),
    **dict.fromkeys(("cancelled", "canceled", "cancel"), "cancelled"),
    "mishap": "mishap",
}
_WITH_REASON = re.compile(r"(?P<word>\w+)\s*(?:[:,;(–-]\s*(?P<reason>.*?)\)?)?", re.DOTALL)
UNMEASURED = frozenset({"", "-", "–", "—", "na", "n/a", "nan", "pending", "tbd"})
"""What people write where there is no result yet."""


def read_status(text: str) -> tuple[RowStatus, str] | None:
    """`failed`, `mishap: dropped the vial` and the like, as a status and its reason."""
    match = _WITH_REASON.fullmatch(text)
    if match and (stated := _STATUSES.get(folded(match["word"]))):
        return stated, match["reason"] or ""
    return None


def check_code(trial: Trial, count: int | None = None) -> str:
    """Ties a row to its trial, whatever settings are typed into it. The letter keeps it text.

    With a `count`, it is the code from when the problem had only so many of the trial's parameters.
    """
    settings = json.dumps([trial.id, *list((trial.suggested or trial.params).values())[:count]])
    return f"k{zlib.crc32(settings.encode()) >> 12:05x}"


def why_listed(trial: Trial) -> str:
    """What a sheet says of a trial that is a repeat or was asked for, and nothing of any other."""
    return trial.why or "" if trial.repeat_of is None else f"repeats trial {trial.repeat_of} ({trial.why})"


class Layout:
    """The titles in the sheets of a problem and its trials. Ours give way to the user's names."""

    def __init__(self, problem: Problem, trials: Sequence[Trial] = ()) -> None:
        self._formulas = problem.formulas
        self.outcomes = [name for name in problem.all_outcomes if name not in problem.formulas]
        """Those that a user fills in."""
        self.results = [*self.outcomes, *(name + NOISE_SUFFIX for name in self.outcomes)]
        self._taken = set(map(folded, [*problem.parameters, *self.results, *problem.formulas]))
        self.reason, self.check = self._unused("reason"), self._unused("check")
        self.why = self._unused("why")
        ends = ("", " low", " high")
        self.predictions = [
            self._unused(PREDICTED + name + end) for name in problem.all_outcomes for end in ends
        ]
        remarks = [self.reason, self.why, *self.predictions, self.check]
        self.titles = [ID, STATUS, *problem.parameters, *self.results, *problem.formulas, *remarks]
        numbers = dict.fromkeys(name for trial in trials for name in trial.values)
        self.numbers = [name for name in numbers if name not in (self.check, self.why)]
        """The names of all that the trials have measured."""
        suggested = (SUGGESTED + name for name in problem.parameters)
        self.unread = {*map(str.strip, [*self.numbers, *suggested]), PREFERRED, TIED}
        """The other titles in an export, which are no notes."""
        self._names, self.note_title = Names(self.titles), cache(self._note_title)

    def notes(self, trial: Trial) -> dict[str, str]:
        """A trial's notes, by their titles."""
        return {self.note_title(name): text for name, text in trial.notes.items()}

    def as_told(self, trials: Iterable[Trial]) -> list[Trial]:
        """The trials as rows would tell them: without their formulas, and with their notes by title."""
        return [self._as_told(each) if self._formulas or each.notes else each for each in trials]

    def _as_told(self, trial: Trial) -> Trial:
        values = {name: value for name, value in trial.values.items() if name not in self._formulas}
        return replace(
            trial, values=values, notes=self.notes(trial), former=tuple(self.as_told(trial.former))
        )

    def _note_title(self, name: str) -> str:
        name = name.strip()
        is_taken = not name or name in self.unread or self._names.meant_by(name, any_unit=False)
        return f"note: {name}".strip() if is_taken else name

    def _unused(self, title: str) -> str:
        while folded(title) in self._taken:
            title += "_"
        self._taken.add(folded(title))
        return title
