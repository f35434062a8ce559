"""The sheets that we write: suggestions, and the export of a study."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bostrat.errors import BostratError, logger
from bostrat.files import as_path
from bostrat.problem import Problem, Trial
from bostrat.problem.trials import is_whole
from bostrat.sheets.cells import Cell, as_text, escape_formula, folded
from bostrat.sheets.destination import Destination
from bostrat.sheets.doubts import raise_doubts
from bostrat.sheets.layout import ID, PREDICTED, STATUS, SUGGESTED, Layout, check_code, why_repeated
from bostrat.sheets.reader import FilePath
from bostrat.sheets.results import SheetDiff
from bostrat.sheets.settings import as_cell
from bostrat.study import Study
from bostrat.study.arguments import takes_study


@dataclass(frozen=True)
class Suggested:
    """The trials that `suggest` wrote to a sheet.

    Attributes:
        new: The trials that it asked for.
        carried_over: Earlier trials that still wait for a result, and are in the sheet too.
        predictions: The predictions by trial id and column title. There are none before the first result.
    """

    new: list[Trial]
    carried_over: list[Trial]
    predictions: dict[int, dict[str, float]]


def awaits_result(problem: Problem, trial: Trial) -> bool:
    """Return whether a trial is pending, or was suggested and still lacks an outcome.

    Args:
        problem: The problem, which names the outcomes.
        trial: A trial of that problem.
    """
    lacking = trial.status == "completed" and not trial.added and not is_whole(problem, trial)
    return (lacking and not problem.compared) or trial.status == "pending"


@takes_study
def suggest(study: Study, path: FilePath, n: int | None = None, *, pending: bool = False) -> Suggested:
    """Ask for trials, and write them to a sheet. A sheet that is replaced keeps its unfinished trials.

    Args:
        study: The study to ask.
        path: The `.xlsx` or `.csv` file to write.
        n: How many new trials to ask for. By default it is the problem's batch size.
        pending: Whether to write every trial that awaits a result, and new ones only if `n` is given.
    """
    problem, layout = study.problem, Layout(study.problem)
    destination, listed = _open_destination(study, as_path(path))
    waiting = [trial for trial in study.trials if awaits_result(problem, trial)]
    waiting = waiting if pending else [trial for trial in waiting if trial.id in listed]
    if pending and n is None and not waiting:
        raise BostratError("no trial is waiting for a result; drop --pending, or add -n for new ones")
    new = [] if pending and n is None else study.ask(problem.batch_size if n is None else n)
    trials = [*waiting, *new]
    why = _why_column(layout, trials)
    titles = [ID, *problem.parameters, *problem.measured, *why, *layout.predictions, layout.check]
    try:
        predictions = _predictions(study, layout, trials)
        rows = [_row(titles, layout, trial, predictions.get(trial.id, {})) for trial in trials]
        destination.write(titles, rows, to_fill=problem.measured)
    except BostratError as error:
        hint = "The trials are recorded: write them out with `suggest --pending`"
        raise BostratError(f"{error}. {hint}") from None
    return Suggested(new, waiting, predictions)


@takes_study
def export(study: Study, path: FilePath) -> int:
    """Write every trial to a sheet, and return their number. Telling that sheet changes nothing.

    Args:
        study: The study whose trials to write.
        path: The `.xlsx` or `.csv` file to write.
    """
    destination, _ = _open_destination(study, as_path(path))
    problem, layout, trials = study.problem, Layout(study.problem), study.trials
    reported = [name for name in _reported(trials) if name not in (layout.check, layout.why)]
    notes = [
        {**_unused_suggestions(trial), STATUS: trial.label, layout.reason: trial.reason or ""}
        for trial in trials
    ]
    for winner, loser, tie in study.comparisons:
        title = "tied with" if tie else "preferred to"
        notes[winner][title] = f"{notes[winner].get(title, 'trial')} {loser}"
    noted = [*(title for cells in notes for title in cells), *_why_column(layout, trials)]
    named = [ID, STATUS, *problem.parameters, *problem.measured, *reported, *noted, layout.check]
    titles = list(dict.fromkeys(named))
    rows = [_row(titles, layout, trial, cells) for trial, cells in zip(trials, notes, strict=True)]
    destination.write(titles, rows)
    return len(rows)


def _row(titles: Sequence[str], layout: Layout, trial: Trial, others: Mapping[str, Any]) -> list[Cell]:
    cells = {**others, **trial.values, **trial.params, ID: trial.id, layout.check: check_code(trial)}
    cells[layout.why] = why_repeated(trial)
    return [as_cell(cells.get(title, "")) for title in titles]


def _why_column(layout: Layout, trials: Sequence[Trial]) -> list[str]:
    return [layout.why] if any(map(why_repeated, trials)) else []


def _reported(trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials for name in trial.values))


def _unused_suggestions(trial: Trial) -> dict[str, Any]:
    suggested = (trial.suggested or {}).items()
    return {SUGGESTED + name: value for name, value in suggested if trial.params.get(name) != value}


def _predictions(study: Study, layout: Layout, trials: Sequence[Trial]) -> dict[int, dict[str, float]]:
    if not any(trial.status == "completed" for trial in study.trials):
        return {}
    try:
        bands = study.predict([trial.params for trial in trials]).to_numpy()
    except BostratError as error:
        logger.warning("the predictions are left blank: %s", error)
        return {}
    # To a hundredth of the interval, as further digits mean nothing.
    widths = (bands[:, 2::3] - bands[:, 1::3]).repeat(3, axis=1)
    return {
        trial.id: {
            title: round(value, 2 - math.floor(math.log10(width))) if width > 0 else value
            for title, value, width in zip(layout.predictions, values, spans, strict=True)
            if math.isfinite(value) and math.isfinite(width)
        }
        for trial, values, spans in zip(trials, bands.tolist(), widths.tolist(), strict=True)
    }


def _open_destination(study: Study, path: Path) -> tuple[Destination, set[int]]:
    """Where to write, and the trials listed there now. Only what the record could restore is replaced."""
    destination = Destination(path)
    if not destination.exists:
        return destination, set()
    problem, trials = study.problem, study.trials
    try:
        diff = SheetDiff(problem, trials, path)
        raise_doubts(diff.doubts, overrule=True)
    except BostratError as error:
        raise BostratError(f"{path} exists and may hold your data ({error}); choose another name") from None
    if diff.news:
        first, hint = diff.news[0], "tell the sheet first, or choose another name"
        raise BostratError(f"{first.table.place}, row {first.row} holds a result not yet told; {hint}")
    if own := _own_content(trials, diff):
        raise BostratError(f"{path} exists and {own}; choose another name")
    return destination, {entry.trial.id for entry in diff.entries if entry.trial}


def _own_content(trials: Sequence[Trial], diff: SheetDiff) -> str | None:
    """What a told sheet holds that the record does not."""
    (reader,) = diff.readers
    table, layout = reader.table, reader.layout
    if layout.check not in reader.positions:
        return "was not written by bostrat"
    if not table.alone:
        return "has titles, units, totals or other worksheets of yours"
    reported = set(map(escape_formula, _reported(trials)))
    for position in reader.others:
        title = table.titles[position]
        ours = escape_formula(title) in reported or title.startswith((PREDICTED, SUGGESTED))
        if not ours and any(row[position] != "" for row in table.rows.values()):
            return f"has your column {title!r}"
    if len(diff.entries) < len(table.rows):
        return "has rows of yours without results"
    if (why := reader.positions.get(layout.why)) is not None:
        notes = {"", *map(why_repeated, trials)}
        written = {folded(spell(note)) for note in notes for spell in (str, escape_formula)}
        if any(folded(as_text(row[why])) not in written for row in table.rows.values()):
            return f"has your text in the column {layout.why!r}"
    blank = [(entry, entry.trial) for entry in diff.entries if entry.trial and not entry.label]
    for entry, trial in (*blank, *((change.entry, change.trial) for change in diff.matched)):
        if not entry.label and entry.params not in (trial.params, trial.suggested):
            return f"has settings in row {entry.row} that are recorded only with a result"
        reasons = ("", folded(trial.reason or ""), folded(escape_formula(trial.reason or "")))
        if folded(entry.reason) not in reasons or not entry.values.keys() <= trial.values.keys():
            return f"has a number or a remark in row {entry.row} that is not recorded"
    return None
