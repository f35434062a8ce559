"""The sheets that we write: suggestions, and the export of a study."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bostrat.errors import BostratError, logger
from bostrat.files import as_path
from bostrat.problem import Problem, Trial
from bostrat.problem.rows import Row
from bostrat.problem.trials import is_whole
from bostrat.sheets.cells import Cell, folded
from bostrat.sheets.destination import Destination
from bostrat.sheets.doubts import raise_doubts
from bostrat.sheets.layout import ID, PREFERRED, STATUS, SUGGESTED, TIED, Layout, check_code, why_listed
from bostrat.sheets.reader import FilePath
from bostrat.sheets.results import SheetDiff
from bostrat.sheets.settings import as_cell, as_written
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
    lacking = lacking and any(
        name not in trial.values for name in problem.measured
    )  # a formula may have no value
    return (lacking and not problem.compared) or trial.status == "pending"


@takes_study
def suggest(
    study: Study, path: FilePath, n: int | None = None, *, pending: bool = False, context: Row | None = None
) -> Suggested:
    """Ask for trials, and write them to a sheet. A sheet that is replaced keeps its unfinished trials.

    Args:
        study: The study to ask.
        path: The `.xlsx` or `.csv` file to write.
        n: How many new trials to ask for. By default it is the problem's batch size.
        pending: Whether to write every trial that awaits a result, and new ones only if `n` is given.
        context: The value of any context parameter for the new trials. The others are left blank to fill in.
    """
    problem, layout = study.problem, Layout(study.problem, study.trials)
    destination, listed = _open_destination(study, as_path(path))
    waiting = [trial for trial in study.trials if awaits_result(problem, trial)]
    waiting = waiting if pending else [trial for trial in waiting if trial.id in listed]
    if pending and n is None and not waiting:
        raise BostratError("no trial is waiting for a result; drop --pending, or add -n for new ones")
    if pending and n is None and context:
        raise BostratError("a context is for new trials; add -n, or fill it in on the sheet")
    new = [] if pending and n is None else study.ask(problem.batch_size if n is None else n, context=context)
    trials = [*waiting, *new]
    remarks = [*_note_columns(layout, trials), *_why_column(layout, trials)]
    titles = [ID, *problem.parameters, *layout.outcomes, *remarks, *layout.predictions, layout.check]
    try:
        predictions = _predictions(study, layout, trials)
        rows = [_row(titles, problem, layout, trial, predictions.get(trial.id, {})) for trial in trials]
        destination.write(
            titles, rows, to_fill=[*layout.outcomes, *(name for trial in trials for name in trial.assumed)]
        )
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
    problem, trials = study.problem, study.trials
    layout = Layout(problem, trials)
    remarks = [
        {**_unused_suggestions(problem, trial), STATUS: trial.label, layout.reason: trial.reason or ""}
        for trial in trials
    ]
    for winner, loser, tie in study.comparisons:
        title = TIED if tie else PREFERRED
        remarks[winner][title] = f"{remarks[winner].get(title, 'trial')} {loser}"
    results = [*problem.all_outcomes, *layout.numbers, *_note_columns(layout, trials)]
    remarked = [*(title for cells in remarks for title in cells), *_why_column(layout, trials)]
    titles = list(dict.fromkeys([ID, STATUS, *problem.parameters, *results, *remarked, layout.check]))
    rows = [_row(titles, problem, layout, trial, cells) for trial, cells in zip(trials, remarks, strict=True)]
    destination.write(titles, rows)
    return len(rows)


def _row(
    titles: Sequence[str], problem: Problem, layout: Layout, trial: Trial, others: Mapping[str, Any]
) -> list[Cell]:
    cells = {
        **layout.notes(trial),
        **others,
        **trial.as_typed,
        **as_written(problem, trial.params),
        ID: trial.id,
    }
    cells |= {layout.check: check_code(trial), layout.why: why_listed(trial)}
    forecasts = trial.suggested or trial.params
    cells |= {name: "" for name in trial.assumed if trial.params[name] == forecasts[name]}
    return [as_cell(cells.get(title, "")) for title in titles]


def _why_column(layout: Layout, trials: Sequence[Trial]) -> list[str]:
    return [layout.why] if any(map(why_listed, trials)) else []


def _note_columns(layout: Layout, trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(title for trial in trials for title in layout.notes(trial)))


def _unused_suggestions(problem: Problem, trial: Trial) -> dict[str, Any]:
    unused = {name: each for name, each in (trial.suggested or {}).items() if trial.params.get(name) != each}
    shown = as_written(problem, unused).items()
    return {SUGGESTED + name: value for name, value in shown if name not in problem.contexts}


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
    if untold := [title for notes in diff.noted.values() for title in notes]:
        return f"has your column {untold[0]!r}, with notes that are not yet told"
    if len(diff.entries) < len(table.rows):
        return "has rows of yours without results"
    if (why := reader.positions.get(layout.why)) is not None:
        written = {"", *(folded(why_listed(trial)) for trial in trials)}
        if any(folded(table.as_typed(row[why])) not in written for row in table.rows.values()):
            return f"has your text in the column {layout.why!r}"
    blank = [(entry, entry.trial) for entry in diff.entries if entry.trial and not entry.label]
    for entry, trial in (*blank, *((change.entry, change.trial) for change in diff.matched)):
        observed = trial.status == "pending" and not entry.given.keys().isdisjoint(trial.assumed)
        if not entry.label and (observed or entry.params not in (trial.params, trial.suggested)):
            return f"has settings in row {entry.row} that are recorded only with a result"
        is_own_reason = entry.label in ("failed", "mishap") and folded(entry.reason) not in (
            "",
            folded(trial.reason or ""),
        )
        if is_own_reason or not entry.readings.keys() <= trial.values.keys():
            return f"has a number or a remark in row {entry.row} that is not recorded"
    return None
