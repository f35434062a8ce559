"""Running measurements in other processes."""

import multiprocessing
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib

T = TypeVar("T")

_SPAWN = multiprocessing.get_context("spawn")  # a fork would inherit imports, caches and memory


@contextmanager
def fresh_process() -> Iterator[Callable[..., Any]]:
    """Gives `call(function, *arguments)`. All calls go to one process, which starts with the first."""
    with ProcessPoolExecutor(1, _SPAWN) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def parallel(function: Callable[..., T], calls: Iterable[tuple[Any, ...]], jobs: int) -> Iterator[T]:
    """Yield `function(*call)` for each call, in order, computed by `jobs` processes."""
    # Unlike the standard library, joblib can send a task's function, and takes calls only as it needs them.
    pool = joblib.Parallel(jobs, return_as="generator", batch_size=1, pre_dispatch="n_jobs")
    yield from pool(joblib.delayed(function)(*call) for call in calls)


class OutOfTime(BaseException):
    """Not an `Exception`, which a library might catch in order to retry."""


@contextmanager
def cpu_limit(seconds: float | None) -> Iterator[None]:
    """Raise `OutOfTime` after `seconds` of CPU time, which a busy or paused machine does not use up."""

    def interrupt(*_: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds or 0, 1)  # repeats, in case a finaliser swallows it
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
