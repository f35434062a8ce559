"""Recording a sheet's results, all or none."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from bostrat.problem import Problem, Trial
from bostrat.problem.outcomes import Reading
from bostrat.sheets.changes import Change, new_notes
from bostrat.sheets.doubts import Doubt, raise_doubts
from bostrat.sheets.entries import Entry, EntryReader, missing_columns, readings_of
from bostrat.sheets.identity import check_ids, is_far
from bostrat.sheets.layout import STATUS, Layout
from bostrat.sheets.matcher import match, origin, sheet_name
from bostrat.sheets.reader import FilePath, read_tables
from bostrat.sheets.sources import read_source, source
from bostrat.study import Study
from bostrat.study.arguments import takes_study


@dataclass(frozen=True)
class Told:
    """What a sheet changed. Each row is counted once, in the fields from `completed` to `blank`.

    Attributes:
        completed: How many rows gave their trial a result.
        failed: How many rows marked their trial as failed.
        mishaps: How many rows marked their trial as lost to a mishap.
        cancelled: How many rows cancelled their trial.
        replicates: How many rows were added as further measurements of a trial.
        added: How many rows without an id were added as new trials.
        corrected: How many rows replaced something in the record.
        unchanged: How many rows the record already held.
        blank: How many rows had no result.
        corrections: Each correction, in words.
        changed_settings: Each trial whose settings were not those suggested, in words.
        kept_as_notes: The titles of the columns and comments that gave a trial a new note.
        ignored_columns: The titles of the columns that were not read.
        notes: What the user should check.
    """

    completed: int
    failed: int
    mishaps: int
    cancelled: int
    replicates: int
    added: int
    corrected: int
    unchanged: int
    blank: int
    corrections: list[str]
    changed_settings: list[str]
    kept_as_notes: list[str]
    ignored_columns: list[str]
    notes: list[str]


class SheetDiff:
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
        layout = Layout(problem, trials)
        names, trials = [*layout.titles, *layout.numbers], layout.as_told(trials)
        missing = partial(missing_columns, problem=problem, ignore=ignore)
        self._tables = read_tables(path, names, missing, worksheets, encoding)
        self.readers = [EntryReader(table, problem, layout, trials, ignore) for table in self._tables]
        self.entries = [entry for reader in self.readers for entry in reader.entries()]
        self.matched, self.new, self.changes = list[Change](), list[Entry](), list[Change]()
        if check_ids(problem.space, self.entries):
            self.matched, self.new = match(problem, self.entries, trials, replicates=replicates)
            self.changes = [change for change in self.matched if change.is_news]
        for change in self.changes:
            _check_correction(problem, change)
        self.news = [*(change.entry for change in self.changes), *self.new]
        """The rows that the record lacks."""
        self.noted = _noted(self.entries, self.matched)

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
        study: The study that takes the results, all or none.
        path: A workbook or a CSV file.
        worksheets: The worksheets to read, where several have the columns.
        encoding: The encoding of a CSV file, if it is not UTF-8, UTF-16 or cp1252.
        ignore: Columns to leave out, such as an `id` of your own. Any others of yours are kept as notes.
        overrule: Whether to take the cells that are questioned as they stand.
        replicates: Whether to take each row without an id for a new experiment, even if it looks like an
            earlier one.
    """
    with study.transaction():
        problem, trials = study.problem, study.trials
        diff = SheetDiff(problem, trials, path, worksheets, encoding, ignore, replicates)
        raise_doubts(diff.doubts, overrule=overrule)
        for change in diff.changes:
            _apply(study, change, len(trials))
        for trial, notes in diff.noted.items():
            study.note(trial.id, notes)
        _add(study, diff.new, len(trials))
    return _summary(problem, diff)


def _noted(entries: Sequence[Entry], matched: Sequence[Change]) -> dict[Trial, dict[str, str]]:
    """The notes that known trials lack. Of a trial's rows, the one with its result has the last word."""
    unmeasured = [(entry.trial, entry) for entry in entries if entry.trial and not entry.label]
    notes = defaultdict[Trial, dict[str, str]](dict)
    for trial, entry in (*unmeasured, *((change.trial, change.entry) for change in matched)):
        if entry.notes:
            notes[trial] |= entry.notes
    return {trial: news for trial, each in notes.items() if (news := new_notes(each, trial))}


