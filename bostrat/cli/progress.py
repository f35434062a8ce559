"""A run's progress: a bar in a terminal, and a line per result in a log."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from bostrat.cli.output import note, printable
from bostrat.problem import Problem, Trial
from bostrat.problem.desirability import Desirability
from bostrat.problem.front import best_observed, utilities
from bostrat.problem.starts import BASELINE
from bostrat.problem.trials import budgeted, costs, counting
from bostrat.study import Study


@contextmanager
def progress_display(study: Study) -> Iterator[Callable[[Trial], None]]:
    """Gives the function to call with each result."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    tally = _Tally(study.problem, study.trials)
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True)
    task = bar.add_task(printable(str(tally)), total=1)
    bar.update(task, completed=tally.share)

    def show(trial: Trial) -> None:
        tally.add(trial)
        if trial.settled and trial.repeat_of is not None:
            note(f"trial {trial.id} repeated trial {trial.repeat_of}: {trial.why}")
        if console.is_interactive:
            bar.update(task, completed=tally.share, description=printable(str(tally)))
        elif trial.settled:
            note(str(tally))

    with bar if console.is_interactive else nullcontext():
        yield show


def shown_result(trial: Trial, name: str) -> str:
    """A number to six digits, a bound or a word as it was typed, or nothing."""
    result = trial.as_typed.get(name, "")
    return result if isinstance(result, str) else f"{result:.6g}"


def desirabilities(problem: Problem, trials: Sequence[Trial], among: Sequence[Trial]) -> list[float]:
    """That of each result `among` a study's `trials`, as measured."""
    if not among:
        return []
    scores = utilities(problem, [trial.values for trial in among])
    return list(Desirability.of(problem, trials)(scores).clip(max=1).tolist())


class _Tally:
    """Kept up result by result, so that a long run's progress costs no more than a short one's."""

    def __init__(self, problem: Problem, trials: list[Trial]) -> None:
        done = [trial for trial in budgeted(trials) if trial.settled]
        self._problem = problem
        self._costs = {trial.id: cost for trial, cost in zip(done, costs(problem, done), strict=True)}
        self._best = best_observed(problem, trials)
        self._spent = sum(self._costs.values())
        self._trials = {trial.id: trial for trial in trials}
        self._feasible = set(counting(problem, trials))
        self._baseline = next((trial for trial in reversed(trials) if trial.why == BASELINE), None)

    def add(self, trial: Trial) -> None:
        """A trial that has ended, or whose failure was taken back."""
        self._spent -= self._costs.pop(trial.id, 0)
        if trial.settled:
            (self._costs[trial.id],) = costs(self._problem, [trial])
            self._spent += self._costs[trial.id]
        self._best = best_observed(self._problem, [*self._best, trial])
        self._trials[trial.id] = trial
        self._feasible.update(counting(self._problem, [trial]))
        self._baseline = trial if trial.why == BASELINE else self._baseline

    @property
    def share(self) -> float:
        problem, done = self._problem, len(self._costs)
        return max(done / (problem.budget or math.inf), self._spent / (problem.cost_budget or math.inf))

    def __str__(self) -> str:
        problem, best = self._problem, self._best
        parts = [f"trial {len(self._costs)}" + (f"/{problem.budget}" if problem.budget else "")]
        if problem.cost_budget:
            parts.append(f"cost {self._spent:g}/{problem.cost_budget:g}")
        name, *others = problem.objectives
        if problem.explores and problem.requirements:
            parts.append(f"{len(self._feasible)} within the constraints")
        elif best and others:
            if problem.is_weighted:  # whose scales may follow the worst results, so it needs them all
                top = max(desirabilities(problem, list(self._trials.values()), best))
                parts.append(f"best desirability so far {top:.3g}")
            parts.append(f"{len(best)} on the front")
        elif best:
            parts.append(f"best {name} so far {shown_result(best[0], name)}")
            if self._baseline and (usual := shown_result(self._baseline, name)):
                parts.append(f"baseline {usual}")
        return ", ".join(parts)
