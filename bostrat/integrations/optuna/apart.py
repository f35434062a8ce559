"""Ask the engine without disturbing the objectives that run in other threads.

While it works, the engine seeds the global generators and sets torch's default dtype. A network built by
another thread at that moment would get float64 weights, so threads ask through a helper process.
"""

import functools
import multiprocessing
import os
import threading
from typing import Any, NamedTuple

import loky

from bostrat.problem import Params
from bostrat.study.client import EngineClient

_IDLE_SECONDS = 600


class Answer(NamedTuple):
    """A proposal for one trial, as data that loads no torch."""

    params: Params | None
    tag: tuple[int, ...]
    state: dict[str, Any]
    fallbacks: list[str]
    why: str | None = None
    """What it is to find out, if it repeats an earlier trial."""


def ask(engine: EngineClient) -> Answer:
    alone = threading.current_thread() is threading.main_thread()
    # A daemon may have no children, and a helper cannot import the user's script.
    tied = multiprocessing.current_process().daemon or any(
        path.startswith("__main__") for path in engine.job.strategy.import_paths
    )
    if alone or tied:
        return _answer(engine)
    try:
        answer: Answer = _helper(os.getpid()).submit(_answer, engine).result()
    except loky.BrokenProcessPool:
        _helper.cache_clear()
        raise
    return answer


def _answer(engine: EngineClient) -> Answer:
    proposal = engine.propose(1, {})
    if proposal.repeats:
        repeated, why = proposal.repeats[0]
        return Answer(engine.job.trials[repeated].params, (), proposal.state, proposal.fallbacks, why)
    params, tag = next(zip(proposal.points, proposal.tags, strict=True), (None, ()))
    return Answer(params, tag, proposal.state, proposal.fallbacks)


@functools.cache
def _helper(owner: int) -> loky.ProcessPoolExecutor:
    """One per owning process, as a fork cannot use its parent's."""
    return loky.ProcessPoolExecutor(max_workers=1, timeout=_IDLE_SECONDS)
