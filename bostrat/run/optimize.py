"""A whole run from Python."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bostrat.errors import BostratError, SpecError
from bostrat.problem import Problem
from bostrat.run.evaluator import Evaluator
from bostrat.run.loop import require_budget, run
from bostrat.run.options import Options
from bostrat.run.start import open_for_run
from bostrat.run.worker.function import ObjectiveFunction, PicklableFunction
from bostrat.strategy import Request
from bostrat.study import Study


def optimize(
    objective: ObjectiveFunction | str | Sequence[Any],
    problem: Problem | Mapping[str, Any],
    recipe: Request = "auto",
    seed: int | None = None,
    record: str | os.PathLike[str] | None = None,
    *,
    budget: int | None = None,
    threads: int | None = None,
    device: str | None = None,
    retry_failed: bool = False,
    keep_results: bool = False,
    **evaluate: Any,
) -> Study:
    """Run a study of a function or a command to its end, resuming `record` if it exists.

    Args:
        objective: A function of the settings, or a command with `{name}` placeholders.
        problem: What varies, what is measured and what is wanted.
        recipe: The name of a recipe, that name with options, or a `Strategy`.
        seed: The seed of every random choice. By default it is the record's, or else drawn.
        record: The file that holds the run. Without one, the study stays in memory.
        budget: The number of evaluations, in place of the problem's.
        threads: How many threads the model may use.
        device: Where the model runs: `cpu`, `cuda` or `cuda:N`.
        retry_failed: Whether to evaluate the record's failed trials again, at no cost in budget.
        keep_results: Whether the record's results still count, though the objective or `env` has changed.
        **evaluate: The keys of a config's `evaluate` block, such as `workers`, `timeout` and `stop`.
            `executor` also takes any `concurrent.futures.Executor`.

    Returns:
        The finished study.

    Raises:
        OutageError: If the objective fails whatever its settings. Its `study` has the results so far.
    """
    problem = Problem.from_dict(problem)
    if budget is not None:
        problem = Problem.from_dict(problem.to_dict() | {"budget": budget})
    require_budget(problem)
    if not (callable(objective) or isinstance(objective, str | list | tuple)):
        kind = type(objective).__name__
        raise BostratError(f"the objective must be a function of the settings or a command, got {kind}")
    if misplaced := evaluate.keys() & {"function", "command"}:
        raise SpecError("pass it as the first argument", (min(misplaced),))
    load = PicklableFunction(objective) if callable(objective) else None
    options = Options.from_dict(evaluate if load else {**evaluate, "command": objective})
    evaluator = Evaluator(options, problem, Path.cwd(), load)
    if load and not (evaluator.in_process or options.executor):
        _ = load.pickled  # a function that cannot travel is refused before any record is written
    open_study = partial(Study, problem, recipe, seed, record=record, threads=threads, device=device)
    open_study(record=None)  # in memory, so that a mistake is found before any file is made
    with open_for_run(record, evaluator, open_study, keep_results, retry_failed) as study:
        run(study, evaluator)
    return study
