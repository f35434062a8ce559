"""Outside code: extras, BoTorch's classes by import path, and the points of outside parts."""

import importlib.util
import inspect
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from botorch.acquisition import AcquisitionFunction
from botorch.models.model import Model
from gpytorch.models import ApproximateGP, ExactGP

from bostrat.engine.candidates import Candidate
from bostrat.engine.models.botorch_models import optimised
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.per_outcome import Dataset
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.errors import BostratError
from bostrat.strategy import Strategy
from bostrat.strategy.acquisition import AcquisitionPlugin
from bostrat.strategy.model import ModelPlugin
from bostrat.strategy.part import Plugin

_BASELINE = 32
_TRIES_PER_PLACE = 100


def require_extras(strategy: Strategy) -> None:
    for extra, modules in filter(None, (part.extra for part in strategy.parts)):
        if missing := [module for module in modules if not importlib.util.find_spec(module)]:
            raise BostratError(
                f"{strategy.name} needs {' and '.join(missing)}: install bostrat with its [{extra}] extra"
            )


def admitted(proposed: Iterable[Candidate], step: Step) -> Iterator[Candidate]:
    """The nearest allowed point to each, as an outside part need not know of steps and constraints."""
    domain = step.domain
    for candidate in islice(proposed, _TRIES_PER_PLACE * step.candidates.size):
        if not isinstance(candidate, Candidate):
            raise BostratError(f"a part must yield each point as a parts.Candidate, got {candidate!r:.200}")
        given, tag = candidate
        x, box = step.tensor(given).numpy(force=True), step.outer_bounds
        if x.shape != (step.space.width,) or not np.isfinite(x).all():
            raise BostratError(
                f"a part proposed {given!r:.200}, which is not a row of {step.space.width} numbers"
            )
        if domain.listed is None:
            X, allowed = domain.project_to_feasible(box.clip(x[None]), box)
        else:
            X, allowed = domain.listed, box.contains(domain.listed)
        if len(X := X[allowed & step.candidates.is_new(X)]):
            yield Candidate(X[np.square(X - x).sum(axis=1).argmin()], tuple(map(int, tag)))


def model(plugin: ModelPlugin, data: Dataset) -> Model:
    """One that comes in training mode is fitted, if it is an exact or a variational GP."""
    made: Model = _made(
        plugin, Model, data.X, data.Y, **({} if data.Yvar is None else {"train_Yvar": data.Yvar})
    )
    is_gp = isinstance(made, ExactGP) or isinstance(getattr(made, "model", None), ApproximateGP)
    return optimised(plugin, made) if made.training and is_gp else made


def acquisition_function(plugin: AcquisitionPlugin, surrogate: Surrogate) -> AcquisitionFunction:
    """It is given `best_f` and `X_baseline` if its signature names them."""
    assert plugin.factory
    offered = {"best_f": surrogate.incumbent, "X_baseline": surrogate.X[surrogate.feasible_rows[:_BASELINE]]}
    taken = {
        name: offered[name] for name in offered.keys() & inspect.signature(plugin.factory).parameters.keys()
    }
    ours = surrogate.objectives  # it may look inside the model
    function: AcquisitionFunction = _made(
        plugin, AcquisitionFunction, ours.to_gpytorch() if isinstance(ours, DenseGP) else ours, **taken
    )
    return function


def _made(plugin: Plugin, kind: type, *arguments: Any, **keywords: Any) -> Any:
    assert plugin.factory
    try:
        made = plugin.factory(*arguments, **keywords | plugin.options)
    except TypeError as error:
        raise BostratError(f"cannot call the plug-in {plugin.path!r}: {error}") from error
    if not isinstance(made, kind):
        raise BostratError(
            f"the plug-in {plugin.path!r} gave a {type(made).__name__}, not a BoTorch {kind.__name__}"
        )
    return made
