"""What each row of a sheet says about an experiment."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bostrat.problem import Integer, Params, Problem, Real, Trial
from bostrat.problem.outcomes import Reading
from bostrat.problem.problem import NOISE_SUFFIX
from bostrat.sheets.cells import Cell, as_text, folded
from bostrat.sheets.header import Names
from bostrat.sheets.layout import ID, STATUS, UNMEASURED, Layout, RowStatus, read_status
from bostrat.sheets.notation import split_title
from bostrat.sheets.notes import NotesReader
from bostrat.sheets.outcomes import AS_TEST, Measurement, OutcomeColumn
from bostrat.sheets.quantities import Known
from bostrat.sheets.settings import SettingsReader, missing_settings
from bostrat.sheets.sources import units_told
from bostrat.sheets.table import Table

OWN_IDS = "if these ids are your own, pass --ignore id"
_NEUTRAL_STATUSES = UNMEASURED | {"completed", "complete", "done", "ok", "success", "running", "planned"}
_AS_ROWS = "give each replicate a row of its own, with the same settings or id, and one column of results"


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """One row, as read."""

    table: Table
    row: int
    trial: Trial | None
    """The one that its id names."""
    check: str
    params: Params
    """Every setting: the row's, or else its trial's."""
    given: Params
    """The settings that the row itself holds."""
    label: RowStatus | None
    """`None` if it has no result yet."""
    readings: dict[str, Reading]
    reason: str
    notes: dict[str, str]
    units: dict[str, str]
    """Those that its sheet is the first to state."""

    def doubt(self, message: str, if_meant: str = "") -> None:
        self.table.doubt(self.row, None, message, if_meant)


def readings_of(experiment: Entry | Trial) -> dict[str, Reading]:
    """What a row or a trial has measured."""
    if isinstance(experiment, Entry):
        return experiment.readings
    sides, texts = experiment.censored, experiment.typed
    return {name: Reading(each, sides.get(name), texts.get(name)) for name, each in experiment.values.items()}


def find_columns(table: Table, problem: Problem, ignore: Collection[str]) -> dict[str, int]:
    """The position of each column that `tell` reads."""
    ignored = Names(ignore)
    titles = Layout(problem).titles
    return table.columns(name for name in titles if name in problem.parameters or not ignored.meant_by(name))


def missing_columns(table: Table, problem: Problem, ignore: Collection[str]) -> list[str]:
    """What keeps results from being told from a table."""
    positions = find_columns(table, problem, ignore)
    missing = [] if ID in positions else missing_settings(table, problem.space)
    if positions.keys().isdisjoint(
        [*(Layout(problem).outcomes if ID in positions else problem.measured), STATUS]
    ):
        advice = f" ({_AS_ROWS})" if _replicate_columns(table, problem) else ""
        missing.append(f"a column must be named {' or '.join(map(repr, problem.measured))}{advice}")
    return missing


class EntryReader:
    """Reads the rows of a `table` against a `problem` and its `trials`, but no column in `ignore`."""

    def __init__(
        self, table: Table, problem: Problem, layout: Layout, trials: Sequence[Trial], ignore: Collection[str]
    ) -> None:
        self.table, self._problem, self._trials, self.layout = table, problem, trials, layout
        self.positions = positions = find_columns(table, problem, ignore)
        results = {name: positions[name] for name in self.layout.results if name in positions}
        units = units_told(trials)
        self._settings = SettingsReader(table, problem.space, results.values(), units, problem.candidates)
        self.notes = NotesReader(table, layout, positions.values(), ignore)
        self._results = dict[str, OutcomeColumn]()
        for name, position in results.items():
            told = [0, *(trial.values[name] for trial in trials if name in trial.values)]
            known = Known(units[name], min(told), max(told))
            self._results[name] = OutcomeColumn(
                table, position, problem, name, self._settings.notation, known
            )
            self._results[name].infer_test(trials)
        numbers = self._settings.numbers | {name: column.numbers for name, column in self._results.items()}
        self._units = {name: column.new_unit for name, column in numbers.items() if column.new_unit}
        expected = [*problem.space.free, *problem.measured] if self._settings.positions else problem.measured
        if absent := [name for name in expected if name not in positions]:
            table.notes.append(f"{table.place} has no column {' or '.join(map(repr, absent))}")
        if replicates := _replicate_columns(table, problem):
            table.notes.append(f"{table.place}: {', '.join(replicates)} was not read; {_AS_ROWS}")

    def entries(self) -> list[Entry]:
        """Rows with neither an id nor a result say nothing, and are left out, as are those with errors."""
        self._question_fractions(entries := list(self._read_rows()))
        return entries

    def _read_rows(self) -> Iterator[Entry]:
        doubts = self.table.doubts
        for row, cells in self.table.rows.items():
            start = len(doubts)
            trial = self._trial(row)
            label, readings, reason = self._result(row, trial)
            performed = label is not None or any(not doubt.if_meant for doubt in doubts[start:])
            if (
                performed and not trial and (text := as_text(self._cell(row, ID)))
            ):  # unlike a footer or a plan
                remedy = f"clear the id of an experiment that was not suggested, or, {OWN_IDS}"
                self._doubt(row, ID, f"this study has no trial {text}; {remedy}")
            if label == "stopped" and not (trial and trial.status == "stopped"):
                self._doubt(row, STATUS, "only a run stops trials; write failed, mishap or cancelled")
            if not (trial or (performed and label != "cancelled")):
                continue
            if not (trial or self._settings.positions) and self._cell(row, ID) != "":
                continue  # its id is in doubt, and there are no settings to check
            if (params := self._settings.read(row, trial.params if trial else None)) is None:
                continue
            filled = (name for name, position in self._settings.positions.items() if cells[position] != "")
            given = {name: params[name] for name in filled if name in params}
            self._question_settings(row, given, trial)
            if trial and performed and label in ("completed", None):
                self._require_contexts(row, given, trial)
            if all(doubt.if_meant for doubt in doubts[start:]):
                check, notes = as_text(self._cell(row, self.layout.check)).casefold(), self.notes.read(row)
                if reason and label not in ("failed", "mishap"):
                    notes[self.layout.note_title(self.layout.reason)] = reason
                yield Entry(
                    self.table, row, trial, check, params, given, label, readings, reason, notes, self._units
                )

    def _question_fractions(self, entries: Sequence[Entry]) -> None:
        """Doubt percentages below 1, where others are above 10 and the sheet has none between."""
        for name, column in ((name, each.numbers) for name, each in self._results.items()):
            if name not in self.layout.outcomes or not column.in_percent or column.has_percent_signs:
                continue
            readings = {entry.row: entry.readings[name] for entry in entries if name in entry.readings}
            shown = {row: each.value for row, each in readings.items() if each.value and not each.typed}
            small = [row for row, value in shown.items() if abs(value) < 1]
            large = [abs(value) for value in shown.values() if abs(value) > 1]
            if all(value > 10 for value in large) and (len(large) >= len(small) or column.known.high > 10):
                for row in small:
                    column.question_fraction(row, shown[row])

    def _trial(self, row: int) -> Trial | None:
        whole = re.fullmatch(r"\+?(\d{1,9})([.,]0{0,2})?", as_text(self._cell(row, ID)))
        return self._trials[int(whole[1])] if whole and int(whole[1]) < len(self._trials) else None

    def _result(self, row: int, trial: Trial | None) -> tuple[RowStatus | None, dict[str, Reading], str]:
        readings, words = dict[str, Reading](), dict[str, str]()
        for name, column in self._results.items():
            if isinstance(found := column.read(row, trial), str):
                words[name] = found
            elif found:
                self._take(row, name, found, readings)
        status = as_text(self._cell(row, STATUS))
        statuses = dict[RowStatus, str](filter(None, map(read_status, [status, *words.values()])))
        if status == "stopped":
            statuses["stopped"] = ""
        elif not read_status(status):
            if folded(status) not in _NEUTRAL_STATUSES:
                remedy = "write completed, failed, mishap, cancelled or nothing, or pass --ignore status"
                self._doubt(row, STATUS, f"{status!r} is not known; {remedy}")
            self._question_words(row, words, readings)
        needed = self.layout.outcomes if trial and trial.status == "completed" else self._problem.measured
        measured = not readings.keys().isdisjoint(needed)
        if len(statuses) + (measured and "cancelled" in statuses) > 1:
            said = " and ".join([*statuses, *(["measured"] if measured else [])])
            self.table.doubt(row, None, f"it is {said}; keep one")
        remark = self.table.as_typed(self._cell(row, self.layout.reason))
        if not statuses:
            return "completed" if measured else None, readings, remark
        label, reason = statuses.popitem()
        return label, readings, reason or remark

    def _take(self, row: int, name: str, found: Measurement, readings: dict[str, Reading]) -> None:
        if (beside := readings.setdefault(name, found.reading)) != found.reading:
            self._doubt(row, name, f"it differs from the ± {beside.value:g} beside the result; keep one")
        if found.std is not None and name in self.layout.outcomes:
            readings[name + NOISE_SUFFIX] = Reading(abs(found.std))

    def _question_words(self, row: int, words: dict[str, str], readings: dict[str, Reading]) -> None:
        """A word in one of several outcomes may be about that measurement alone."""
        judged = self._problem.inputs_of(self._problem.criteria)
        if judged[0] in words and readings.keys().isdisjoint(judged):
            return
        for name, text in words.items():
            if (stated := read_status(text)) and stated[0] != "cancelled":
                message = (
                    f"{text!r} may be about this measurement or the whole experiment; leave a lost "
                    f"measurement blank, write {stated[0]} in a column named status, or, {AS_TEST}"
                )
                self._doubt(row, name, message, f"records the whole trial as {stated[0]}")

    def _require_contexts(self, row: int, given: Params, trial: Trial) -> None:
        """A result says nothing without the context that it was measured in."""
        for name in (name for name in trial.assumed if name not in given):
            if name in self.positions:
                self._doubt(row, name, "this context was not given when the trial was suggested; fill it in")
            else:
                self.table.doubt(row, None, f"it needs a column {name!r}, with the context that it had")

    def _question_settings(self, row: int, given: Params, trial: Trial | None) -> None:
        """A setting may lie outside its bounds, but further off than they are wide it looks mistyped."""
        for name, value in given.items():
            parameter = self._problem.parameters[name]
            if isinstance(parameter, Real | Integer) and not parameter.contains(value):
                is_new = not trial or value != trial.params.get(name)
                if is_new and abs(parameter.encode([value]).item() - 0.5) > 1.5:
                    low, high = parameter.bounds
                    message = f"{value:g} is far outside {low:g} to {high:g}; correct it"
                    self._doubt(row, name, message, "records it")

    def _cell(self, row: int, name: str) -> Cell:
        return self.table.rows[row][self.positions[name]] if name in self.positions else ""

    def _doubt(self, row: int, name: str, message: str, if_meant: str = "") -> None:
        self.table.doubt(row, self.positions[name], message, if_meant)


def _replicate_columns(table: Table, problem: Problem) -> list[str]:
    """Titles such as `Yield 2 (%)`, `yield_rep1`, `Yield B` and `Rep 3`."""
    outcomes = "|".join(re.escape(folded(split_title(name)[0])) for name in problem.measured)
    ending = r"[\W_]*(rep|replicate|run|r|n)?[\W_]*\d+|[ _][a-d]"
    numbered = re.compile(rf"(({outcomes})(\W*\(.*\))?({ending})|rep(licate)?[\W_]*\d+)\b")
    unread = (title for title in table.titles if not table.names.meant_by(title))
    return [repr(title) for title in unread if numbered.match(folded(title))]
