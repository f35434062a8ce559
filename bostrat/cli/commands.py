"""The commands and their options."""

import atexit
import functools
import gc
import inspect
import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bostrat.cli import answers, reports
from bostrat.cli.output import Report, printable, stop, warnings_shown
from bostrat.cli.progress import progress_display
from bostrat.cli.words import read_contexts
from bostrat.errors import BostratError
from bostrat.run import loop
from bostrat.run.config import Config
from bostrat.run.imports import allow_imports_from
from bostrat.run.worker.signals import Terminated
from bostrat.shell import command
from bostrat.study import Study
from bostrat.study.replay import replay as replay_record
lazy from bostrat.reports.page import report as write_report

INTERRUPTED = 130
"""The exit code that shells give to Ctrl-C."""

# Typer's panels would fold long paths, and read them as markup.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)

ConfigPath = Annotated[Path, Argument(metavar="CONFIG", help="A YAML file that describes the run.")]
RecordPath = Annotated[Path, Argument(metavar="RECORD", help="The JSON Lines file that a run wrote.")]
Page = Annotated[Path, Option("--out", "-o", metavar="FILE", help="The page to write.")]
Context = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="The value of a context. Repeat for several.")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def subcommand(function: Callable[..., Report]) -> None:
    """Add a command with a `--json` option. It prints the function's report, or else the user's mistake."""

    @functools.wraps(function)
    def wrapper(*, as_json: bool, **options: Any) -> None:
        try:
            with redirect_stdout(sys.stderr), warnings_shown():
                report = function(**options)
        except BostratError as error:
            stop(f"error: {error}", 1)
        typer.echo(json.dumps(report.data, indent=2) if as_json else printable(report.text))
        raise typer.Exit(0 if report.ok else 1)

    flag = inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=AsJson)
    parameters = [*inspect.signature(function).parameters.values(), flag]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app.command()(wrapper)


def _trust(trusted: bool) -> bool:
    if trusted:
        allow_imports_from(Path.cwd())
    return trusted


Trust = Annotated[
    bool, Option("--trust", callback=_trust, help="Import the record's plug-ins, which runs their code.")
]
Device = Annotated[str | None, Option(help="cpu or cuda, in place of the recorded device.")]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bostrat {metadata.version('bostrat')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian optimisation for expensive experiments."""


@subcommand
def run(
    config: ConfigPath,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Evaluate the failed trials again, at no cost in budget.")
    ] = False,
    keep_results: Annotated[
        bool, Option("--keep-results", help="Let earlier results count, though `evaluate` has changed.")
    ] = False,
) -> Report:
    """Run a config to its end. Run it again to resume."""
    try:
        with Config(config).start(keep_results=keep_results, retry_failed=retry_failed) as (study, evaluator):
            if evaluator.in_process:  # only the last collection flushes a file that the function keeps open
                atexit.unregister(gc.freeze)
            with progress_display(study) as on_change:
                ending = loop.run(study, evaluator, on_change)
        return reports.summary(study, ending)
    except (KeyboardInterrupt, Terminated) as interruption:
        again = command("run", config)
        code = int(getattr(interruption, "code", INTERRUPTED))
        stop(f"Interrupted. Every finished result is saved; resume with: {again}", code)


@subcommand
def check(config: ConfigPath) -> Report:
    """Validate a config, and explain its recipe."""
    checked = Config(config)
    trials, changes = checked.compare_with_record()
    evaluator = checked.import_code()
    checked.read_lenders()
    return reports.verdict(checked, trials, changes, evaluator)


@subcommand
def status(record: RecordPath) -> Report:
    """Show a run's progress, even while it runs."""
    return reports.status(Study.load(record))


@subcommand
def best(
    record: RecordPath,
    optimum: Annotated[bool, Option("--optimum", help="The model's optimum, evaluated or not.")] = False,
    context: Context = None,
    trust: Trust = False,
    device: Device = None,
) -> Report:
    """Recommend settings, or show the front."""
    study = Study.load(record, trust=trust, device=device)
    return answers.recommendation(study, evaluated=not optimum, context=read_contexts(study.problem, context))


@subcommand
def diagnose(record: RecordPath, trust: Trust = False, device: Device = None) -> Report:
    """Say whether the model can be trusted, and what to do if not."""
    return answers.model_checks(Study.load(record, trust=trust, device=device), full=True)


@subcommand
def report(
    record: RecordPath, out: Page = Path("report.html"), trust: Trust = False, device: Device = None
) -> Report:
    """Write the answer, the model checks, plots and trials as one page that works offline."""
    write_report(Study.load(record, trust=trust, device=device), out)
    return Report(f"Wrote {out}.", {"report": str(out)})


@subcommand
def replay(record: RecordPath, trust: Trust = False, device: Device = None) -> Report:
    """Check that every suggestion can be reproduced."""
    result = replay_record(record, trust=trust, device=device)
    return Report(str(result), {"ok": result.ok, **asdict(result)}, result.ok)


@subcommand
def env(record: RecordPath) -> Report:
    """Print the requirements that reproduce a record."""
    environment = Study.load(record).environment
    return Report(environment.requirements(), environment.to_dict())


@subcommand
def recipes(name: Annotated[str | None, Argument(help="A recipe to show in full.")] = None) -> Report:
    """List the recipes, or show the settings of one."""
    return reports.recipes() if name is None else reports.recipe(name)
