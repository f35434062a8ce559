"""What a trial's attempts amount to, on any executor: a result, a failure of its settings, or a loss."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bostrat.errors import SpecError, logger
from bostrat.problem import Problem, Trial
from bostrat.problem.outcomes import Reading
from bostrat.problem.results import Result, read_result, valid_text
from bostrat.problem.rows import is_blank
from bostrat.problem.trials import WALL_TIME
from bostrat.run.redaction import Redactor
from bostrat.run.worker.task import Attempt, AttemptStatus, Task


class RetryPolicy:
    """Gives a trial that is cut off up to `retries` more attempts."""

    def __init__(self, problem: Problem, retries: int, redact: Redactor) -> None:
        self._problem, self._redact = problem, redact
        self._allowed = 1 if problem.safety else 1 + retries  # what killed its process is not run again

    def run(self, trial: Trial, task: Task, run_task: Callable[[Task], Attempt]) -> Attempt | None:
        """Try a task until it is not cut off. `None` if the run is interrupted, and else as `validate`."""
        statuses = set()
        for count in range(1, self._allowed + 1):
            attempt = self.validate(trial, run_task(replace(task, attempt_id=secrets.token_hex(8))))
            if not attempt.cut_off:
                return attempt
            if task.folder.cancelled:
                return None
            statuses.add(attempt.status)
            if count < self._allowed:
                logger.warning("trial %d was cut off, and is tried again: %s", task.id, attempt.reason)
        # One kill may be anyone's doing, but a process that is killed every time brings it on itself.
        own_doing = statuses == {"killed"} and (self._allowed > 1 or self._problem.safety)
        reason = f"{attempt.reason} ({self._allowed} attempts)" if self._allowed > 1 else attempt.reason
        return replace(attempt, status="failed" if own_doing else "lost", reason=reason)

    def validate(self, trial: Trial, attempt: Attempt) -> Attempt:
        """An attempt as it may be shown and recorded. A result that cannot be used is a failure."""
        if attempt.status == "finished":
            attempt = self._checked(trial, attempt)
        elif attempt.status == "failed" and attempt.timeout:
            attempt = _with_bound(self._problem, trial, attempt)
        return replace(attempt, reason=self._redact(attempt.reason))

    def _checked(self, trial: Trial, attempt: Attempt) -> Attempt:
        problem, cells = self._problem, _by_name(self._problem, attempt)
        try:
            result = read_result(problem, cells, overrule=True)
            if not result.failure:
                _require_bounds(problem, result)
                _require_contexts(problem, trial, cells if isinstance(cells, Mapping) else {})
        except SpecError as error:
            reason = f"it gave {attempt.result!r:.500}: {error}"
            return replace(attempt, status="failed", result=None, reason=reason)
        cells = self._redacted(cells, result) if isinstance(cells, Mapping) else cells
        status: AttemptStatus = "failed" if result.failure else "finished"
        return replace(attempt, result=cells, status=status, reason=result.failure or "")

    def _redacted(self, cells: Mapping[str, Any], result: Result) -> dict[str, Any]:
        """A bound or a word that holds a secret keeps its meaning, but not its text."""
        kept = {name: cell for name, cell in cells.items() if valid_text(name) not in result.notes}
        for name, text in result.typed.items():
            if self._redact(text) != text:
                kept[name] = Reading(result.values[name], result.censored.get(name))
        return {self._redact(name): self._redact(text) for name, text in result.notes.items()} | kept


def _by_name(problem: Problem, attempt: Attempt) -> Any:
    """The result with its outcome's name, if it has one, and the measured time unless it gives its own."""
    result, others = attempt.result, [name for name in problem.measured if name != WALL_TIME]
    if isinstance(result, float | str) and len(others or problem.measured) == 1:
        result = {(others or problem.measured)[0]: result}
    elif result is None and not others:
        result = {}
    is_timed = WALL_TIME in problem.all_outcomes and isinstance(result, Mapping)
    return {WALL_TIME: attempt.seconds, **result} if is_timed else result


def _require_bounds(problem: Problem, result: Result) -> None:
    for name, outcome in problem.outcomes.items():
        if name in result.values and (doubt := outcome.doubt(result.values[name])):
            raise SpecError(f"{name} = {result.values[name]:g} {doubt}; if that can be, widen its bounds")


def _require_contexts(problem: Problem, trial: Trial, cells: Mapping[str, Any]) -> None:
    observed = {name: cells[name] for name in problem.contexts if not is_blank(cells.get(name))}
    if unknown := [name for name in trial.assumed if name not in observed]:
        raise SpecError(
            f"the result has no {unknown[0]!r}; give the value of each context beside the outcomes"
        )
    if observed:
        problem.space.accept(trial.params | observed)


def _with_bound(problem: Problem, trial: Trial, attempt: Attempt) -> Attempt:
    """A trial that timed out took longer than that. It is complete if there is nothing else to tell."""
    if WALL_TIME not in problem.measured or (problem.safety and WALL_TIME in problem.criteria):
        return attempt
    shown = {WALL_TIME: f">{attempt.timeout:.15g}"}
    if problem.all_outcomes[WALL_TIME].doubt(attempt.timeout or 0):
        return attempt
    if len(problem.measured) > 1 or trial.assumed:
        return replace(attempt, result=shown)
    return replace(attempt, status="finished", result=shown, reason="")
