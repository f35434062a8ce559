"""Dask clusters: one that is already running, or one made of Slurm jobs."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

lazy from distributed import Client

from bostrat.errors import BostratError, logger
from bostrat.limits import MAX_WORKERS
from bostrat.run.executors import slurm
from bostrat.run.executors.external import ExternalExecutor
from bostrat.run.options import Cluster


@contextmanager
def connect(cluster: Cluster, workers: int | None, root: Path) -> Iterator[ExternalExecutor]:
    """An executor that runs `workers` trials at once, or else one for each of the cluster's threads."""
    broken: Future[Any] = Future()  # given an error if the cluster will never have a worker again
    with ExitStack() as stack:
        target: Any = cluster.dask
        if cluster.slurm is not None:
            workers = workers or 1
            target = stack.enter_context(slurm.slurm_cluster(cluster.slurm, workers, root, broken))
        try:
            client: Any = stack.enter_context(Client(target, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise BostratError(f"cannot reach the Dask scheduler at {target}: {error}") from None
        if cluster.dask:
            client.subscribe_topic("all", _log_lost_worker)
        if cluster.dask and not client.nthreads():
            logger.warning("waiting for a worker to join; start one with: dask worker %s", target)
        if workers is None:
            client.wait_for_workers(1)
            workers = min(sum(client.nthreads().values()), MAX_WORKERS)
        yield stack.enter_context(closing(ExternalExecutor(workers, client.get_executor(pure=False), broken)))


def _log_lost_worker(event: tuple[float, Any]) -> None:
    match event:
        case (_, {"action": "remove-worker", "worker": address}):
            logger.warning("the Dask worker %s is lost", address)
