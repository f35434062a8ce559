"""A trial's suggestion, kept in Optuna's storage so that every worker sees it before it is asked for."""

from dataclasses import asdict, dataclass, field
from typing import Self

from optuna import Study
from optuna.trial import FrozenTrial

from bostrat.integrations.optuna.axes import Point
from bostrat.integrations.optuna.private import set_trial_attr

_KEY = "bostrat:suggestion"


@dataclass(frozen=True)
class Suggestion:
    point: Point = field(default_factory=dict)
    tag: list[int] = field(default_factory=list)
    refused: Point | None = None
    """An earlier suggestion, with a value outside the range that the objective then asked for."""
    why: str | None = None
    """What it is to find out, if it repeats an earlier trial."""

    @classmethod
    def of(cls, trial: FrozenTrial) -> Self:
        return cls(**trial.system_attrs.get(_KEY, {}))

    def publish(self, study: Study, trial: FrozenTrial) -> None:
        set_trial_attr(study, trial, _KEY, asdict(self))
