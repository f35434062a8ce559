"""What a row changes about a trial."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

from bostrat.problem import Params, Problem, Trial
from bostrat.problem.outcomes import Reading
from bostrat.sheets.cells import as_text, single_spaced
from bostrat.sheets.entries import Entry, readings_of
from bostrat.sheets.notation import is_rounding
from bostrat.sheets.settings import same_setting

_RESULT_ROUNDING = 1e-5
"""A CSV file saved from a spreadsheet keeps six digits at the least."""


@dataclass(frozen=True, slots=True)
class Change:
    """The difference between a row and the trial that it is about."""

    entry: Entry
    trial: Trial
    settings: Params
    """Those that differ from the trial's, as do the readings. A context that replaces a forecast is none."""
    readings: dict[str, Reading]
    certain: bool = True
    """Whether the row is surely about this trial, and not a replicate of it."""

    @classmethod
    def between(cls, problem: Problem, entry: Entry, trial: Trial) -> Change:
        """A blank changes nothing, nor does a number that was only rounded."""
        held = readings_of(trial) if trial.status == "completed" else {}
        measured = entry.readings if entry.label == "completed" else {}
        readings = {name: each for name, each in measured.items() if not _same_result(each, held.get(name))}
        # A copy of the plate that lacks a result may well lack the settings that were really used too.
        behind = measured and any(name in held and name not in measured for name in problem.measured)
        known = [trial.params, *([trial.suggested] if behind and trial.suggested else [])]
        forecasts = () if trial.settled else trial.assumed
        settings = {
            name: value
            for name, value in entry.given.items()
            if not (name in forecasts or _repeats(problem, name, value, known))
        }
        return cls(entry, trial, settings, readings)

    @property
    def params(self) -> Params:
        """The settings that differ, and the contexts that were observed."""
        return {
            name: self.entry.given[name] for name in self.trial.assumed if name in self.entry.given
        } | self.settings

    @property
    def is_news(self) -> bool:
        label = self.entry.label
        has_news = label not in ("cancelled", "stopped") and bool(self.settings or self.readings)
        return has_news or label != self.trial.label

    @property
    def is_correction(self) -> bool:
        """Whether it contradicts the record, rather than filling a blank."""
        trial = self.trial
        overwrites = not self.readings.keys().isdisjoint(trial.values)
        return trial.settled and (self.entry.label != trial.label or bool(self.settings) or overwrites)

    def is_outdated(self, problem: Problem) -> bool:
        """Whether a correction brings back a result, a status or a setting that was replaced since."""
        trial, label = self.trial, self.entry.label
        places = [*(former.params for former in trial.former), trial.suggested or {}]
        if any(_repeats(problem, name, value, places) for name, value in self.settings.items()):
            return True
        if label != "completed":
            return any(former.label == label != trial.label for former in trial.former)
        pairs = product(map(readings_of, trial.former), self.readings.items())
        return any(_same_result(reading, former.get(name)) for former, (name, reading) in pairs)

    def __str__(self) -> str:
        trial, before = self.trial, self.trial.params | self.trial.as_typed
        changed, parts = dict(self.settings), []
        if trial.settled:
            changed |= {name: each.typed or each.value for name, each in self.readings.items()}
            if trial.label != self.entry.label:
                parts.append(f"{trial.label} → {self.entry.label}")
        for name, value in changed.items():
            parts.append(f"{name} {as_text(before.get(name, 'blank'))} → {as_text(value)}")
        return f"trial {trial.id} (row {self.entry.row}): {', '.join(parts)}"


def new_notes(notes: dict[str, str], trial: Trial) -> dict[str, str]:
    """Those that a trial lacks. A sheet does not keep the spacing of a note."""
    held = trial.notes
    return {
        name: text for name, text in notes.items() if single_spaced(text) != single_spaced(held.get(name, ""))
    }


def _repeats(problem: Problem, name: str, shown: Any, places: Iterable[Params]) -> bool:
    parameter = problem.parameters[name]
    return any(name in place and same_setting(parameter, shown, place[name]) for place in places)


def _same_result(shown: Reading, exact: Reading | None) -> bool:
    if exact is None or shown.side != exact.side:
        return False
    if shown.value == exact.value or (shown.typed and shown.typed == exact.typed):
        return True
    close = abs(shown.value - exact.value) <= _RESULT_ROUNDING * abs(exact.value)
    return close and is_rounding(shown.value, exact.value)
