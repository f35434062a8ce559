"""Recording a sheet's results, all or none."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from bostrat.problem import Problem, Trial
from bostrat.sheets.changes import Change
from bostrat.sheets.doubts import Doubt, raise_doubts
from bostrat.sheets.entries import Entry, EntryReader, missing_columns
from bostrat.sheets.identity import check_ids, is_far
from bostrat.sheets.layout import STATUS, Layout
from bostrat.sheets.pairs import match, origin, sheet_name
from bostrat.sheets.reader import FilePath, read_tables
from bostrat.sheets.sources import read_source, source
from bostrat.study import Study
from bostrat.study.arguments import takes_study


@dataclass(frozen=True)
class Told:
    """What a sheet changed. Each row is counted once, from `completed` to `blank`."""

    completed: int
    failed: int
    mishaps: int
    cancelled: int
    replicates: int
    added: int
    """Rows without ids."""
    corrected: int
    unchanged: int
    blank: int
    corrections: list[str]
    changed_settings: list[str]
    """Where the settings used were not those suggested."""
    ignored_columns: list[str]
    notes: list[str]


class Reading:
    """A sheet, held against a study's trials. Nothing is recorded."""

    def __init__(
        self,
        problem: Problem,
        trials: Sequence[Trial],
        path: FilePath,
        worksheets: Sequence[str] = (),
        encoding: str | None = None,
        ignore: Collection[str] = (),
        replicates: bool = False,
    ) -> None:
        names = [*Layout(problem).titles, *{name for trial in trials for name in trial.values}]
        missing = partial(missing_columns, problem=problem, ignore=ignore)
        self._tables = read_tables(path, names, missing, worksheets, encoding)
        self.readers = [EntryReader(table, problem, trials, ignore) for table in self._tables]
        self.entries = [entry for reader in self.readers for entry in reader.entries()]
        self.matched, self.new, self.changes = list[Change](), list[Entry](), list[Change]()
        if check_ids(problem.space, self.entries):
            self.matched, self.new = match(problem, self.entries, trials, replicates=replicates)
            self.changes = [change for change in self.matched if change.is_news]
        for change in self.changes:
            _check_correction(problem, change)
        self.news = [*(change.entry for change in self.changes), *self.new]
        """The rows that the record lacks."""

    @property
    def doubts(self) -> list[Doubt]:
        """Every error, and the questions about rows that would be recorded. None is asked twice."""
        doubts = [doubt for table in self._tables for doubt in table.doubts]
        rows = {(entry.table.place, entry.row) for entry in self.news}
        rows |= {(doubt.place, doubt.row) for doubt in doubts if not doubt.if_meant}
        places = {place for place, _ in rows}
        rows |= {(table.place, table.header_row) for table in self._tables if table.place in places}
        return [doubt for doubt in doubts if (doubt.place, doubt.row) in rows]


@takes_study
def tell(
    study: Study,
    path: FilePath,
    *,
    worksheets: Sequence[str] = (),
    encoding: str | None = None,
    ignore: Collection[str] = (),
    overrule: bool = False,
    replicates: bool = False,
) -> Told:
    """Record what is new in a sheet, or else raise with every doubtful cell. See docs/sheets.md.

    Args:
        study: Where the results go, all or none.
        path: A workbook or a CSV file.
        worksheets: Those to read, where several have the columns.
        encoding: Of a CSV file.
        ignore: Columns of yours that have one of bostrat's names, such as `id`.
        overrule: Take what is questioned as it stands.
        replicates: Take each row without an id for a new experiment, even if it looks like an earlier one.
    """
    with study.transaction():
        problem, trials = study.problem, study.trials
        reading = Reading(problem, trials, path, worksheets, encoding, ignore, replicates)
        raise_doubts(reading.doubts, overrule=overrule)
        for change in reading.changes:
            _apply(study, change, len(trials))
        _add(study, reading.new, len(trials))
    return _summary(problem, reading)


