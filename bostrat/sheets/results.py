"""Recording a sheet's results, all or none."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from bostrat.errors import SpecError
from bostrat.problem import Problem, Trial
from bostrat.sheets.changes import Change
from bostrat.sheets.entries import Columns, Entry, EntryReader
from bostrat.sheets.identity import check_ids, is_far
from bostrat.sheets.layout import STATUS, Layout
from bostrat.sheets.pairs import match, source
from bostrat.sheets.table import FilePath, Table, read_tables
from bostrat.study import Study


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
    ) -> None:
        def check(table: Table) -> Columns:
            return Columns(table, problem, ignore)

        names = [*Layout(problem).titles, *{name for trial in trials for name in trial.values}]
        tables = read_tables(path, names, check, worksheets, encoding)
        self.readers = [EntryReader(table, problem, trials, ignore) for table in tables]
        self.entries = [entry for reader in self.readers for entry in reader]
        check_ids(problem.space, self.entries)
        self.matched, self.new = match(problem, self.entries, trials)
        self.changes = [change for change in self.matched if change.is_news]


def tell(
    study: Study,
    path: FilePath,
    *,
    worksheets: Sequence[str] = (),
    encoding: str | None = None,
    ignore: Collection[str] = (),
    overrule: bool = False,
) -> Told:
    """Record what is new in a sheet, or nothing if any row is in doubt. See docs/sheets.md.

    `overrule` accepts corrections that look like accidents, such as those of an outdated sheet.
    """
    with study.transaction():
        problem, trials = study.problem, study.trials
        reading = Reading(problem, trials, path, worksheets, encoding, ignore)
        all_differ = all(change.is_correction for change in reading.matched)
        for change in reading.changes:
            if not overrule and (doubt := _doubt(problem, change, all_differ)):
                raise SpecError(
                    f"{change.entry.place}: {doubt}. If the row is right, pass --overrule to record {change}"
                )
            _apply(study, change, len(trials))
        _add(study, reading.new, len(trials))
    return _summary(problem, reading)


def _doubt(problem: Problem, change: Change, all_differ: bool) -> str | None:
    """Why a correction may be an accident that would lose a result, and what to do then."""
    entry, trial = change.entry, change.trial
    if entry.label == "cancelled" or not change.is_correction:
        return None
    if change.values.keys() & trial.values.keys() and is_far(problem.space, entry, trial):
        return f"its result and its settings are unlike trial {trial.id}'s; clear the id of a new experiment"
    if change.is_outdated(problem):
        return "it is outdated, as the record holds a later correction; update the row or delete it"
    if all_differ and not (entry.trial or change.settings):
        return (
            "no result is as it was in the last sheet of this name; rename the file if these are replicates"
        )
    lacking = [name for name in problem.criteria if name not in entry.values]
    if trial.status == "failed" and entry.label == "completed" and lacking:
        return f"trial {trial.id} has failed, and the row has no {lacking[0]!r}; write {trial.label} in it"
    return None


def _apply(study: Study, change: Change, first_id: int) -> None:
    entry, trial = change.entry, change.trial
    report: dict[str, Any] = {
        "params": change.settings or None,
        "correction": change.is_correction,
        "source": None if entry.trial or trial.settled else source(entry, first_id),
    }
    if entry.label == "cancelled":
        if trial.settled:
            raise SpecError(
                f"{entry.place}: trial {trial.id} has a result, so it cannot be cancelled; "
                "write mishap to set the result aside"
            )
        study.cancel(trial.id)
    elif entry.label == "completed":
        values = (trial.values if trial.status == "completed" else {}) | change.values
        study.tell(trial.id, values, partial=True, **report)
    else:
        study.fail(trial.id, entry.reason or entry.label, learn=entry.label == "failed", **report)


def _add(study: Study, entries: Sequence[Entry], first_id: int) -> None:
    by_source = defaultdict[str, list[Entry]](list)
    for entry in entries:
        by_source[source(entry, first_id)].append(entry)
    for origin, group in by_source.items():
        rows = [{**entry.params, **entry.values, STATUS: entry.label} for entry in group]
        for entry, trial in zip(group, study.add(rows, partial=True, source=origin), strict=True):
            if entry.reason and trial.status == "failed":
                study.fail(trial.id, entry.reason, learn=trial.learn, correction=True)


def _summary(problem: Problem, reading: Reading) -> Told:
    corrections = [change for change in reading.changes if change.is_correction]
    results = [change for change in reading.changes if not change.is_correction]
    labels = Counter(change.entry.label for change in results)
    replicates = sum(entry.trial is not None for entry in reading.new)
    rows = sum(len(reader.table.rows) for reader in reading.readers)
    ignored = (reader.table.titles[at] for reader in reading.readers for at in reader.columns.others)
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
    notes = []
    for reader in reading.readers:
        notes += reader.table.notes
        if reader.columns.missing:
            notes.append(
                f"{reader.table.place} has no column {' or '.join(map(repr, reader.columns.missing))}"
            )
    recorded = [*(change.entry for change in reading.changes), *reading.new]
    measured = [entry for entry in recorded if entry.label == "completed"]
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
            notes.append(f"{entries[0].place}{others}: {surprise}")
    return notes
