"""Where tasks run: in this process, in local processes, or on an executor."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import closing, contextmanager, suppress
from typing import Any

from bostrat.errors import BostratError
from bostrat.run.clusters import connected
from bostrat.run.evaluator import Evaluator
from bostrat.run.folders import Folders
from bostrat.run.options import Cluster
from bostrat.run.worker.function import Call
from bostrat.run.worker.perform import perform
from bostrat.run.worker.processes import GRACE_SECONDS, Sandbox, cause_of_death, end_processes
from bostrat.run.worker.task import Outcome, Status, Task

_NOTICE_SECONDS = 2 * GRACE_SECONDS
_EXIT_SECONDS = 30
"""For an idle worker's exit handlers, which may be uploading logs."""
_FILES_PER_WORKER = 16
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)


class Workers:
    """One worker: this very thread, so that any function can be used, and a debugger works."""

    count = 1

    def attend[Value](self, duty: Callable[..., Value], *arguments: Any) -> Future[Value]:
        """Start a duty, which may call `perform`."""
        done: Future[Value] = Future()
        done.set_result(duty(*arguments))
        return done

    def perform(self, task: Task) -> Outcome:
        return perform(task)

    def close(self) -> None:
        """End whatever still runs. Its trial stays pending."""


class _Parallel(Workers, ABC):
    """A thread attends each running trial, so that its result is recorded even during a slow ask."""

    def __init__(self, count: int, broken: Future[Any] | None = None) -> None:
        """`broken` is given an error when no task can be run any more."""
        self.count, self._broken = count, broken or Future()
        self._attendants = ThreadPoolExecutor(count, thread_name_prefix="bostrat")
        self._submitted: dict[Future[Outcome], Task] = {}
        self._closed: Future[Any] = Future()
        self._submitting = threading.Lock()

    def attend[Value](self, duty: Callable[..., Value], *arguments: Any) -> Future[Value]:
        return self._attendants.submit(duty, *arguments)

    def perform(self, task: Task) -> Outcome:
        with self._submitting:
            if self._closed.done():
                raise CancelledError
            self._submitted[future := self._submit(task)] = task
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
            self._clear_up(task)
            return Outcome(self._status_of_death(task), cause_of_death(error), worker=task.worker)

    def close(self) -> None:
        with self._submitting:
            unfinished = {future: task for future, task in self._submitted.items() if not future.done()}
            self._closed.set_result(None)
        for task in unfinished.values():
            task.folder.cancel()
        self._release(unfinished)
        self._attendants.shutdown()

    @abstractmethod
    def _submit(self, task: Task) -> Future[Outcome]: ...

    def _status_of_death(self, task: Task) -> Status:
        return "lost"

    def _clear_up(self, task: Task) -> None:
        """End what a lost worker left running, if that is on this machine."""
        end_processes({task.folder.marker})

    @abstractmethod
    def _release(self, unfinished: dict[Future[Outcome], Task]) -> None: ...


class _Local(_Parallel):
    def __init__(self, count: int, evaluator: Evaluator) -> None:
        super().__init__(count)
        self._evaluator, self._env = evaluator, _shared_cores(count)
        self._sandboxes: dict[int, Sandbox] = {}
        _allow_open_files(_FILES_PER_WORKER * count)

    def start(self, needed: float) -> None:
        """Ahead of the first ask, so that they start while torch loads."""
        for worker in range(int(min(needed, self.count))):
            self._start(worker)

    def _start(self, worker: int) -> Sandbox:
        env = self._env | self._evaluator.function_env(worker)
        try:
            sandbox = self._sandboxes[worker] = Sandbox(env, outlives_parent=True)
            sandbox.submit(self._evaluator.warm_up)
        except OSError as error:
            raise BostratError(f"cannot start worker {worker}: {error.strerror}; use fewer") from None
        return sandbox

    def _submit(self, task: Task) -> Future[Outcome]:
        if sandbox := self._sandboxes.get(task.worker):
            with suppress(BrokenExecutor):  # it died while idle, which is no trial's loss
                return sandbox.submit(perform, task)
        return self._start(task.worker).submit(perform, task)

    def _status_of_death(self, task: Task) -> Status:
        """A function runs in the worker's own process, and so may have brought it down."""
        return "killed" if isinstance(task.work, Call) else "lost"

    def _clear_up(self, task: Task) -> None:
        with self._submitting:
            sandbox = self._sandboxes.pop(task.worker)
        sandbox.kill()

    def _release(self, unfinished: dict[Future[Outcome], Task]) -> None:
        sandboxes = list(self._sandboxes.values())
        markers = {sandbox.marker for sandbox in sandboxes}
        # A worker that supervises a child sees the cancellation, and clears up by itself.
        wait(
            [future for future, task in unfinished.items() if not isinstance(task.work, Call)],
            _NOTICE_SECONDS,
        )
        if not all(future.done() for future in unfinished):
            end_processes(markers | {task.folder.marker for task in unfinished.values()})
        wait([self._attendants.submit(sandbox.close) for sandbox in sandboxes], _EXIT_SECONDS)
        end_processes(markers)


class _Borrowed(_Parallel):
    """The executor is its owner's to shut down."""

    def __init__(self, count: int, executor: Executor, broken: Future[Any] | None = None) -> None:
        super().__init__(count, broken)
        self._executor = executor

    def _submit(self, task: Task) -> Future[Outcome]:
        try:
            return self._executor.submit(perform, task)
        except Exception as error:
            raise BostratError(
                f"the executor takes no more work ({cause_of_death(error)}); unfinished trials stay pending"
            ) from None

    def _release(self, unfinished: dict[Future[Outcome], Task]) -> None:
        wait([future for future in unfinished if not future.cancel()], _NOTICE_SECONDS)


@contextmanager
def hired(evaluator: Evaluator, needed: float, folders: Folders) -> Iterator[Workers]:
    """The workers that the options ask for. At most `needed` trials are left to run."""
    count, executor = evaluator.options.workers, evaluator.options.executor
    if evaluator.in_process or not needed:
        yield Workers()
    elif isinstance(executor, Cluster):
        broken: Future[Any] = Future()
        with (
            connected(executor, count, folders, broken.set_exception) as (remote, size),
            closing(_Borrowed(size, remote, broken)) as workers,
        ):
            yield workers
    elif executor:
        with closing(_Borrowed(count or getattr(executor, "_max_workers", 1), executor)) as workers:
            yield workers
    else:
        with closing(_Local(count or 1, evaluator)) as local:
            local.start(needed)
            yield local


def _allow_open_files(count: int) -> None:
    """The usual limit is too low for the pipes of a hundred workers."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 2 * count:
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (soft + count if hard < 0 else min(soft + count, hard), hard)
            )


def _shared_cores(workers: int) -> dict[str, str]:
    """Left alone, the numerical libraries of each worker would start a thread for every core."""
    from loky import cpu_count

    if workers == 1 or any(name in os.environ for name in _THREAD_VARIABLES):
        return {}
    return dict.fromkeys(_THREAD_VARIABLES, str(max(1, cpu_count() // workers)))
