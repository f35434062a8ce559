"""Ask, evaluate and tell until the budget is spent: one trial at a time, in batches, or asynchronously."""

import json
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

from bostrat.errors import BostratError, SpaceExhausted, SpecError, logger
from bostrat.problem import Ending, Problem, Trial
from bostrat.problem.stopping_rules import Stopping
from bostrat.problem.trials import CONFIRMING, budgeted, costs
from bostrat.run.attempts import RetryPolicy
from bostrat.run.checkpoints import CheckpointIndex
from bostrat.run.evaluator import Evaluator
from bostrat.run.executors import open_executor
from bostrat.run.executors.base import TrialExecutor
from bostrat.run.folders import TrialFolders, trial_folders
from bostrat.run.outages import OutageMonitor, is_probe
from bostrat.run.pruners import PrunerFactory
from bostrat.run.recorder import Recorder
from bostrat.run.worker.signals import exit_on_signals, sigterms
from bostrat.run.worker.task import Attempt, Task
from bostrat.strategy.auto import LARGE_BATCH
from bostrat.study import Study, stopping

_FREE_TRIALS = 100
_SHOWN_LINES = 12
_FEW, _QUICK_ASK_SECONDS = 4, 1.0
"""While asks are quick, free workers are served a few at a time. A slow fit is better shared by all."""


def require_budget(problem: Problem) -> None:
    if problem.compared:
        message = "an objective that is compared needs a person; use `bostrat compare`"
        raise SpecError(message, ("objectives",))
    if not problem.is_limited:
        message = "a run needs a budget: the number of evaluations, a cost_budget, or stopping.seconds"
        raise SpecError(message, ("budget",))


def run(study: Study, evaluator: Evaluator, on_change: Callable[[Trial], None] = lambda _: None) -> Ending:
    """Finish the trials that an earlier run left pending, then new ones, and say why it ended.

    Args:
        study: One whose record the caller has claimed.
        evaluator: What evaluates the trials, and where.
        on_change: Called with each trial that ends, or whose failure is taken back.
    """
    with exit_on_signals(), trial_folders(study, evaluator.folder) as folders:
        return _Loop(study, evaluator, folders, on_change).run()


