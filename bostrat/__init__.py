"""A thin strategy layer on BoTorch for expensive experiments.

Names are imported on first use, so that a worker loads only `bostrat.run.worker`.
"""

lazy import bostrat.parts as parts
lazy from bostrat.errors import BostratError, RecordError, SpaceExhausted, SpecError
lazy from bostrat.problem import (
    Categorical,
    Ending,
    Execution,
    Fixed,
    Integer,
    Objective,
    Ordinal,
    Outcome,
    Permutation,
    Problem,
    Real,
    Trial,
)
lazy from bostrat.reports import plots
lazy from bostrat.reports.page import report
lazy from bostrat.run.optimize import optimize
lazy from bostrat.run.outages import OutageError
lazy from bostrat.run.worker.task import RunningTrial
lazy from bostrat.strategy import Strategy, list_recipes, register_recipe
lazy from bostrat.study import Study
lazy from bostrat.study.diagnostics import Diagnosis
lazy from bostrat.study.points import Recommendation
lazy from bostrat.study.replay import Replay, replay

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
    "Outcome",
    "Permutation",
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
    "parts",
    "plots",
    "register_recipe",
    "replay",
    "report",
]
