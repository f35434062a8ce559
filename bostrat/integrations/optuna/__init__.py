"""bostrat as an Optuna sampler, and Optuna's studies in bostrat. See docs/optuna.md."""

from importlib.util import find_spec

if find_spec("optuna") is None:
    raise ModuleNotFoundError("this needs Optuna: install bostrat with its [optuna] extra", name="optuna")

from bostrat.integrations.optuna.conversion import from_optuna
from bostrat.integrations.optuna.sampler import BostratSampler

__all__ = ["BostratSampler", "from_optuna"]
