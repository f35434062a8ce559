"""Comparing trials at a prompt. See docs/preferences.md."""

from typing import Annotated

import typer
from typer import Option

from bostrat.cli import answers
from bostrat.cli.commands import ConfigPath, subcommand
from bostrat.cli.output import Report, note, table
from bostrat.errors import SpaceExhausted
from bostrat.problem import Problem, Trial
from bostrat.run.config import Config
from bostrat.study import Study

_QUESTION = "Which is better? 1, 2, = for neither, q to quit"
_ANSWERS = ("1", "2", "=", "q")


@subcommand
def compare(
    config: ConfigPath,
    n: Annotated[int | None, Option("-n", min=1, help="How many pairs. [default: until you quit]")] = None,
) -> Report:
    """Say which of two trials is better. Each answer is saved at once."""
    study, made = Config(config).open(), 0
    while made != n and (pair := _next_pair(study, after_others=made > 0)):
        note(_side_by_side(study.problem, *pair))
        if (answer := _answer()) == "q":
            break
        study.compare(*(pair[::-1] if answer == "2" else pair), tie=answer == "=")
        made += 1
    found = answers.recommendation(study) if study.comparisons else Report("", None)
    text = f"Comparisons: {made} new, {len(study.comparisons)} in all.\n\n{found.text}"
    return Report(text.rstrip(), {"new": made, "comparisons": len(study.comparisons), "best": found.data})


def _next_pair(study: Study, *, after_others: bool) -> tuple[Trial, Trial] | None:
    waiting = any(trial.admissible for trial in study.pending)
    if study.problem.compared and not waiting and (ending := study.should_stop()):
        note(f"Finished: {ending}")
        study.end(ending)
        return None
    try:
        return study.pair()
    except SpaceExhausted as error:
        if not after_others:
            raise
        note(f"Finished: {error}")
        return None


def _side_by_side(problem: Problem, *pair: Trial) -> str:
    cells = [trial.params | trial.values for trial in pair]
    shown = {name for each in cells for name in each}
    names = [name for name in (*problem.objectives, *problem.parameters) if name in shown]
    rows = [[name, *(each.get(name, "") for each in cells)] for name in names]
    return "\n" + table([["", *(f"[{n}] trial {trial.id}" for n, trial in enumerate(pair, 1))], *rows])


def _answer() -> str:
    """The end of the input, or Ctrl-C, counts as quitting."""
    try:
        while (answer := str(typer.prompt(_QUESTION, err=True)).strip().lower()) not in _ANSWERS:
            note(f"Answer with one of: {' '.join(_ANSWERS)}")
    except typer.Abort:
        return "q"
    return answer
