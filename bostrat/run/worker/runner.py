"""The one function that an executor is asked to run."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, replace

from bostrat.errors import trying_to
from bostrat.run.worker.processes import end_processes
from bostrat.run.worker.signals import sigterms
from bostrat.run.worker.task import Attempt, Task

_FULL_BELOW_BYTES = 1_000_000
_SLURM_LAG_SECONDS, _LAG_SHARE = 0.5, 0.1
"""Slurm signals a job's processes in turn, so a program may obey SIGTERM before its worker gets it."""


def run_task(task: Task) -> Attempt:
    """Evaluate a trial and leave the outcome in its folder, unless another worker already has."""
    folder = task.folder
    with trying_to(f"write in {folder.path}", advice=f"trial {task.id} stays pending"), folder.lock():
        if saved := folder.saved_attempt(task.key):
            return Attempt(**saved)
        if folder.cancelled:
            return Attempt.interrupted()
        if folder.worker is not None:  # a worker that was killed may have left its program running
            end_processes({folder.marker})
        if folder.attempt_id == task.attempt_id:  # Dask reruns a dead worker's tasks, whatever `retries` says
            return Attempt("lost", "its worker was lost", worker=task.worker)
        folder.prepare(task.params, task.worker, task.attempt_id, task.inherited_checkpoint)
        attempt = run_attempt(task, _SLURM_LAG_SECONDS if "SLURM_JOB_ID" in os.environ else 0)
        if not attempt.cut_off:
            with suppress(OSError):  # the coordinator still gets it
                folder.save_attempt(task.key, asdict(attempt))
        return attempt


def run_attempt(task: Task, lag: float = 0) -> Attempt:
    """Do the work, and say how it ended, unless what happened around it says otherwise.

    A SIGTERM still counts for `lag` seconds afterwards, or for less after a short trial.
    """
    before = sigterms.count()
    with sigterms.listening():
        attempt = task.work.evaluate(task)
        time.sleep(min(lag, _LAG_SHARE * (attempt.seconds or 0)))
    if sigterms.count() > before:  # many trainers then give what they have so far, and exit with 0
        reason = "its worker got SIGTERM, as at a job's time limit"
        return replace(attempt, status="lost", reason=reason, result=None)
    if attempt.failed and task.folder.cancelled:
        return Attempt.interrupted()
    if attempt.status == "failed" and shutil.disk_usage(task.folder.path).free < _FULL_BELOW_BYTES:
        raise OSError("the disk is full")
    return attempt
