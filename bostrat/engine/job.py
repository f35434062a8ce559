"""One call into the engine, and the scope that keeps it apart from the caller's globals."""

import functools
import os
import random
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import botorch  # noqa: F401  # loads every BLAS before the pools are listed
import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from bostrat.errors import BostratError
from bostrat.problem import Comparison, Params, Problem, Trial
from bostrat.strategy import Compute, Strategy

_GLOBALS = threading.RLock()


def _renew_lock() -> None:
    """A forked child lacks the thread that may have held it."""
    global _GLOBALS
    _GLOBALS = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@dataclass(frozen=True)
class Job:
    """Whatever affects a proposal."""

    problem: Problem
    strategy: Strategy
    trials: Sequence[Trial]
    state: Mapping[str, Any]
    seed: np.random.SeedSequence
    """This ask's seed; its `entropy` is the study's."""
    compute: Compute
    comparisons: Sequence[Comparison]
    borrowed: Mapping[str, Sequence[Params]]
    """Each related task's rows of settings and objectives."""

    def lasting_seed(self, *purpose: int) -> np.random.SeedSequence:
        """One that is the same at every ask of the study."""
        return np.random.SeedSequence(self.seed.entropy, spawn_key=purpose)


@contextmanager
def isolated(job: Job, *, draws_globally: bool = False) -> Iterator[None]:
    """Seed and fix all that BoTorch reads from the process, and put it back afterwards."""
    device = torch.device(job.compute.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise BostratError(f"device {job.compute.device!r} is not available to this torch; use device 'cpu'")
    with _GLOBALS, ExitStack() as undo:
        if draws_globally or any(part.draws_globally for part in job.strategy.filled.values()):
            _seed_globals(int(job.seed.generate_state(1)[0]), device, undo)
        # torch's own default, so that an objective in another thread sees no change.
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(job.compute.threads)
        undo.enter_context(_blas_pools().limit(limits=1))
        undo.enter_context(torch.inference_mode(False))
        undo.enter_context(torch.enable_grad())
        undo.enter_context(np.errstate(all="ignore"))
        undo.enter_context(warnings.catch_warnings(action="ignore"))  # what matters is reported as a fallback
        yield


def _seed_globals(seed: int, device: torch.device, undo: ExitStack) -> None:
    undo.callback(random.setstate, random.getstate())
    random.seed(seed)
    undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    generators = [torch.default_generator]
    if device.type == "cuda":
        torch.cuda.init()
        generators.append(torch.cuda.default_generators[device.index or torch.cuda.current_device()])
    for generator in generators:
        undo.callback(generator.set_state, generator.get_state())
        generator.manual_seed(seed)


@functools.cache
def _blas_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
