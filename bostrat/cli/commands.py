"""The commands and their options."""

import atexit
import gc
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from bostrat.cli import answers, reports
from bostrat.cli.output import Report, reported, stop
from bostrat.cli.progress import showing_progress
from bostrat.run import loop
from bostrat.run.config import Config
from bostrat.run.imports import allow_imports_from
from bostrat.run.worker.signals import Terminated
from bostrat.shell import command
from bostrat.study import Study
from bostrat.study.replay import replay as replay_record

INTERRUPTED = 130
"""The exit code that shells give to Ctrl-C."""

# Typer's panels would fold long paths, and read them as markup.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)

ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file that describes the run.")]
RecordPath = Annotated[Path, typer.Argument(metavar="RECORD", help="The JSON Lines file that a run wrote.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def _trust(trusted: bool) -> bool:
    if trusted:
        allow_imports_from(Path.cwd())
    return trusted


Trust = Annotated[
    bool,
    typer.Option("--trust", callback=_trust, help="Import the record's plug-ins, which runs their code."),
]
Device = Annotated[str | None, typer.Option(help="cpu or cuda, in place of the recorded device.")]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bostrat {metadata.version('bostrat')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian optimisation for expensive experiments."""


@app.command()
@reported
def run(
    config: ConfigPath,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Evaluate the failed trials again, at no cost in budget.")
    ] = False,
    keep_results: Annotated[
        bool, typer.Option("--keep-results", help="Let earlier results count, though `evaluate` has changed.")
    ] = False,
    as_json: AsJson = False,
) -> Report:
    """Run a config to its end. Run it again to resume."""
    try:
        with Config(config).start(keep_results=keep_results, retry_failed=retry_failed) as (study, evaluator):
            if evaluator.in_process:  # only the last collection flushes a file that the function keeps open
                atexit.unregister(gc.freeze)
            with showing_progress(study) as on_change:
                ending = loop.run(study, evaluator, on_change)
        return reports.summary(study, ending)
    except (KeyboardInterrupt, Terminated) as interruption:
        again = command("run", config)
        code = int(getattr(interruption, "code", INTERRUPTED))
        stop(f"Interrupted. Every finished result is saved; resume with: {again}", code)


@app.command()
@reported
def check(config: ConfigPath, as_json: AsJson = False) -> Report:
    """Validate a config, and explain its recipe."""
    checked = Config(config)
    trials, changes = checked.compare_with_record()
    evaluator = checked.import_code()
    checked.read_lenders()
    return reports.verdict(checked, trials, changes, evaluator)


@app.command()
@reported
def status(record: RecordPath, as_json: AsJson = False) -> Report:
    """Show a run's progress, even while it runs."""
    return reports.status(Study.load(record))


@app.command()
@reported
def best(
    record: RecordPath,
    optimum: Annotated[
        bool, typer.Option("--optimum", help="The model's optimum, evaluated or not.")
    ] = False,
    trust: Trust = False,
    device: Device = None,
    as_json: AsJson = False,
) -> Report:
    """Recommend settings, or show the front."""
    return answers.recommendation(Study.load(record, trust=trust, device=device), evaluated=not optimum)


@app.command()
@reported
def diagnose(
    record: RecordPath, trust: Trust = False, device: Device = None, as_json: AsJson = False
) -> Report:
    """Say whether the model can be trusted, and what to do if not."""
    return answers.model_checks(Study.load(record, trust=trust, device=device), full=True)


@app.command()
@reported
def report(
    record: RecordPath,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The page to write.")] = Path(
        "report.html"
    ),
    trust: Trust = False,
    device: Device = None,
    as_json: AsJson = False,
) -> Report:
    """Write the answer, the model checks, plots and trials as one page that works offline."""
    from bostrat.reports.page import report as write  # only this command pays for Plotly

    write(Study.load(record, trust=trust, device=device), out)
    return Report(f"Wrote {out}.", {"report": str(out)})


@app.command()
@reported
def replay(
    record: RecordPath, trust: Trust = False, device: Device = None, as_json: AsJson = False
) -> Report:
    """Check that every suggestion can be reproduced."""
    result = replay_record(record, trust=trust, device=device)
    return Report(str(result), {"ok": result.ok, **asdict(result)}, result.ok)


@app.command()
@reported
def env(record: RecordPath, as_json: AsJson = False) -> Report:
    """Print the requirements that reproduce a record."""
    environment = Study.load(record).environment
    return Report(environment.requirements(), environment.to_dict())


@app.command()
@reported
def recipes(
    name: Annotated[str | None, typer.Argument(help="A recipe to show in full.")] = None,
    as_json: AsJson = False,
) -> Report:
    """List the recipes, or show the settings of one."""
    return reports.recipes() if name is None else reports.recipe(name)
