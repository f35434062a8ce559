"""A Dask cluster made of Slurm jobs."""

import getpass
import itertools
import logging
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

lazy import dask

from bostrat.errors import BostratError, logger
from bostrat.run.worker.folder import Log
from bostrat.run.worker.signals import preserve_handlers

_CHECK_SECONDS = 1
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2, 30
"""Between rounds of `squeue` and `sbatch`. The pause doubles while no job connects."""
_WARNING_SECONDS = 120
_COMMAND_SECONDS = 120
_FAILED_ROUNDS = 4
"""The run ends once so many rounds of jobs have been refused or have died, and none is connected."""


def check_usable(shared: Path | None) -> None:
    """Refuse what no job could work with. `shared` is where the trials' folders go."""
    if not shutil.which("sbatch"):
        raise BostratError("there is no `sbatch` here; run bostrat on a machine that can submit Slurm jobs")
    if shared is None:
        raise BostratError("Slurm's jobs need a disk that they share with this machine; set `record` to one")
    if expanded := re.search(r"[%$\\\n]", str(shared)):
        hint = "set `folder` to another path"
        raise BostratError(f"Slurm would expand the {expanded[0]!r} in {shared}; {hint}")


@contextmanager
def slurm_cluster(options: dict[str, Any], workers: int, root: Path, broken: Future[Any]) -> Iterator[Any]:
    """A job per worker, which gives all its cores to one trial at a time. Jobs that end are replaced.

    The jobs' script and logs go in `root`.
    `broken` is given an error, from another thread, if no job can be got to work.
    """
    with _scheduler(options, root) as cluster:
        jobs, done = _Jobs(cluster, workers, root), threading.Event()

        def maintain() -> None:
            try:
                jobs.maintain(done)
            except Exception as error:
                broken.set_exception(error)

        monitor = threading.Thread(target=maintain, daemon=True)
        try:
            jobs.submit()
            monitor.start()
            yield cluster
        finally:
            done.set()
            if monitor.is_alive():
                monitor.join()
            jobs.cancel_all()


def _scheduler(options: dict[str, Any], root: Path) -> Any:
    """dask-jobqueue's cluster, without a job. It cannot tell when one dies before it has connected."""
    try:
        with preserve_handlers():
            from dask_jobqueue import SLURMCluster
    except ValueError:  # it sets a handler for Ctrl-C
        raise BostratError("import dask_jobqueue in the main thread before you run in another") from None
    defaults = {
        "job_name": "bostrat",
        "job_cpu": options.get("cores", 1),
        "nanny": False,  # it would hold each trial to one thread
        "security": True,  # or anyone on the cluster could run code through the scheduler
        "log_directory": str(root / "slurm"),
        "shared_temp_directory": str(root),
    }
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    scheduler |= options.get("scheduler_options", {})
    fixed = {"cores": 1, "processes": 1, "scheduler_options": scheduler, "silence_logs": logging.CRITICAL}
    arguments: dict[str, Any] = defaults | options | fixed
    try:
        return SLURMCluster(**arguments)
    except (ValueError, TypeError, RuntimeError, OSError) as error:
        raise BostratError(f"evaluate.executor.slurm: {error}") from None


