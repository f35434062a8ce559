"""The commands of a lab that works from spreadsheets. See docs/sheets.md."""

import sys
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bostrat import sheets
from bostrat.cli import answers
from bostrat.cli.commands import ConfigPath, Context, RecordPath, subcommand
from bostrat.cli.output import Report, note, table
from bostrat.cli.words import read_contexts, read_settings
from bostrat.errors import BostratError, SpecError, trying_to
from bostrat.files import atomic_write
from bostrat.problem.knowledge import written
from bostrat.problem.trials import CONFIRMING
from bostrat.run.config import Config
from bostrat.sheets.layout import why_listed
from bostrat.shell import command
from bostrat.study import Study

_SHOWN = 20
_COUNTED = {
    "completed": "completed",
    "failed": "failed",
    "mishaps": "lost to a mishap",
    "cancelled": "cancelled",
    "replicates": "added as replicates",
    "added": "added without an id",
    "corrected": "corrected",
    "unchanged": "already known",
    "blank": "without a result",
}

Out = Annotated[Path, Option("--out", "-o", metavar="SHEET", help="The .xlsx or .csv file to write.")]
Worksheets = Annotated[
    list[str] | None, Option("--sheet", metavar="NAME", help="A worksheet to read. Repeat for several.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of a CSV file, if it is not UTF-8, UTF-16 or cp1252.")
]
Columns = list[str] | None
Ignore = Annotated[Columns, Option(metavar="COLUMN", help="A column to leave out. Repeat for several.")]
Overrule = Annotated[bool, Option("--overrule", help="Take the cells that were questioned as they stand.")]


@subcommand
def init(
    config: Annotated[Path, Argument(metavar="[CONFIG]", help="The file to write.")] = Path("campaign.yaml"),
    data: Annotated[Path | None, Option("--from", metavar="SHEET", help="Draft it from this data.")] = None,
    maximize: Annotated[
        Columns, Option("--maximize", "--maximise", metavar="COLUMN", help="An objective to raise.")
    ] = None,
    minimize: Annotated[
        Columns, Option("--minimize", "--minimise", metavar="COLUMN", help="An objective to lower.")
    ] = None,
    parameter: Annotated[
        Columns, Option(metavar="COLUMN", help="Make only these columns parameters.")
    ] = None,
    ignore: Ignore = None,
    sheet: Worksheets = None,
    encoding: Encoding = None,
    overrule: Overrule = False,
) -> Report:
    """Write a starter config, or draft one from existing data."""
    if config.suffix.lower() not in (".yaml", ".yml"):
        raise BostratError(f"the config {config} must end in .yaml; name a sheet with --from")
    if config.exists():
        raise BostratError(f"{config} exists and is left as it is; name another: bostrat init other.yaml")
    if data is None:
        if any((maximize, minimize, parameter, ignore, sheet, encoding, overrule)):
            raise BostratError("these options describe a sheet; name it with --from")
        _create(config, sheets.STARTER)
        return Report(f"Wrote {config}. Edit it, then: {_next_plate(config)}", {"config": str(config)})
    worksheets = sheet or []
    if not (maximize or minimize):
        titles = sheets.column_titles(data, worksheets, encoding)
        maximize, minimize, ignore = _ask_roles(data, titles, ignore or [])
    if both := set(maximize or ()) & set(minimize or ()):
        raise BostratError(f"{both.pop()!r} cannot be both maximised and minimised")
    goals = dict.fromkeys(maximize or (), "maximize") | dict.fromkeys(minimize or (), "minimize")
    read_as: dict[str, Any] = {"worksheets": worksheets, "encoding": encoding, "overrule": overrule}
    drafting = partial(sheets.draft, data, goals, ignore=ignore or (), **read_as)
    draft = drafting(parameters=parameter or ())
    if draft.in_doubt and _has_terminal():
        reasons = ((number, name, draft.left_out[name]) for number, name in enumerate(draft.in_doubt, 1))
        note(f"These columns may be results or labels:\n{table(reasons)}")
        if settings := _ask("keep, as you set them", draft.in_doubt):
            draft = drafting(parameters=[*draft.parameters, *dict.fromkeys(settings)])
    _create(config, draft.text)
    options = [word for name in worksheets for word in ("--sheet", name)]
    options += ["--encoding", encoding] if encoding else []
    options += ["--ignore", "id"] if draft.has_ids else []
    lines = [
        f"Wrote {config}, with these parameters:",
        table(
            (name, spec["type"], textwrap.shorten(str(list(spec.values())[1]), 80, placeholder=" …"))
            for name, spec in draft.parameters.items()
        ),
        draft.assumption,
        *_listing("Left out", [f"{name}: {reason}" for name, reason in draft.left_out.items()]),
        *_listing("Check", draft.notes),
        f"Then record the data: {command('tell', config, data, *options)}",
    ]
    facts = {name: getattr(draft, name) for name in ("parameters", "left_out", "in_doubt", "notes")}
    return Report("\n".join(lines), {"config": str(config), **facts})


