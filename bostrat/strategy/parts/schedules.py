"""Methods that choose their own points, in place of a model, a region, an acquisition and a batch rule."""

from typing import Literal

from pydantic import Field

from bostrat.problem import Problem
from bostrat.strategy.parts.base import Part, Trait


class BaseSchedule(Part):
    """It takes only the design and the search from the rest of the strategy."""


class Halving(BaseSchedule):
    refuses = (Trait.SEVERAL_OBJECTIVES, Trait.SHARED)
    requires = (Trait.FIDELITY,)
    chooses_fidelity = True

    name: Literal["hyperband", "bohb"]
    eta: int = Field(3, ge=2)
    max_rungs: int = Field(5, ge=1, le=10)

    def objection(self, problem: Problem) -> str | None:
        return (
            "it takes one fidelity parameter" if len(problem.fidelities) > 1 else super().objection(problem)
        )


class Parzen(BaseSchedule):
    name: Literal["tpe"] = "tpe"
    good_share: float = Field(0.15, gt=0, lt=1)


class Safe(BaseSchedule):
    requires = (Trait.SAFETY,)


class SafeOpt(Safe):
    name: Literal["safeopt"] = "safeopt"


class StageOpt(Safe):
    name: Literal["stageopt"] = "stageopt"
    expand_for: int | None = Field(None, ge=0)
    """How many trials widen the safe set before the rest optimise: by default half the budget, or 20."""


class BestOption(BaseSchedule):
    requires = (Trait.COMPARED,)
    draws_globally = True

    name: Literal["eubo"] = "eubo"
