"""Writing each trial's last attempt to the record."""

import threading
from collections.abc import Callable

from bostrat.errors import RecordError, logger
from bostrat.problem import Execution, Trial
from bostrat.run.options import Options
from bostrat.run.outages import is_probe
from bostrat.run.worker.task import REPORT_ORDER, Attempt
from bostrat.study import Study


class Recorder:
    """Any thread may call it, so that a result is on disk as soon as it is known."""

    def __init__(self, study: Study, options: Options, on_change: Callable[[Trial], None]) -> None:
        self._study, self._options, self._on_change = study, options, on_change
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def record(self, trial: Trial, attempt: Attempt) -> None:
        """Settle a trial with an attempt that has been validated."""
        with self._lock:
            if attempt.failed:
                logger.warning("trial %d failed: %s", trial.id, attempt.reason)
            if (warning := self._curve_warning(attempt)) and warning not in self._warned:
                self._warned.add(warning)
                logger.warning("trial %d %s", trial.id, warning)
            try:
                with self._study.transaction():
                    self._settle(trial, attempt)
            except RecordError:
                if attempt.status == "finished":  # its folder may be on the same full disk
                    logger.warning("trial %d is not recorded yet; it gave %s", trial.id, _numbers(attempt))
                raise
            self._on_change(self._study.trial(trial.id))

    def announce(self, trial_id: int) -> None:
        """Pass on that a trial's failure was taken back."""
        with self._lock:
            self._on_change(self._study.trial(trial_id))

    def _settle(self, trial: Trial, attempt: Attempt) -> None:
        study, budget = self._study, self._study.problem.budget
        execution = Execution.from_dict({name: getattr(attempt, name) for name in Execution.model_fields})
        past_budget = budget and study.budget_used > budget - study.problem.stopping.reserved
        if study.trial(trial.id).settled:
            logger.warning("trial %d was told elsewhere meanwhile, and keeps that result", trial.id)
        elif is_probe(trial) and (attempt.failed or past_budget):
            study.cancel(trial.id)
        elif attempt.status == "stopped":
            study.stop(trial.id, execution)
        elif attempt.status == "failed" and attempt.timeout:
            study.fail(trial.id, attempt.reason, execution=execution, measured=attempt.result)
        elif attempt.result is not None:  # NaN too, for the values beside it
            study.tell(trial.id, attempt.result, execution=execution)
        else:
            study.fail(trial.id, attempt.reason, learn=attempt.status == "failed", execution=execution)

    def _curve_warning(self, attempt: Attempt) -> str | None:
        """What keeps early stopping from working, though nothing fails."""
        options = self._options
        if attempt.swapped:
            return f"seems to report its value and step in each other's place; {REPORT_ORDER}"
        if (
            attempt.status != "finished"
            or attempt.curve
            or attempt.timeout
            or not (options.stop or options.progress)
        ):
            return None
        if options.progress:
            cause = "the `progress` pattern matched no line with a number"
        elif options.command is not None:
            cause = 'print lines such as {"step": 3, "loss": 0.4}, or give a `progress` pattern'
        else:
            cause = "give the function a parameter `trial`, and call trial.report(step, value)"
        return f"reported no intermediate value, so none can be stopped early: {cause}"


def _numbers(attempt: Attempt) -> object:
    """Its result without any text, which may hold a secret."""
    if not isinstance(attempt.result, dict):
        return attempt.result
    return {name: value for name, value in attempt.result.items() if isinstance(value, int | float)}