@subcommand
def suggest(
    config: ConfigPath,
    out: Out,
    n: Annotated[int | None, Option("-n", help="How many new trials. [default: the batch size]")] = None,
    pending: Annotated[
        bool, Option("--pending", help="Write the trials that await results, and new ones only with -n.")
    ] = False,
    confirm: Annotated[bool, Option("--confirm", help="Write repeats of the leading settings.")] = False,
    context: Context = None,
) -> Report:
    """Write the next experiments to a sheet."""
    study = Config(config).open()
    given = read_contexts(study.problem, context)
    if confirm and given and n is None:
        raise BostratError("the context of a repeat is filled in on the sheet; drop --context")
    if confirm and not any(trial.why == CONFIRMING for trial in study.pending) and not study.confirm():
        raise BostratError("there is no recommended setting to repeat, or no budget left to repeat it")
    plate = sheets.suggest(study, out, n, pending=pending or confirm, context=given)
    new, carried = ([trial.id for trial in trials] for trials in (plate.new, plate.carried_over))
    elsewhere = sorted({trial.id for trial in study.pending} - {*new, *carried})
    parts = [f"{kind} trials {_ranges(ids)}" for kind, ids in (("unfinished", carried), ("new", new)) if ids]
    lines = [f"Wrote {out}, with {' and '.join(parts)}."]
    listed = [*plate.carried_over, *plate.new]
    repeats = [f"trial {trial.id} {why_listed(trial)}" for trial in listed if trial.repeat_of is not None]
    lines += _listing("Repeats", repeats)
    asked_for = (trial for trial in listed if trial.why and trial.repeat_of is None)
    lines += _listing("As you asked", [f"trial {trial.id}: {trial.why}" for trial in asked_for])
    if expected := {name: trial.params[name] for trial in listed for name in trial.assumed}:
        lines.append(
            f"Fill in each row's {' and '.join(expected)} too. The suggestions expect {written(expected)}."
        )
    if new and len(new) < (n or study.problem.batch_size):
        lack = "are known to be safe" if study.problem.safety else "were left to try"
        lines.append(f"No more points {lack}.")
    if elsewhere:
        lines.append(f"Also waiting for results: {_ranges(elsewhere)}. See `suggest --pending` and `cancel`.")
    if (budget := study.problem.budget) and study.budget_used > budget:
        lines.append(f"This makes {study.budget_used} trials, past the budget of {budget}.")
    lines += answers.warning_lines(warnings := study.diagnose().warnings)
    if study.problem.compared:
        lines.append(f"Make them, then: {command('compare', config)}")
    else:
        lines.append(f"Fill in the results, then: {command('tell', config, out)}")
    trials = [
        {
            "id": trial.id,
            "params": trial.params,
            "predictions": plate.predictions.get(trial.id, {}),
            "repeat_of": trial.repeat_of,
            "why": trial.why,
            "assumed": trial.assumed,
        }
        for trial in listed
    ]
    ending = study.should_stop()
    facts = {"sheet": str(out), "new": new, "trials": trials, "elsewhere": elsewhere, "warnings": warnings}
    return Report("\n".join(lines), facts | {"should_stop": ending and ending.rule})


@subcommand
def enqueue(
    config: ConfigPath,
    settings: Annotated[
        list[str],
        Argument(
            metavar="NAME=VALUE... | SHEET", help="The settings of one trial, or a sheet with a row for each."
        ),
    ],
    sheet: Worksheets = None,
    encoding: Encoding = None,
) -> Report:
    """Have these settings suggested next. Any that you leave out are chosen."""
    opened = Config(config)
    study = opened.open()
    problem, (first, *others) = study.problem, settings
    if not others and (Path(first).is_file() or "=" not in first):
        rows = sheets.read_requests(first, problem, worksheets=sheet or (), encoding=encoding)
    else:
        rows = [read_settings(problem, settings, problem.parameters)]
    try:
        study.enqueue(rows)
    except SpecError as error:  # without its place among the rows, of which there is one
        raise SpecError(error.message, error.path[2:]) from None
    queue = study.queue
    lines = [
        f"Queued {len(rows):,} more.",
        *_listing("The next suggestions", [written(row) if row else "any settings" for row in queue]),
        f"Next: {command('run', config) if opened.settings.evaluate else _next_plate(config)}",
    ]
    return Report("\n".join(lines), {"queued": rows, "queue": queue})


