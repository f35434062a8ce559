"""From outcomes to the record."""

import logging
import threading
from collections.abc import Callable

from bostrat.errors import RecordError
from bostrat.problem import Execution, Trial
from bostrat.run.options import Options
from bostrat.run.outages import is_probe
from bostrat.run.worker.task import Outcome
from bostrat.study import Study

logger = logging.getLogger("bostrat")


class Recorder:
    """Any thread may call it, so that a result is on disk as soon as it is known."""

    def __init__(self, study: Study, options: Options, on_change: Callable[[Trial], None]) -> None:
        self._study, self._options, self._on_change = study, options, on_change
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def record(self, trial: Trial, outcome: Outcome) -> None:
        """Settle a trial with an outcome that has been judged."""
        with self._lock:
            if outcome.failed:
                logger.warning("trial %d failed: %s", trial.id, outcome.reason)
            if (mistake := self._reporting_mistake(outcome)) and mistake not in self._warned:
                self._warned.add(mistake)
                logger.warning("trial %d %s", trial.id, mistake)
            try:
                with self._study.transaction():
                    self._settle(trial, outcome)
            except RecordError:
                if outcome.status == "finished":  # its folder may be on the same full disk
                    logger.warning("trial %d is not recorded yet; it gave %s", trial.id, _numbers(outcome))
                raise
            self._on_change(self._study.trial(trial.id))

    def announce(self, trial_id: int) -> None:
        """Pass on that a trial's failure was taken back."""
        with self._lock:
            self._on_change(self._study.trial(trial_id))

    def _settle(self, trial: Trial, outcome: Outcome) -> None:
        study, budget = self._study, self._study.problem.budget
        execution = Execution.from_dict({name: getattr(outcome, name) for name in Execution.model_fields})
        past_budget = budget and study.budget_used > budget - study.problem.stopping.reserved
        if study.trial(trial.id).settled:
            logger.warning("trial %d was told elsewhere meanwhile, and keeps that result", trial.id)
        elif is_probe(trial) and (outcome.failed or past_budget):
            study.cancel(trial.id)
        elif outcome.status == "stopped":
            study.stop(trial.id, execution)
        elif outcome.result is not None:  # NaN too, for the values beside it
            study.tell(trial.id, outcome.result, execution=execution)
        else:
            study.fail(trial.id, outcome.reason, learn=outcome.status == "failed", execution=execution)

    def _reporting_mistake(self, outcome: Outcome) -> str | None:
        """What keeps early stopping from working, though nothing fails."""
        options = self._options
        if outcome.swapped:
            return (
                "seems to report its value and step in each other's place; the order is report(step, value)"
            )
        if outcome.status != "finished" or outcome.curve or not (options.stop or options.progress):
            return None
        if options.progress:
            cause = "the `progress` pattern matched no line with a number"
        elif options.command is not None:
            cause = 'print lines such as {"step": 3, "loss": 0.4}, or give a `progress` pattern'
        else:
            cause = "give the function a parameter `trial`, and call trial.report(step, value)"
        return f"reported no intermediate value, so none can be stopped early: {cause}"


def _numbers(outcome: Outcome) -> object:
    """Its result without any text, which may hold a secret."""
    if not isinstance(outcome.result, dict):
        return outcome.result
    return {name: value for name, value in outcome.result.items() if isinstance(value, int | float)}
