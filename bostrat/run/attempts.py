"""What a trial's attempts amount to, on any executor: a result, a failure of its settings, or a loss."""

import logging
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bostrat.errors import SpecError
from bostrat.problem import Problem
from bostrat.problem.trials import WALL_TIME, read_result
from bostrat.run.redaction import Redactor
from bostrat.run.worker.task import Outcome, Task

logger = logging.getLogger("bostrat")


class Attempts:
    def __init__(self, problem: Problem, retries: int, redact: Redactor) -> None:
        self._problem, self._redact = problem, redact
        self._allowed = 1 if problem.safety else 1 + retries  # what killed its process is not run again

    def run(self, task: Task, perform: Callable[[Task], Outcome]) -> Outcome | None:
        """Try a task until it is not cut off. `None` if the run is interrupted, and else as `judged`."""
        statuses = set()
        for count in range(1, self._allowed + 1):
            outcome = self.judged(perform(replace(task, attempt=secrets.token_hex(8))))
            if not outcome.cut_off:
                return outcome
            if task.folder.cancelled:
                return None
            statuses.add(outcome.status)
            if count < self._allowed:
                logger.warning("trial %d was cut off, and is tried again: %s", task.id, outcome.reason)
        # One kill may be anyone's doing, but a process that is killed every time brings it on itself.
        own_doing = statuses == {"killed"} and (self._allowed > 1 or self._problem.safety)
        reason = f"{outcome.reason} ({self._allowed} attempts)" if self._allowed > 1 else outcome.reason
        return replace(outcome, status="failed" if own_doing else "lost", reason=reason)

    def judged(self, outcome: Outcome) -> Outcome:
        """An outcome as it may be shown and recorded. A result that cannot be used is a failure."""
        if outcome.status == "finished":
            outcome = _checked(self._problem, outcome)
        return replace(outcome, reason=self._redact(outcome.reason))


def _checked(problem: Problem, outcome: Outcome) -> Outcome:
    result = _with_wall_time(problem, outcome) if WALL_TIME in problem.outcomes else outcome.result
    try:
        failure = read_result(problem, result)[1]
    except SpecError as error:
        return replace(
            outcome, status="failed", result=None, reason=f"it gave {outcome.result!r:.500}: {error}"
        )
    return replace(outcome, result=result, status="failed" if failure else "finished", reason=failure or "")


def _with_wall_time(problem: Problem, outcome: Outcome) -> Any:
    """The result, with the measured time unless it gives its own."""
    result, others = outcome.result, [name for name in problem.outcomes if name != WALL_TIME]
    if isinstance(result, float) and len(others) == 1:
        result = {others[0]: result}
    elif result is None and not others:
        result = {}
    return {WALL_TIME: outcome.seconds, **result} if isinstance(result, Mapping) else result
