"""A run's progress: a bar in a terminal, and a line per result in a log."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bostrat.cli.output import note, printable
from bostrat.problem import Problem, Trial
from bostrat.problem.front import best_observed
from bostrat.problem.trials import budgeted, costs
from bostrat.study import Study


@contextmanager
def showing_progress(study: Study) -> Iterator[Callable[[Trial], None]]:
    """Gives the function to call with each result."""
    from rich.console import Console  # only `run` pays for these imports
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    tally = _Tally(study.problem, study.trials)

    def log(trial: Trial) -> None:
        tally.add(trial)
        _explain(trial)
        if trial.settled:
            note(str(tally))

    if not console.is_interactive:
        yield log
        return
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(printable(str(tally)), total=1)
        bar.update(task, completed=tally.share)

        def draw(trial: Trial) -> None:
            _explain(trial)
            bar.update(task, completed=tally.add(trial).share, description=printable(str(tally)))

        yield draw


def _explain(trial: Trial) -> None:
    if trial.settled and trial.repeat_of is not None:
        note(f"trial {trial.id} repeated trial {trial.repeat_of}: {trial.why}")


class _Tally:
    """Kept up result by result, so that a long run's progress costs no more than a short one's."""

    def __init__(self, problem: Problem, trials: list[Trial]) -> None:
        done = [trial for trial in budgeted(trials) if trial.settled]
        self._problem = problem
        self._costs = {trial.id: cost for trial, cost in zip(done, costs(problem, done), strict=True)}
        self._best = best_observed(problem, trials)
        self._spent = sum(self._costs.values())

    def add(self, trial: Trial) -> _Tally:
        """A trial that has ended, or whose failure was taken back."""
        self._spent -= self._costs.pop(trial.id, 0)
        if trial.settled:
            (self._costs[trial.id],) = costs(self._problem, [trial])
            self._spent += self._costs[trial.id]
        self._best = best_observed(self._problem, [*self._best, trial])
        return self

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
        if best:
            parts.append(
                f"{len(best)} on the front" if others else f"best {name} so far {best[0].values[name]:.6g}"
            )
        return ", ".join(parts)