def _check_correction(problem: Problem, change: Change) -> None:
    """Question a correction that may be an accident, as it would lose a result."""
    entry, trial = change.entry, change.trial
    if not change.is_correction:
        return
    lacking = [name for name in problem.inputs_of(problem.criteria) if name not in entry.readings]
    if entry.label == "cancelled":
        hint = "write mishap to set that aside"
        entry.doubt(f"trial {trial.id} has a result, so it cannot be cancelled; {hint}")
        return
    if change.readings.keys() & trial.values.keys() and is_far(problem.space, entry, trial):
        hint = "clear the id of a new experiment"
        message = f"its result and its settings are unlike trial {trial.id}'s; {hint}"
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
        "params": change.params or None,
        "correction": change.is_correction,
        "source": source(came_from, units | entry.units) or None,
    }
    if entry.label == "cancelled":
        study.cancel(trial.id)
    elif entry.label == "completed":
        readings = (readings_of(trial) if trial.status == "completed" else {}) | change.readings
        study.tell(trial.id, _cells(readings), partial=True, overrule=True, **report)
    else:
        study.fail(trial.id, entry.reason or entry.label, learn=entry.label == "failed", **report)


def _add(study: Study, entries: Sequence[Entry], first_id: int) -> None:
    by_source = defaultdict[str, list[Entry]](list)
    for entry in entries:
        by_source[source(origin(entry, first_id), entry.units)].append(entry)
    for text, group in by_source.items():
        rows = [
            {**entry.notes, **entry.params, **_cells(entry.readings), STATUS: entry.label} for entry in group
        ]
        for entry, trial in zip(
            group, study.add(rows, partial=True, source=text, overrule=True), strict=True
        ):
            if entry.reason and trial.status == "failed":
                study.fail(trial.id, entry.reason, learn=trial.learn, correction=True)


def _cells(readings: Mapping[str, Reading]) -> dict[str, Reading | float]:
    """As a study takes them, where only an outcome may be more than a number."""
    return {name: each if each.side or each.typed else each.value for name, each in readings.items()}


def _summary(problem: Problem, diff: SheetDiff) -> Told:
    corrections = [change for change in diff.changes if change.is_correction]
    results = [change for change in diff.changes if not change.is_correction]
    labels = Counter(change.entry.label for change in results)
    replicates = sum(entry.trial is not None for entry in diff.new)
    rows = sum(len(reader.table.rows) for reader in diff.readers)
    kept = (title for notes in (*diff.noted.values(), *(each.notes for each in diff.new)) for title in notes)
    ignored = (title for reader in diff.readers for title in reader.notes.ignored.values())
    return Told(
        completed=labels["completed"],
        failed=labels["failed"],
        mishaps=labels["mishap"],
        cancelled=labels["cancelled"],
        replicates=replicates,
        added=len(diff.new) - replicates,
        corrected=len(corrections),
        unchanged=len(diff.matched) - len(diff.changes),
        blank=rows - len(diff.matched) - len(diff.new),
        corrections=list(map(str, corrections)),
        changed_settings=[str(change) for change in results if change.settings],
        kept_as_notes=list(dict.fromkeys(kept)),
        ignored_columns=list(dict.fromkeys(ignored)),
        notes=_notes(problem, diff),
    )


def _notes(problem: Problem, diff: SheetDiff) -> list[str]:
    """What was recorded, or not, in a way that the user may not expect."""
    notes = [note for reader in diff.readers for note in reader.table.notes]
    measured = [entry for entry in diff.news if entry.label == "completed"]
    admitted = problem.space.admits([entry.params for entry in measured])
    outside = [entry for entry, admissible in zip(measured, admitted, strict=True) if not admissible]
    failed = (change for change in diff.matched if change.entry.label != "completed")
    unused = [change.entry for change in failed if change.entry.readings.keys() - change.trial.values.keys()]
    notes += _note(outside, "outside the bounds or constraints, so modelled but never recommended")
    early = [entry for entry in diff.entries if entry.readings and not entry.label]
    notes += _note(early, f"its numbers are not recorded until it has {' or '.join(problem.measured)}")
    notes += [
        f"trial {trial.id}: its note {title!r} replaces {trial.notes[title]!r:.200}"
        for trial, each in diff.noted.items()
        for title in each
        if title in trial.notes
    ]
    return notes + _note(unused, "marked failed or mishap, so the numbers are not used")


def _note(entries: Sequence[Entry], text: str) -> list[str]:
    others = f" and {len(entries) - 1:,} more" if entries[1:] else ""
    return [f"{entries[0].table.place}, row {entries[0].row}{others}: {text}"] if entries else []
