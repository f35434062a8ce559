"""Workers of a `concurrent.futures.Executor`: the caller's, or a Dask cluster's."""

from concurrent.futures import Executor, Future, wait
from typing import Any

from bostrat.errors import BostratError
from bostrat.run.executors.base import CANCEL_SECONDS, ParallelExecutor
from bostrat.run.worker.processes import cause_of_death
from bostrat.run.worker.runner import run_task
from bostrat.run.worker.task import Attempt, Task


class ExternalExecutor(ParallelExecutor):
    """The executor is its owner's to shut down."""

    def __init__(self, count: int, executor: Executor, broken: Future[Any] | None = None) -> None:
        super().__init__(count, broken)
        self._executor = executor

    def _dispatch(self, task: Task) -> Future[Attempt]:
        try:
            return self._executor.submit(run_task, task)
        except Exception as error:
            raise BostratError(
                f"the executor takes no more work ({cause_of_death(error)}); unfinished trials stay pending"
            ) from None

    def _shut_down(self, unfinished: dict[Future[Attempt], Task]) -> None:
        wait([future for future in unfinished if not future.cancel()], CANCEL_SECONDS)
