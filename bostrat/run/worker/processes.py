"""Processes that can be ended together with all that they started."""

import multiprocessing
import os
import re
import secrets
import signal
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, cast

import psutil
lazy from loky import ProcessPoolExecutor

POLL_SECONDS = 0.1
GRACE_SECONDS = 2.0
"""Between SIGTERM and SIGKILL, so that a wrapper such as `docker run` can pass the signal on."""

_busy = threading.Lock()


class WorkerProcess:
    """One reusable process. Each has a pool of its own, so that its crash breaks no other."""

    def __init__(self, env: Mapping[str, str], *, outlives_parent: bool, idle: float | None = None) -> None:
        """With `outlives_parent` an orphan finishes its call before it exits. It also exits when `idle`."""
        # Dask's workers are daemons, which may have no children lest they be orphaned. Ours see to that.
        multiprocessing.current_process().daemon = False
        self.marker = f"BOSTRAT_{secrets.token_hex(8)}"
        self._pool = ProcessPoolExecutor(
            1,
            timeout=idle,
            initializer=_detach,
            initargs=(os.getpid(), outlives_parent),
            env={"PYTHONUNBUFFERED": "1", **env, self.marker: "1"},  # or logs would lag, and end short
        )

    def submit[Value](self, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
        future: Future[Value] = self._pool.submit(_while_busy, function, *arguments)
        return future

    def close(self) -> None:
        """Let an idle process exit in good order."""
        self._pool.shutdown()

    def kill(self) -> None:
        end_processes({self.marker})
        self._pool.shutdown(kill_workers=True)


def end_processes(markers: Collection[str], group: int | None = None) -> None:
    """End a process group, and each process with one of these variables in its environment.

    A variable is inherited even by a child that leaves the group, or whose parent has died.
    """
    for end in (psutil.Process.terminate, psutil.Process.kill):
        found = [process for process in psutil.process_iter() if _belongs(process, markers, group)]
        if not found:
            return
        for process in found:
            with suppress(psutil.Error):
                end(process)
        # psutil.wait_procs would take the exit codes that Popen and loky are waiting for.
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(_alive, found)) and time.monotonic() < deadline:
            time.sleep(0.01)


def cause_of_death(error: BaseException) -> str:
    """loky gives the exit code only within a paragraph of advice."""
    if found := re.search(r"exit codes of the workers are \{\w+\((-?\d+)\)", str(error)):
        return f"its process {describe_exit(int(found[1]))}"
    return f"{type(error).__name__}: {error!s:.500}".removesuffix(": ")


def describe_exit(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed ({signal.strsignal(-code)})"


def _belongs(process: psutil.Process, markers: Collection[str], group: int | None) -> bool:
    try:
        in_group = group is not None and os.getpgid(process.pid) == group
        return in_group or not process.environ().keys().isdisjoint(markers)
    except psutil.Error, OSError:
        return False


def _alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _while_busy[Value](function: Callable[..., Value], *arguments: Any) -> Value:
    with _busy:
        return function(*arguments)


def _detach(parent: int, outlives_parent: bool) -> None:
    """Leave the terminal's Ctrl-C to the coordinator, and do not linger once the parent is gone."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        if outlives_parent:
            _busy.acquire()
        os.killpg(0, signal.SIGKILL)

    os.setsid()
    multiprocessing.set_start_method(None, force=True)  # loky's own would break a function's data loaders
    # Python's default, a fork server, would write to the first trial's logs for good. A function may choose.
    default = cast(Any, multiprocessing.context)._default_context
    default._default_context = multiprocessing.get_context("spawn")
    threading.Thread(target=watch, daemon=True).start()