def _check_correction(problem: Problem, change: Change) -> None:
    """Question a correction that may be an accident, as it would lose a result."""
    entry, trial = change.entry, change.trial
    if not change.is_correction:
        return
    lacking = [name for name in problem.criteria if name not in entry.values]
    if entry.label == "cancelled":
        entry.doubt(
            f"trial {trial.id} has a result, so it cannot be cancelled; write mishap to set that aside"
        )
        return
    if change.values.keys() & trial.values.keys() and is_far(problem.space, entry, trial):
        message = (
            f"its result and its settings are unlike trial {trial.id}'s; clear the id of a new experiment"
        )
    elif change.is_outdated(problem):
        message = "it is outdated, as the record holds a later correction; update the row or delete it"
    elif not change.certain:
        rename = " or rename the file" if (trial.source or "").startswith(f"{sheet_name(entry)} #") else ""
        message = f"it would replace an earlier result; for new experiments, pass --replicates{rename}"
    elif trial.status == "failed" and entry.label == "completed" and lacking:
        message = f"trial {trial.id} has failed, and the row has no {lacking[0]!r}; write {trial.label} in it"
    else:
        return
    entry.doubt(message, f"corrects {change}")


def _apply(study: Study, change: Change, first_id: int) -> None:
    entry, trial = change.entry, change.trial
    came_from, units = read_source(trial.source)
    if not (entry.trial or trial.settled):
        came_from = origin(entry, first_id)
    elif entry.units:
        came_from = came_from or sheet_name(entry)
    report: dict[str, Any] = {
        "params": change.settings or None,
        "correction": change.is_correction,
        "source": source(came_from, units | entry.units) or None,
    }
    if entry.label == "cancelled":
        study.cancel(trial.id)
    elif entry.label == "completed":
        values = (trial.values if trial.status == "completed" else {}) | change.values
        study.tell(trial.id, values, partial=True, **report)
    else:
        study.fail(trial.id, entry.reason or entry.label, learn=entry.label == "failed", **report)


def _add(study: Study, entries: Sequence[Entry], first_id: int) -> None:
    by_source = defaultdict[str, list[Entry]](list)
    for entry in entries:
        by_source[source(origin(entry, first_id), entry.units)].append(entry)
    for text, group in by_source.items():
        rows = [{**entry.params, **entry.values, STATUS: entry.label} for entry in group]
        for entry, trial in zip(group, study.add(rows, partial=True, source=text), strict=True):
            if entry.reason and trial.status == "failed":
                study.fail(trial.id, entry.reason, learn=trial.learn, correction=True)


def _summary(problem: Problem, reading: Reading) -> Told:
    corrections = [change for change in reading.changes if change.is_correction]
    results = [change for change in reading.changes if not change.is_correction]
    labels = Counter(change.entry.label for change in results)
    replicates = sum(entry.trial is not None for entry in reading.new)
    rows = sum(len(reader.table.rows) for reader in reading.readers)
    ignored = (reader.table.titles[at] for reader in reading.readers for at in reader.others)
    return Told(
        completed=labels["completed"],
        failed=labels["failed"],
        mishaps=labels["mishap"],
        cancelled=labels["cancelled"],
        replicates=replicates,
        added=len(reading.new) - replicates,
        corrected=len(corrections),
        unchanged=len(reading.matched) - len(reading.changes),
        blank=rows - len(reading.matched) - len(reading.new),
        corrections=list(map(str, corrections)),
        changed_settings=[str(change) for change in results if change.settings],
        ignored_columns=list(dict.fromkeys(filter(None, ignored))),
        notes=_notes(problem, reading),
    )


def _notes(problem: Problem, reading: Reading) -> list[str]:
    """What was recorded, or not, in a way that the user may not expect."""
    notes = [note for reader in reading.readers for note in reader.table.notes]
    measured = [entry for entry in reading.news if entry.label == "completed"]
    admitted = problem.space.admits([entry.params for entry in measured])
    surprises = {
        "outside the bounds or constraints, so modelled but never recommended": [
            entry for entry, admissible in zip(measured, admitted, strict=True) if not admissible
        ],
        "marked failed or mishap, so the numbers are not used": [
            change.entry
            for change in reading.matched
            if change.entry.label != "completed"
            and not change.entry.values.keys() <= change.trial.values.keys()
        ],
    }
    for surprise, entries in surprises.items():
        if entries:
            others = f" and {len(entries) - 1:,} more" if entries[1:] else ""
            notes.append(f"{entries[0].table.place}, row {entries[0].row}{others}: {surprise}")
    return notes
