"""What a trial's attempts amount to, on any executor: a result, a failure of its settings, or a loss."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bostrat.errors import SpecError, logger
from bostrat.problem import Problem
from bostrat.problem.results import read_result
from bostrat.problem.trials import WALL_TIME
from bostrat.run.redaction import Redactor
from bostrat.run.worker.task import Attempt, Task


class RetryPolicy:
    """Gives a trial that is cut off up to `retries` more attempts."""

    def __init__(self, problem: Problem, retries: int, redact: Redactor) -> None:
        self._problem, self._redact = problem, redact
        self._allowed = 1 if problem.safety else 1 + retries  # what killed its process is not run again

    def run(self, task: Task, run_task: Callable[[Task], Attempt]) -> Attempt | None:
        """Try a task until it is not cut off. `None` if the run is interrupted, and else as `validate`."""
        statuses = set()
        for count in range(1, self._allowed + 1):
            attempt = self.validate(run_task(replace(task, attempt_id=secrets.token_hex(8))))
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

    def validate(self, attempt: Attempt) -> Attempt:
        """An attempt as it may be shown and recorded. A result that cannot be used is a failure."""
        if attempt.status == "finished":
            attempt = _checked(self._problem, attempt)
        return replace(attempt, reason=self._redact(attempt.reason))


def _checked(problem: Problem, attempt: Attempt) -> Attempt:
    result = _with_wall_time(problem, attempt) if WALL_TIME in problem.measured else attempt.result
    try:
        failure = read_result(problem, result).failure
    except SpecError as error:
        reason = f"it gave {attempt.result!r:.500}: {error}"
        return replace(attempt, status="failed", result=None, reason=reason)
    return replace(attempt, result=result, status="failed" if failure else "finished", reason=failure or "")


def _with_wall_time(problem: Problem, attempt: Attempt) -> Any:
    """The result, with the measured time unless it gives its own."""
    result, others = attempt.result, [name for name in problem.measured if name != WALL_TIME]
    if isinstance(result, float) and len(others) == 1:
        result = {others[0]: result}
    elif result is None and not others:
        result = {}
    return {WALL_TIME: attempt.seconds, **result} if isinstance(result, Mapping) else result
