"""Where tasks run: in this process, in local processes, on the caller's executor, or on a cluster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from bostrat.run.evaluator import Evaluator
from bostrat.run.executors import dask
from bostrat.run.executors.base import TrialExecutor
from bostrat.run.executors.external import ExternalExecutor
from bostrat.run.executors.local import LocalExecutor
from bostrat.run.folders import TrialFolders
from bostrat.run.options import Cluster


@contextmanager
def open_executor(evaluator: Evaluator, needed: float, folders: TrialFolders) -> Iterator[TrialExecutor]:
    """The executor that the options ask for. At most `needed` trials are left to run."""
    count, given = evaluator.options.workers, evaluator.options.executor
    if evaluator.in_process or not needed:
        yield TrialExecutor()
    elif isinstance(given, Cluster):
        with dask.connect(given, count, folders.root) as external:
            yield external
    elif given:
        with closing(ExternalExecutor(count or getattr(given, "_max_workers", 1), given)) as external:
            yield external
    else:
        with closing(LocalExecutor(count or 1, evaluator)) as local:
            local.start(needed)
            yield local
