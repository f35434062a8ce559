"""The commands of a lab that works from spreadsheets. See docs/sheets.md."""

import sys
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bostrat import sheets
from bostrat.cli import answers
from bostrat.cli.commands import AsJson, ConfigPath, RecordPath, app
from bostrat.cli.output import Report, note, reported, table
from bostrat.errors import BostratError
from bostrat.files import replaced
from bostrat.problem.trials import CONFIRMING
from bostrat.run.config import Config
from bostrat.sheets.layout import why_repeated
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

Out = Annotated[Path, typer.Option("--out", "-o", metavar="SHEET", help="The .xlsx or .csv file to write.")]
Worksheets = Annotated[
    list[str] | None, typer.Option("--sheet", metavar="NAME", help="A worksheet to read. Repeat for several.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of a CSV file, if it is not UTF-8, UTF-16 or cp1252.")
]
Columns = list[str] | None
Ignore = Annotated[Columns, typer.Option(metavar="COLUMN", help="A column to leave out. Repeat for several.")]
Overrule = Annotated[
    bool, typer.Option("--overrule", help="Take the cells that were questioned as they stand.")
]


@app.command()
@reported
def init(
    config: Annotated[Path, typer.Argument(metavar="[CONFIG]", help="The file to write.")] = Path(
        "campaign.yaml"
    ),
    data: Annotated[
        Path | None, typer.Option("--from", metavar="SHEET", help="Draft it from this data.")
    ] = None,
    maximize: Annotated[
        Columns, typer.Option("--maximize", "--maximise", metavar="COLUMN", help="An objective to raise.")
    ] = None,
    minimize: Annotated[
        Columns, typer.Option("--minimize", "--minimise", metavar="COLUMN", help="An objective to lower.")
    ] = None,
    parameter: Annotated[
        Columns, typer.Option(metavar="COLUMN", help="Make only these columns parameters.")
    ] = None,
    ignore: Ignore = None,
    sheet: Worksheets = None,
    encoding: Encoding = None,
    overrule: Overrule = False,
    as_json: AsJson = False,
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
        maximize, minimize, ignore = _ask_roles(
            data, sheets.column_titles(data, worksheets, encoding), ignore or []
        )
    if both := set(maximize or ()) & set(minimize or ()):
        raise BostratError(f"{both.pop()!r} cannot be both maximised and minimised")
    goals = dict.fromkeys(maximize or (), "maximize") | dict.fromkeys(minimize or (), "minimize")
    drafting = partial(
        sheets.draft,
        data,
        goals,
        ignore=ignore or (),
        worksheets=worksheets,
        encoding=encoding,
        overrule=overrule,
    )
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
    facts = {
        "parameters": draft.parameters,
        "left_out": draft.left_out,
        "in_doubt": draft.in_doubt,
        "notes": draft.notes,
    }
    return Report("\n".join(lines), {"config": str(config), **facts})


@app.command()
@reported
def suggest(
    config: ConfigPath,
    out: Out,
    n: Annotated[
        int | None, typer.Option("-n", help="How many new trials. [default: the batch size]")
    ] = None,
    pending: Annotated[
        bool,
        typer.Option("--pending", help="Write the trials that await results, and new ones only with -n."),
    ] = False,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Write repeats of the leading settings.")
    ] = False,
    as_json: AsJson = False,
) -> Report:
    """Write the next experiments to a sheet."""
    study = Config(config).open()
    if confirm and not any(trial.why == CONFIRMING for trial in study.pending) and not study.confirm():
        raise BostratError("there is no recommended setting to repeat, or no budget left to repeat it")
    written = sheets.suggest(study, out, n, pending=pending or confirm)
    new, carried = ([trial.id for trial in trials] for trials in (written.new, written.carried_over))
    elsewhere = sorted({trial.id for trial in study.pending} - {*new, *carried})
    parts = [f"{kind} trials {_ranges(ids)}" for kind, ids in (("unfinished", carried), ("new", new)) if ids]
    lines = [f"Wrote {out}, with {' and '.join(parts)}."]
    listed = [*written.carried_over, *written.new]
    repeats = [f"trial {trial.id} {why_repeated(trial)}" for trial in listed if trial.repeat_of is not None]
    lines += _listing("Repeats", repeats)
    if new and len(new) < (n or study.problem.batch_size):
        lines.append(
            f"No more points {'are known to be safe' if study.problem.safety else 'were left to try'}."
        )
    if elsewhere:
        lines.append(f"Also waiting for results: {_ranges(elsewhere)}. See `suggest --pending` and `cancel`.")
    if (budget := study.problem.budget) and study.budget_used > budget:
        lines.append(f"This makes {study.budget_used} trials, past the budget of {budget}.")
    lines += answers.warned(warnings := study.diagnose().warnings)
    if study.problem.compared:
        lines.append(f"Make them, then: {command('compare', config)}")
    else:
        lines.append(f"Fill in the results, then: {command('tell', config, out)}")
    trials = [
        {
            "id": trial.id,
            "params": trial.params,
            "predictions": written.predictions.get(trial.id, {}),
            "repeat_of": trial.repeat_of,
            "why": trial.why,
        }
        for trial in listed
    ]
    ending = study.should_stop()
    facts = {"sheet": str(out), "new": new, "trials": trials, "elsewhere": elsewhere, "warnings": warnings}
    return Report("\n".join(lines), facts | {"should_stop": ending and ending.rule})