@subcommand
def tell(
    config: ConfigPath,
    results: Annotated[Path, Argument(metavar="SHEET", help="An .xlsx or CSV file with results.")],
    ignore: Ignore = None,
    sheet: Worksheets = None,
    encoding: Encoding = None,
    overrule: Overrule = False,
    replicates: Annotated[
        bool, Option("--replicates", help="Take each row without an id for a new experiment.")
    ] = False,
) -> Report:
    """Record the results in a sheet, all or none. Repeating it is harmless."""
    opened = Config(config)
    study = opened.open()
    told = sheets.tell(
        study,
        results,
        worksheets=sheet or (),
        encoding=encoding,
        ignore=ignore or (),
        overrule=overrule,
        replicates=replicates,
    )
    facts, waiting, pending = asdict(told), _waiting(study), [trial.id for trial in study.pending]
    ending = study.should_stop()
    checks = answers.model_checks(study)
    lacking = sorted(set(waiting) - set(pending))
    counts = ", ".join(f"{facts[key]:,} {words}" for key, words in _COUNTED.items() if facts[key])
    lines = [
        f"Rows of {results}: {counts or 'none'}.",
        *_listing("Corrections", told.corrections),
        *_listing("Settings used in place of those suggested", told.changed_settings),
        *_listing("Check", told.notes),
        *([f"Kept as notes: {', '.join(told.kept_as_notes):.500}"] if told.kept_as_notes else []),
        *([f"Ignored columns: {', '.join(told.ignored_columns):.500}"] if told.ignored_columns else []),
        *([f"Waiting for results: {_ranges(pending)}."] if pending else []),
        *([f"Lacking an outcome: {_ranges(lacking)}."] if lacking else []),
        *([] if checks.data["trusted"] is None else [checks.text]),
        *([f"You can stop here: {ending}."] if ending else []),
    ]
    if ending and study.problem.stopping.confirm:
        lines.append(f"To repeat the leaders: {_next_plate(config)} --confirm")
    lines.append(f"Next: {_next_plate(config)}, or {command('best', _nearby(opened.record))}")
    facts |= {"waiting": waiting, "should_stop": ending and ending.rule, "diagnosis": checks.data}
    return Report("\n".join(lines), facts)


@subcommand
def cancel(
    config: ConfigPath, ids: Annotated[list[int], Argument(metavar="ID...", help="Pending trials.")]
) -> Report:
    """Withdraw trials that will not be run, all or none."""
    study = Config(config).open()
    with study.transaction():
        for trial_id in ids:
            study.cancel(trial_id)
    cancelled = sorted(set(ids))
    return Report(f"Cancelled: {_ranges(cancelled)}.", {"cancelled": cancelled, "waiting": _waiting(study)})


@subcommand
def export(record: RecordPath, out: Out) -> Report:
    """Write every trial to a sheet."""
    count = sheets.export(Study.load(record), out)
    return Report(f"Wrote {out}, with {count:,} trials.", {"sheet": str(out), "trials": count})


def _ask_roles(data: Path, titles: Sequence[str], ignore: list[str]) -> tuple[list[str], ...]:
    """The columns to maximise, to minimise and to leave out. No name in a sheet says which way is better."""
    columns = f"The columns of {data} are:\n{table(enumerate(titles, 1))}"
    if not _has_terminal():
        raise BostratError(f"name the objective with --maximize COLUMN or --minimize COLUMN. {columns}")
    note(columns)
    maximize, minimize = _ask("maximise", titles), _ask("minimise", titles)
    if not (maximize or minimize):
        raise BostratError("a config needs something to maximise or minimise")
    return maximize, minimize, ignore or _ask("leave out, as you do not set them", titles)


def _has_terminal() -> bool:
    return sys.stdin.isatty()


def _ask(role: str, titles: Sequence[str]) -> list[str]:
    numbered = {str(number): title for number, title in enumerate(titles, 1)}
    question = f"Numbers of the columns to {role} (Enter for none)"
    while True:
        answer = typer.prompt(question, "", show_default=False, err=True)
        if set(numbers := answer.replace(",", " ").split()) <= numbered.keys():
            return [numbered[number] for number in numbers]
        note(f"Give numbers from 1 to {len(titles)}.")


def _create(config: Path, text: str) -> None:
    with trying_to(f"write {config}"), atomic_write(config) as file:
        file.write(text.encode())


def _waiting(study: Study) -> list[int]:
    problem = study.problem
    return [trial.id for trial in study.trials if sheets.awaits_result(problem, trial)]


def _ranges(ids: Sequence[int]) -> str:
    """Ascending ids as `0–3, 7`."""
    known = set(ids)
    starts, ends = ([each for each in ids if each + step not in known] for step in (-1, 1))
    runs = [str(start) if start == end else f"{start}–{end}" for start, end in zip(starts, ends, strict=True)]
    return ", ".join(runs[:_SHOWN]) + (", …" if runs[_SHOWN:] else "")


def _listing(heading: str, items: Sequence[str]) -> list[str]:
    more = [f"and {len(items) - _SHOWN:,} more (--json lists all)"] if items[_SHOWN:] else []
    return [f"{heading}:", table([item] for item in [*items[:_SHOWN], *more])] if items else []


def _next_plate(config: Path) -> str:
    return command("suggest", config, "--out", "plate.xlsx")


def _nearby(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