class _Loop:
    """One run of a study. It keeps the executor's workers supplied with trials."""

    def __init__(
        self, study: Study, evaluator: Evaluator, folders: TrialFolders, on_change: Callable[[Trial], None]
    ) -> None:
        self._study, self._evaluator, self._folders = study, evaluator, folders
        self._options, problem = evaluator.options, study.problem
        self._retries = RetryPolicy(problem, self._options.retries, evaluator.redact)
        self._recorder = Recorder(study, self._options, on_change)
        for trial in study.pending:
            self._recover(trial)
        self._outages = OutageMonitor(study, self._options.patience, self._recorder.announce)
        self._checkpoints = CheckpointIndex(problem)
        stop = self._options.stop
        self._pruners = stop and PrunerFactory(stop, problem, folders.root / "curves")
        for trial in study.trials:
            self._observe(trial)
        self._queue: deque[Trial] = deque()
        self._running: dict[Future[Attempt | None], Task] = {}
        self._probe: Trial | None = None
        self._ending = stopping.exhaustion(problem)
        self._asking, self._confirming = True, False
        self._deadline = time.monotonic() + (problem.stopping.seconds or math.inf)
        self._ask_seconds = math.inf

    def run(self) -> Ending:
        needed = len(self._study.pending) + self._trials_left() + self._study.problem.stopping.reserved
        with open_executor(
            self._evaluator, needed + self._outages.needs_last_check, self._folders
        ) as executor:
            self._drain(executor)
            if self._needs_confirmation():
                self._asking, self._confirming = False, True
                self._study.confirm()
                self._drain(executor)
        self._study.end(self._ending)
        return self._ending

    def _recover(self, trial: Trial) -> None:
        """Record what an earlier run's worker left, but for a failure, as the script may be fixed by now."""
        folder = self._folders[trial.id]
        if saved := folder.saved_attempt(self._key(trial)):
            attempt = self._retries.validate(trial, Attempt(**saved))
            if not attempt.failed or self._study.problem.safety:
                self._recorder.record(trial, attempt)
                return
            folder.discard_attempt()
        if is_probe(trial) or not trial.admissible:
            self._study.cancel(trial.id)
            folder.cancel()  # a killed run's worker may still be at it
        if not trial.admissible:
            logger.warning("trial %d is cancelled, as the problem no longer allows it", trial.id)

    def _drain(self, executor: TrialExecutor) -> None:
        while True:
            self._collect()
            if len(self._running) < executor.count and self._fill_queue(executor):
                self._launch(executor)
            elif self._running:
                wait(self._running, return_when=FIRST_COMPLETED)
            elif not (self._outages.needs_last_check and self._open_probe()):
                self._outages.finish(self._log_excerpt)
                return

    def _needs_confirmation(self) -> bool:
        """Once only, however often a finished run is started again."""
        if not self._study.problem.stopping.confirm or self._ending == stopping.TIME:
            return False
        asked = [trial for trial in budgeted(self._study.trials) if not is_probe(trial)]
        return bool(asked) and asked[-1].why != CONFIRMING

    def _collect(self) -> None:
        for future in [future for future in self._running if future.done()]:
            attempt, trial = future.result(), self._study.trial(self._running.pop(future).id)
            self._observe(trial)
            if is_probe(trial):
                self._probe = None
            if attempt and attempt.failed:
                self._outages.failed(trial, attempt.reason)
            elif attempt and self._outages.worked(trial):
                self._asking = not self._confirming  # those failures may have met a stopping rule

    def _fill_queue(self, executor: TrialExecutor) -> bool:
        """Whether there is a trial to launch. Pending ones come before new ones."""
        if self._outages.suspects_outage and not self._probe:
            return self._open_probe()
        if self._probe:
            return self._probe in self._queue
        if time.monotonic() > self._deadline and (self._queue or self._waiting() or self._may_ask()):
            self._ending = stopping.TIME
            return False
        if not self._queue:
            self._queue.extend(self._waiting() or self._ask(executor))
        return bool(self._queue)

    def _open_probe(self) -> bool:
        """Whether there is one. Nothing else starts until it has ended."""
        if probe := self._outages.probe():
            self._probe, self._queue = probe, deque([probe])
        return probe is not None

    def _waiting(self) -> list[Trial]:
        """The pending trials that nobody has taken, as far as the budget goes: it may have been lowered."""
        taken = {task.id for task in self._running.values()}
        pending = [trial for trial in self._study.pending if trial.id not in taken]
        surplus = self._study.budget_used - (self._study.problem.budget or math.inf)
        return pending[: -int(surplus)] if surplus > 0 else pending

    def _launch(self, executor: TrialExecutor) -> None:
        self._collect()  # what ended during the ask may be an ancestor or a peer
        free = set(range(executor.count)) - {task.worker for task in self._running.values()}
        while self._queue and free:
            trial = self._queue.popleft()
            if self._study.trial(trial.id).status == "pending":  # another process may have settled it
                # Its old worker may still be at work, and hold the GPU that goes with its number.
                earlier = self._folders[trial.id].worker
                free.remove(worker := earlier if earlier is not None and earlier in free else min(free))
                task = self._task(trial, worker, executor)
                self._outages.started(trial)
                self._running[executor.submit(self._evaluate, executor, trial, task)] = task
            elif trial == self._probe:
                self._probe = None

    def _ask(self, executor: TrialExecutor) -> list[Trial]:
        problem = self._study.problem
        shares = problem.batch_limits or any(parameter.shared for parameter in problem.parameters.values())
        if self._options.synchronous or shares or executor.count == 1:
            batch = problem.batch_size if problem.batch_size > 1 else executor.count
            n = 0 if self._running else min(batch, self._trials_left())
        else:
            n = min(executor.count - len(self._running), self._trials_left(), self._affordable())
            # Workers that start together end together, and then all wait for the last point of each ask.
            if n < LARGE_BATCH and self._ask_seconds < _QUICK_ASK_SECONDS:
                n = min(n, _FEW)
        if not (n and self._may_ask()):
            return []
        started = time.monotonic()
        try:
            return self._study.ask(int(n))
        except SpaceExhausted as error:
            self._ending = stopping.exhaustion(problem, str(error))
            return []
        finally:
            self._ask_seconds = time.monotonic() - started

    def _may_ask(self) -> bool:
        """A rule that is met once holds for the rest of the run, whatever the last trials bring."""
        has_rules = self._study.problem.stopping != Stopping()
        if self._asking and has_rules and (ending := self._study.should_stop()):
            self._ending, self._asking = ending, False
        return self._asking and self._trials_left() > 0

    def _trials_left(self) -> float:
        """How many more trials the budgets allow. Pending ones count against both."""
        problem, used = self._study.problem, self._study.budget_used
        spent = self._study.cost_used if problem.cost_budget else 0
        if ending := stopping.spent_budget(problem, used, spent):
            self._ending = ending if self._asking else self._ending
            return 0
        endless = not (problem.budget or problem.stopping.seconds)
        if endless and used - len(self._running) >= _FREE_TRIALS and not spent > 0:
            raise BostratError(
                f"{used} trials have cost {spent:g}, so the cost_budget would never end the run; set a budget"
            )
        return (problem.budget or math.inf) - problem.stopping.reserved - used

    def _affordable(self) -> float:
        """How many to ask for at once, so that only the last of them is likely to pass the cost budget."""
        problem = self._study.problem
        if problem.cost_budget is None:
            return math.inf
        if not (charges := costs(problem, budgeted(self._study.trials))):
            return math.inf if problem.measured_cost else 1
        if (dearest := max(charges)) <= 0:
            return math.inf
        return max(0, math.ceil((problem.cost_budget - sum(charges)) / dearest))

    def _task(self, trial: Trial, worker: int, executor: TrialExecutor) -> Task:
        folder = self._folders[trial.id]
        folder.uncancel()
        running = [task.id for task in self._running.values()] if executor.count > 1 else None
        checkpoints = (self._folders[each].checkpoint for each in self._checkpoints.ancestors(trial))
        return Task(
            trial.id,
            trial.params,
            worker,
            folder,
            self._evaluator.work(trial, worker, folder),
            self._options.timeout,
            self._pruners.for_trial(trial, running) if self._pruners else None,
            next((checkpoint for checkpoint in checkpoints if checkpoint.is_dir()), None),
            self._key(trial),
        )

    def _key(self, trial: Trial) -> str:
        """A retry needs a new outcome, as does a new command. A record from a backup may reuse an id."""
        evaluation = self._study.evaluation
        fields = evaluation and evaluation.model_dump(exclude={"record", "scripts"})
        return json.dumps([trial.params, len(trial.former), fields], sort_keys=True)

    def _evaluate(self, executor: TrialExecutor, trial: Trial, task: Task) -> Attempt | None:
        before = sigterms.count()
        attempt = self._retries.run(trial, task, executor.run_task)
        # A scheduler ends the run together with its local workers, which may go first.
        if attempt is None or (attempt.failed and sigterms.count() > before):
            return None
        self._recorder.record(trial, attempt)
        return attempt

    def _observe(self, trial: Trial) -> None:
        self._checkpoints.observe(trial)
        if self._pruners:
            self._pruners.observe(trial)

    def _log_excerpt(self, trial_id: int) -> list[str]:
        """The end of a trial's log, and where the rest is."""
        folder = self._folders[trial_id]
        log = folder.log("stderr").tail(_SHOWN_LINES) or folder.log("stdout").tail(_SHOWN_LINES)
        place = [f"Its settings and logs are in {folder.path}"] if self._folders.lasting else []
        return [*(f"    {self._evaluator.redact(line)}" for line in log), *place]
