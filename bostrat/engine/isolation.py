"""The scope that keeps the engine and the caller's globals apart."""

import functools
import os
import random
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import botorch  # noqa: F401  # loads every BLAS before the pools are listed
import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from bostrat.engine.internals import uncompiled_hypervolume
from bostrat.engine.job import Job
from bostrat.errors import BostratError
from bostrat.strategy import Strategy
from bostrat.strategy.recipes import require_support

_GLOBALS = threading.RLock()


def _renew_lock() -> None:
    """A forked child lacks the thread that may have held it."""
    global _GLOBALS
    _GLOBALS = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def isolated(job: Job, *, draws_globally: bool = False) -> Iterator[None]:
    """Seed and fix all that BoTorch reads from the process, and put it back afterwards."""
    device = torch.device(job.compute.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise BostratError(f"device {job.compute.device!r} is not available to this torch; use device 'cpu'")
    with _GLOBALS, ExitStack() as undo:
        if draws_globally or any(part.draws_globally or part.import_path for part in job.strategy.parts):
            _seed_globals(int(job.seed.generate_state(1)[0]), device, undo)
            undo.enter_context(uncompiled_hypervolume())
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


def with_plugins(job: Job, trusted: Strategy | bool) -> Job:
    """`job` with its plug-ins imported, which may only now show that they cannot serve the problem."""
    if not job.strategy.import_paths:
        return job
    with isolated(job, draws_globally=True):  # a first import may draw random numbers
        strategy = job.strategy.loaded(trusted)
    require_support(strategy, job.problem, strategy.name)
    return replace(job, strategy=strategy)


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
