"""The columns of the sheets that we write, and the words that stand for a result."""

import json
import re
import zlib
from typing import Literal

from bostrat.problem import Problem, Trial
from bostrat.problem.problem import NOISE_SUFFIX
from bostrat.sheets.cells import folded

RowStatus = Literal["completed", "failed", "mishap", "cancelled", "stopped"]

ID, STATUS = "id", "status"
PREDICTED, SUGGESTED = "predicted ", "suggested "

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


def check_code(trial: Trial) -> str:
    """Ties a row to its trial, whatever settings are typed into it. The letter keeps it text."""
    settings = json.dumps([trial.id, *(trial.suggested or trial.params).values()])
    return f"k{zlib.crc32(settings.encode()) >> 12:05x}"


def why_repeated(trial: Trial) -> str:
    """What a sheet says of a trial that measures another again, and nothing of any other."""
    return "" if trial.repeat_of is None else f"repeats trial {trial.repeat_of} ({trial.why})"


class Layout:
    """The titles in a problem's sheets. Ours give way to the user's names."""

    def __init__(self, problem: Problem) -> None:
        self.results = [*problem.measured, *(name + NOISE_SUFFIX for name in problem.measured)]
        self._taken = set(map(folded, [*problem.parameters, *self.results]))
        self.reason, self.check = self._unused("reason"), self._unused("check")
        self.why = self._unused("why")
        self.predictions = [
            self._unused(PREDICTED + name + end) for name in problem.measured for end in ("", " low", " high")
        ]
        remarks = [self.reason, self.why, *self.predictions, self.check]
        self.titles = [ID, STATUS, *problem.parameters, *self.results, *remarks]

    def _unused(self, title: str) -> str:
        while folded(title) in self._taken:
            title += "_"
        self._taken.add(folded(title))
        return title