@app.command()
@reported
def tell(
    config: ConfigPath,
    results: Annotated[Path, typer.Argument(metavar="SHEET", help="An .xlsx or CSV file with results.")],
    ignore: Ignore = None,
    sheet: Worksheets = None,
    encoding: Encoding = None,
    overrule: Overrule = False,
    replicates: Annotated[
        bool, typer.Option("--replicates", help="Take each row without an id for a new experiment.")
    ] = False,
    as_json: AsJson = False,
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
        *([f"Ignored columns: {', '.join(told.ignored_columns):.500}"] if told.ignored_columns else []),
        *([f"Waiting for results: {_ranges(pending)}."] if pending else []),
        *([f"Lacking an outcome: {_ranges(lacking)}."] if lacking else []),
        *([] if checks.data["trusted"] is None else [checks.text]),
        *([f"You can stop here: {ending}."] if ending else []),
        *(
            [f"To repeat the leaders: {_next_plate(config)} --confirm"]
            if ending and study.problem.stopping.confirm
            else []
        ),
        f"Next: {_next_plate(config)}, or {command('best', _nearby(opened.record))}",
    ]
    return Report(
        "\n".join(lines),
        facts | {"waiting": waiting, "should_stop": ending and ending.rule, "diagnosis": checks.data},
    )


@app.command()
@reported
def cancel(
    config: ConfigPath,
    ids: Annotated[list[int], typer.Argument(metavar="ID...", help="Pending trials.")],
    as_json: AsJson = False,
) -> Report:
    """Withdraw trials that will not be run, all or none."""
    study = Config(config).open()
    with study.transaction():
        for trial_id in ids:
            study.cancel(trial_id)
    cancelled = sorted(set(ids))
    return Report(f"Cancelled: {_ranges(cancelled)}.", {"cancelled": cancelled, "waiting": _waiting(study)})


@app.command()
@reported
def export(record: RecordPath, out: Out, as_json: AsJson = False) -> Report:
    """Write every trial to a sheet."""
    count = sheets.export(Study.load(record), out)
    return Report(f"Wrote {out}, with {count:,} trials.", {"sheet": str(out), "trials": count})


def _ask_roles(
    data: Path, titles: Sequence[str], ignore: list[str]
) -> tuple[list[str], list[str], list[str]]:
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
    while True:
        answer = typer.prompt(
            f"Numbers of the columns to {role} (Enter for none)", "", show_default=False, err=True
        )
        if set(numbers := answer.replace(",", " ").split()) <= numbered.keys():
            return [numbered[number] for number in numbers]
        note(f"Give numbers from 1 to {len(titles)}.")


def _create(config: Path, text: str) -> None:
    try:
        with replaced(config) as file:
            file.write(text.encode())
    except OSError as error:
        raise BostratError(f"cannot write {config}: {error.strerror}") from None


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
