"""What the loop asks of an executor, and what all parallel ones share."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

from bostrat.errors import BostratError
from bostrat.run.worker.processes import GRACE_SECONDS, cause_of_death, end_processes
from bostrat.run.worker.runner import run_task
from bostrat.run.worker.task import Attempt, AttemptStatus, Task

CANCEL_SECONDS = 2 * GRACE_SECONDS
"""How long a worker is given to notice that its trial is cancelled."""


class TrialExecutor:
    """One worker: this very thread, so that any function can be used, and a debugger works."""

    count = 1

    def submit[Value](self, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
        """Start the function that sees a trial through, which may call `run_task`."""
        done: Future[Value] = Future()
        done.set_result(function(*arguments))
        return done

    def run_task(self, task: Task) -> Attempt:
        """Make one attempt on a worker, and wait for it."""
        return run_task(task)

    def close(self) -> None:
        """End whatever still runs. Its trial stays pending."""


class ParallelExecutor(TrialExecutor, ABC):
    """A thread waits on each running trial, so that its result is recorded even during a slow ask."""

    def __init__(self, count: int, broken: Future[Any] | None = None) -> None:
        """`broken` is given an error when no task can be run any more."""
        self.count, self._broken = count, broken or Future()
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="bostrat")
        self._submitted: dict[Future[Attempt], Task] = {}
        self._closed: Future[Any] = Future()
        self._submitting = threading.Lock()

    def submit[Value](self, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
        return self._threads.submit(function, *arguments)

    def run_task(self, task: Task) -> Attempt:
        with self._submitting:
            if self._closed.done():
                raise CancelledError
            self._submitted[future := self._dispatch(task)] = task
        wait([future, self._closed, self._broken], return_when=FIRST_COMPLETED)
        if self._broken.done() and not future.done():
            self._broken.result()
        with self._submitting:
            del self._submitted[future]
        try:
            return future.result(timeout=0)
        except BostratError:
            raise
        except Exception as error:
            if self._closed.done():
                raise CancelledError from None
            return Attempt(self._handle_death(task), cause_of_death(error), worker=task.worker)

    def close(self) -> None:
        with self._submitting:
            unfinished = {future: task for future, task in self._submitted.items() if not future.done()}
            self._closed.set_result(None)
        for task in unfinished.values():
            task.folder.cancel()
        self._shut_down(unfinished)
        self._threads.shutdown()

    @abstractmethod
    def _dispatch(self, task: Task) -> Future[Attempt]: ...

    def _handle_death(self, task: Task) -> AttemptStatus:
        """End what a dead worker left running, if that is on this machine, and say how its attempt counts."""
        end_processes({task.folder.marker})
        return "lost"

    @abstractmethod
    def _shut_down(self, unfinished: dict[Future[Attempt], Task]) -> None: ...
