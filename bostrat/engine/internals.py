"""Every private name of BoTorch and GPyTorch that the engine uses. Check each when their pins change."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from botorch.acquisition.analytic import _ei_helper, _log_ei_helper
from botorch.acquisition.multi_objective import logei

standard_improvement, log_standard_improvement = _ei_helper, _log_ei_helper
"""E[(u + z)⁺] for standard normal z, and its logarithm."""


def gives_logarithms(acquisition: object) -> bool:
    return bool(getattr(acquisition, "_log", False))


def is_interleaved(distribution: object) -> bool:
    """Whether the outputs of one point lie next to each other in its covariance."""
    return bool(getattr(distribution, "_interleaved", False))


def mark_ensemble(model: Any, is_ensemble: bool) -> None:
    """Acquisitions then average over the model's last batch dimension."""
    model._is_ensemble = is_ensemble


def mark_multitask(posterior: Any, is_multitask: bool) -> None:
    posterior._is_mt = is_multitask


@contextmanager
def uncompiled_hypervolume() -> Iterator[None]:
    """BoTorch's run-time C++ build needs a compiler, leaves a lock if killed, and rounds in its own way."""
    before = logei._load_attempted, logei._C
    logei._load_attempted, logei._C = True, None
    try:
        yield
    finally:
        logei._load_attempted, logei._C = before
