"""Whether the ids in a sheet can be believed, given that rows may hold other settings than their trials."""

from collections.abc import Sequence
from typing import Any

from bostrat.problem import Real, Space, Trial
from bostrat.problem.parameters import BaseParameter, is_number
from bostrat.sheets.entries import OWN_IDS, Entry
from bostrat.sheets.layout import check_code
from bostrat.sheets.settings import same_setting

_NEARBY = 0.1
"""The share of its range by which a setting that was really used is expected to miss the suggestion."""


def check_ids(space: Space, entries: Sequence[Entry]) -> bool:
    """Doubt a sheet of another study, or whose ids and settings were sorted apart. Say whether it passes."""
    tables = {entry.table for entry in entries}
    earlier = sum(len(table.doubts) for table in tables)
    named = [(entry, entry.trial) for entry in entries if entry.trial]
    for entry, trial in named:
        evident = entry.given and entry.params == trial.params
        if entry.check and not evident and not _has_check(trial, entry.check):
            entry.doubt(
                f"its check {entry.check!r} is not that of trial {trial.id}. "
                "Either only some columns were sorted (undo that), "
                "or the sheet is of another study (--ignore id adds its results)"
            )
    changed = [(row, trial) for row, trial in named if row.params not in (trial.params, trial.suggested)]
    for name, parameter in space.parameters.items():
        if not parameter.context:
            _check_order(name, parameter, changed)
    unlike = [(entry, trial) for entry, trial in changed if not entry.check and is_far(space, entry, trial)]
    if len(unlike) > max(1, len(named) / 2):
        entry, trial = unlike[0]
        entry.doubt(
            "this row and most others have other settings than their trials "
            f"(trial {trial.id} is {trial.params!r:.300}); {OWN_IDS}"
        )
    return sum(len(table.doubts) for table in tables) == earlier


def is_far(space: Space, entry: Entry, trial: Trial) -> bool:
    """Whether most of the row's settings are unlike the trial's."""
    names = [name for name in entry.given if name in space.free and name not in space.contexts]
    near = sum(_is_near(space.parameters[name], entry.given[name], trial.params.get(name)) for name in names)
    return 2 * near < len(names)


def _has_check(trial: Trial, check: str) -> bool:
    """A plate may date from before an amendment added parameters."""
    return any(
        check == check_code(trial, count) for count in range(len(trial.suggested or trial.params), 0, -1)
    )


def _check_order(name: str, parameter: BaseParameter, changed: Sequence[tuple[Entry, Trial]]) -> None:
    """Changed cells that only trade places were sorted, not set by hand."""
    moved = {
        trial.id: (entry, entry.given[name], trial.params[name])
        for entry, trial in changed
        if name in entry.given and name in trial.params and entry.given[name] != trial.params[name]
    }
    if not moved:
        return
    entries, shown, held = zip(*moved.values(), strict=True)
    pairs = zip(sorted(shown, key=_rank), sorted(held, key=_rank), strict=True)
    if all(same_setting(parameter, *pair) for pair in pairs):
        rows = ", ".join(str(entry.row) for entry in entries[:10])
        entries[0].doubt(
            f"the settings of {name!r} have traded places in rows {rows}, "
            "as if only some columns were sorted. Undo that; or, if they were really swapped, "
            "clear these ids and cancel the trials"
        )


def _is_near(parameter: BaseParameter, used: Any, suggested: Any) -> bool:
    if not isinstance(parameter, Real) or suggested is None:
        return bool(used == suggested)
    (first,), (second,) = parameter.encode([used, suggested])
    return bool(abs(first - second) <= _NEARBY)


def _rank(value: Any) -> tuple[float, str]:
    return (value, "") if is_number(value) else (0, repr(value))
