"""A thin strategy layer on BoTorch for expensive experiments.

Names are imported on first use, so that a worker loads only `bostrat.run.worker`.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bostrat.diagnosing import Diagnosis
    from bostrat.errors import BostratError, RecordError, SpaceExhausted, SpecError
    from bostrat.insight import plots
    from bostrat.insight.reporting import report
    from bostrat.problem import (
        Categorical,
        Ending,
        Execution,
        Fixed,
        Integer,
        Objective,
        Ordinal,
        Problem,
        Real,
        Trial,
    )
    from bostrat.recipes import Strategy, list_recipes, register_recipe
    from bostrat.recommend import Recommendation
    from bostrat.replaying import Replay, replay
    from bostrat.run.optimizing import optimize
    from bostrat.run.outages import OutageError
    from bostrat.run.worker.task import RunningTrial
    from bostrat.study import Study

__all__ = [
    "BostratError",
    "Categorical",
    "Diagnosis",
    "Ending",
    "Execution",
    "Fixed",
    "Integer",
    "Objective",
    "Ordinal",
    "OutageError",
    "Problem",
    "Real",
    "Recommendation",
    "RecordError",
    "Replay",
    "RunningTrial",
    "SpaceExhausted",
    "SpecError",
    "Strategy",
    "Study",
    "Trial",
    "list_recipes",
    "optimize",
    "plots",
    "register_recipe",
    "replay",
    "report",
]

_HOMES = (
    "errors",
    "run.worker.task",
    "problem",
    "recipes",
    "recommend",
    "replaying",
    "diagnosing",
    "study",
    "run.outages",
    "run.optimizing",
    "insight.reporting",
)
"""The modules that define those names, lightest first."""

if not TYPE_CHECKING:

    def __getattr__(name):
        for home in _HOMES if name in __all__ else ():
            if hasattr(module := importlib.import_module(f"bostrat.{home}"), name):
                return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'bostrat' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
