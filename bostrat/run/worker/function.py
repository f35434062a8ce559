"""A Python function as the objective."""

import functools
import inspect
import os
import pickle
import reprlib
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

lazy import cloudpickle

from bostrat.errors import BostratError
from bostrat.run.worker.folder import TrialFolder
from bostrat.run.worker.processes import POLL_SECONDS, WorkerProcess, cause_of_death
from bostrat.run.worker.runner import run_attempt
from bostrat.run.worker.signals import Terminated, reraise_signals
from bostrat.run.worker.task import Abort, Attempt, Curve, RunningTrial, Task, as_float, exit_status, measure

ObjectiveFunction = Callable[..., float | Mapping[str, Any]]

_IDLE_SECONDS = 10
_MAX_TEXT = 10_000
_thread = threading.local()


class PicklableFunction:
    """A function that the caller holds. Closures and lambdas travel too, pickled once and only if need be."""

    def __init__(self, function: ObjectiveFunction) -> None:
        self._function = function

    def __call__(self) -> ObjectiveFunction:
        return self._function

    @functools.cached_property
    def pickled(self) -> bytes:
        try:
            return bytes(cloudpickle.dumps(self._function))
        except Exception as error:
            raise BostratError(
                f"the objective cannot be sent to another process ({error}); "
                "create that object inside the function, or use a ThreadPoolExecutor with no timeout"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (_unpickled, self.pickled)


@functools.lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Any:
    return pickle.loads(pickled)


def wants_trial(function: ObjectiveFunction) -> bool:
    try:
        return "trial" in list(inspect.signature(function).parameters)[1:]
    except ValueError:  # compiled functions may have no signature
        return False


@dataclass(frozen=True)
class Call:
    """Calls the function in the process that evaluates the task."""

    load: Callable[[], ObjectiveFunction]
    owns_process: bool
    """Whether nothing else prints meanwhile, so that all output can go to the trial's logs."""

    def evaluate(self, task: Task) -> Attempt:
        self.warm_up()
        with reraise_signals(), _output_to(task.folder) if self.owns_process else nullcontext():
            attempt = measure(task, lambda curve, _: self._call(task, curve))
        # Its process has had SIGTERM, on which some trainers return what they have so far.
        return Attempt.interrupted() if self.owns_process and task.folder.cancelled else attempt

    def warm_up(self) -> None:
        """Import the function before any clock starts. The trial itself will report an error in that."""
        with suppress(Exception):
            self.load()

    def _call(self, task: Task, curve: Curve) -> Any:
        try:
            function = self.load()
            extra = {"trial": RunningTrial(task, curve)} if wants_trial(function) else {}
            return _plain(function(deepcopy(task.params), **extra))
        except Terminated:
            raise
        except (Exception, SystemExit) as error:
            task.folder.log("stderr").append(traceback.format_exc())
            code = error.code if isinstance(error, SystemExit) else getattr(error, "returncode", None)
            raise Abort(exit_status(code), f"{type(error).__name__}: {error!s:.2000}") from None


@dataclass(frozen=True)
class IsolatedCall:
    """Calls the function in a child process, which can be timed out and can crash alone."""

    load: Callable[[], ObjectiveFunction]
    env: Mapping[str, str] = field(repr=False)  # Dask logs the arguments of a task that raises
    run_id: str
    """A child is reused within a run only, as the function's file may be edited between runs."""

    def evaluate(self, task: Task) -> Attempt:
        call, key = Call(self.load, owns_process=True), (self.run_id, self.env)
        if getattr(_thread, "key", None) != key:
            _thread.process = WorkerProcess(self.env, outlives_parent=False, idle=_IDLE_SECONDS)
            _thread.key = key
        process: WorkerProcess = _thread.process

        def supervise(*_: object) -> Any:
            try:
                _await(process.submit(call.warm_up), replace(task, timeout=None))
                return _await(process.submit(run_attempt, replace(task, work=call)), task)
            except BaseException as error:
                _thread.key = None
                process.kill()
                if isinstance(error, BrokenExecutor):
                    raise Abort("killed", cause_of_death(error)) from None
                raise

        supervised = measure(replace(task, new_pruner=None), supervise)
        return supervised.result or supervised


def _await(future: Future[Any], task: Task) -> Any:
    since = time.monotonic()
    while not wait([future], POLL_SECONDS).done:
        task.abort_if_due(since)
    return future.result()


def _plain(result: Any) -> Any:
    """The result as JSON, with no tensor that would make another process import its library."""
    if hasattr(result, "items"):
        return {name: _scalar(value) for name, value in result.items() if isinstance(name, str)}
    return _scalar(result)


def _scalar(value: Any) -> Any:
    if value is None or isinstance(value, str | os.PathLike):
        return value if value is None else os.fsdecode(value)[:_MAX_TEXT]
    try:
        return as_float(value)
    except TypeError, ValueError, RuntimeError, OverflowError:
        return reprlib.repr(value)


@contextmanager
def _output_to(folder: TrialFolder) -> Iterator[None]:
    """By descriptor, so that what compiled code and child processes print goes there too."""
    logs, done = {1: folder.log("stdout"), 2: folder.log("stderr")}, threading.Event()

    def rotate() -> None:
        for log in logs.values():
            log.rotate()

    def keep_rotating() -> None:
        while not done.wait(1):
            rotate()

    with ExitStack() as cleanup:
        cleanup.callback(rotate)
        for descriptor, log in logs.items():
            original = os.dup(descriptor)
            cleanup.callback(os.close, original)
            cleanup.callback(os.dup2, original, descriptor)
            with log.path.open("ab") as file:
                os.dup2(file.fileno(), descriptor)
        cleanup.callback(done.set)
        threading.Thread(target=keep_rotating, daemon=True).start()
        yield
