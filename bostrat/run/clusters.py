"""Dask clusters: one that is already running, or one made of Slurm jobs."""

import importlib.util
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from bostrat.errors import BostratError, SpecError
from bostrat.limits import MAX_WORKERS
from bostrat.run import slurm
from bostrat.run.folders import Folders
from bostrat.run.options import Cluster

logger = logging.getLogger("bostrat")


def check_installed(cluster: Cluster) -> None:
    for module in ("distributed",) if cluster.dask else ("dask_jobqueue", "cryptography"):
        if importlib.util.find_spec(module) is None:
            raise SpecError(f"this needs {module}; install bostrat with its [dask] extra")


def check_usable(cluster: Cluster, shared: Path | None) -> None:
    """Refuse a run that could not work from this machine. `shared` is where the trials' folders go."""
    if cluster.slurm is not None:
        slurm.check_usable(shared)


@contextmanager
def connected(
    cluster: Cluster, workers: int | None, folders: Folders, on_error: Callable[[Exception], None]
) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many trials to run on it: `workers`, or else one for each of its threads.

    `on_error` is called if the cluster will never have a worker again.
    """
    from distributed import Client

    with ExitStack() as stack:
        target: Any = cluster.dask
        if cluster.slurm is not None:
            workers = workers or 1
            target = stack.enter_context(slurm.slurm_cluster(cluster.slurm, workers, folders, on_error))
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
        yield client.get_executor(pure=False), workers


def _log_lost_worker(event: tuple[float, Any]) -> None:
    match event:
        case (_, {"action": "remove-worker", "worker": address}):
            logger.warning("the Dask worker %s is lost", address)
