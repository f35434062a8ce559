"""Workers as processes of this machine."""

import os
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import suppress
lazy import resource

lazy from loky import cpu_count

from bostrat.errors import trying_to
from bostrat.run.evaluator import Evaluator
from bostrat.run.executors.base import CANCEL_SECONDS, ParallelExecutor
from bostrat.run.worker.function import Call
from bostrat.run.worker.processes import WorkerProcess, end_processes
from bostrat.run.worker.runner import run_task
from bostrat.run.worker.task import Attempt, AttemptStatus, Task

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


class LocalExecutor(ParallelExecutor):
    """A reusable process for each of `count` workers."""

    def __init__(self, count: int, evaluator: Evaluator) -> None:
        super().__init__(count)
        self._evaluator, self._env = evaluator, _shared_cores(count)
        self._processes: dict[int, WorkerProcess] = {}
        _allow_open_files(_FILES_PER_WORKER * count)

    def start(self, needed: float) -> None:
        """Ahead of the first ask, so that they start while torch loads."""
        for worker in range(int(min(needed, self.count))):
            self._start(worker)

    def _start(self, worker: int) -> WorkerProcess:
        env = self._env | self._evaluator.function_env(worker)
        with trying_to(f"start worker {worker}", advice="use fewer"):
            process = self._processes[worker] = WorkerProcess(env, outlives_parent=True)
            process.submit(self._evaluator.warm_up)
        return process

    def _dispatch(self, task: Task) -> Future[Attempt]:
        if process := self._processes.get(task.worker):
            with suppress(BrokenExecutor):  # it died while idle, which is no trial's loss
                return process.submit(run_task, task)
        return self._start(task.worker).submit(run_task, task)

    def _handle_death(self, task: Task) -> AttemptStatus:
        """A function runs in the worker's own process, and so may have brought it down."""
        with self._submitting:
            process = self._processes.pop(task.worker)
        process.kill()
        return "killed" if isinstance(task.work, Call) else "lost"

    def _shut_down(self, unfinished: dict[Future[Attempt], Task]) -> None:
        processes = list(self._processes.values())
        markers = {process.marker for process in processes}
        # A worker that supervises a child sees the cancellation, and clears up by itself.
        supervising = [future for future, task in unfinished.items() if not isinstance(task.work, Call)]
        wait(supervising, CANCEL_SECONDS)
        if not all(future.done() for future in unfinished):
            end_processes(markers | {task.folder.marker for task in unfinished.values()})
        wait([self._threads.submit(process.close) for process in processes], _EXIT_SECONDS)
        end_processes(markers)


def _allow_open_files(count: int) -> None:
    """The usual limit is too low for the pipes of a hundred workers."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 2 * count:
        raised = soft + count if hard < 0 else min(soft + count, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))


def _shared_cores(workers: int) -> dict[str, str]:
    """Left alone, the numerical libraries of each worker would start a thread for every core."""
    if workers == 1 or any(name in os.environ for name in _THREAD_VARIABLES):
        return {}
    return dict.fromkeys(_THREAD_VARIABLES, str(max(1, cpu_count() // workers)))