class _Jobs:
    """Keeps a number of jobs submitted."""

    def __init__(self, cluster: Any, count: int, root: Path) -> None:
        self._cluster, self._count, self._root = cluster, count, root
        self._options = cluster.new_spec["options"]
        self._names = (f"bostrat-{number}" for number in itertools.count())
        self._ids: dict[str, str] = {}
        """Each job's id, by the name of its worker."""
        self._connected: set[str] = set()
        self._failures = 0
        """The jobs that have died since one last connected. A refusal counts as a whole round of them."""
        self._last_failure = ""

    def submit(self) -> None:
        """One more job."""
        name, file = next(self._names), self._root / "slurm-job.sh"
        try:
            file.write_text(self._script(name), encoding="utf-8")
            answer = _call("sbatch", str(file))
        except OSError as error:
            raise BostratError(f"Slurm refused a job: {error}") from None
        if not (job_id := re.search(r"(?:job |^)(\d+)", answer, re.MULTILINE)):
            raise BostratError(f"Slurm gave no id for a job: {answer:.500}")
        self._ids[name] = job_id[1]

    def maintain(self, done: threading.Event) -> None:
        """Replace the jobs that end, as at their time limit, until `done` is set."""
        self._fill(done)
        pause, last_round, last_served = _FIRST_PAUSE_SECONDS, time.monotonic(), time.monotonic()
        while not done.wait(_CHECK_SECONDS):
            if self._follow_workers():
                pause = _FIRST_PAUSE_SECONDS
            if time.monotonic() - last_round >= pause:
                self._drop_dead_jobs()
                if not self._connected and self._failures >= _FAILED_ROUNDS * self._count:
                    raise BostratError(f"no Slurm job works; the trials stay pending. {self._last_failure}")
                self._fill(done)
                pause, last_round = min(2 * pause, _LONGEST_PAUSE_SECONDS), time.monotonic()
            if self._connected:
                last_served = time.monotonic()
            elif time.monotonic() - last_served > _WARNING_SECONDS:
                last_served, logs = time.monotonic(), self._options["log_directory"]
                logger.warning("no Slurm job is running; see `squeue`, and the logs in %s", logs)

    def cancel_all(self) -> None:
        """End every job, queued or running."""
        for name in list(self._ids):
            self._cancel(name)

    def _follow_workers(self) -> bool:
        """Whether any has connected or left."""
        workers = list(self._cluster.scheduler.workers.values())
        present = {worker.name for worker in workers} & self._ids.keys()
        for name in self._connected - present:
            logger.warning("Slurm job %s has ended, and is replaced", self._ids[name])
            self._cancel(name)  # it may only have lost its connection
        if present - self._connected:
            self._failures = 0
        changed, self._connected = present != self._connected, present
        return changed

    def _drop_dead_jobs(self) -> None:
        if not (waiting := [name for name in self._ids if name not in self._connected]):
            return
        try:
            queued = _call("squeue", "-h", "-a", "-o", "%i", "-u", getpass.getuser()).split()
        except OSError:  # a controller that does not answer says nothing about the jobs
            return
        for name in waiting:
            if self._ids[name] not in queued:
                job_id = self._ids.pop(name)
                log = Path(self._options["log_directory"] or "", f"{self._options['job_name']}-{job_id}.err")
                cause = "".join(f": {line:.300}" for line in Log(log).tail(1))
                self._failures += 1
                self._last_failure = f"Job {job_id} ended before it connected{cause} (see {log})"
                logger.warning("Slurm job %s ended before it connected, and is replaced%s", job_id, cause)

    def _fill(self, done: threading.Event) -> None:
        try:
            while len(self._ids) < self._count and not done.is_set():
                self.submit()
        except BostratError as refusal:
            if str(refusal) != self._last_failure:
                logger.warning("%s; it is asked again until it takes one", refusal)
            self._last_failure = str(refusal)
            if not self._ids:  # a limit on the number of jobs is no reason to end a run that has some
                self._failures += self._count

    def _cancel(self, name: str) -> None:
        with suppress(OSError):  # it may be gone already
            _call("scancel", self._ids.pop(name))

    def _script(self, name: str) -> str:
        """dask-jobqueue's, which quotes no path, and gives a job 30 minutes where Slurm would give more."""
        options, own_config = dict(self._options), dask.config.collect()
        if not (options.get("walltime") or dask.config.get("jobqueue.slurm.walltime", None, own_config)):
            configured = dask.config.get("jobqueue.slurm.job-directives-skip", ())
            skipped = options.get("job_directives_skip") or configured
            options["job_directives_skip"] = [*skipped, "#SBATCH -t "]
        scheduler = self._cluster.scheduler
        job = self._cluster.job_cls(scheduler.contact_address or scheduler.address, name=name, **options)
        if logs := options["log_directory"]:
            job.job_header = job.job_header.replace(f" {logs}/", f" {shlex.quote(logs)}/")
        script: str = job.job_script().replace(f" {self._root}/", f" {shlex.quote(str(self._root))}/")
        # Dask may hang on SIGTERM. In its shell's place it is sure to get Slurm's SIGKILL too.
        python, worker = sys.executable, "-m distributed.cli"
        return script.replace(f"\n{python} {worker}", f"\nexec {shlex.quote(python)} {worker}")


def _call(*command: str) -> str:
    """What one of Slurm's commands prints. An `OSError` has its complaint on one line."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_COMMAND_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"{command[0]} does not answer") from None
    if done.returncode:
        raise OSError(" ".join(done.stderr.split()) or f"{command[0]} exited with code {done.returncode}")
    return done.stdout
