"""What to minimise, maximise or hit."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from bostrat.errors import SpecError
from bostrat.spec import Number, Spec

_SPELLINGS = {"minimise": "minimize", "maximise": "maximize"}


class Objective(Spec):
    """One outcome to minimise, maximise or hit, or a preference to learn from comparisons.

    Attributes:
        goal: Which way is better. With `compare` nothing is measured, and someone says which of two trials is
            better. With `explore` no value is better, and the aim is to learn them all.
        target: The value to hit.
        reference: With several objectives, the worst value that is still of interest.
        weight: With several objectives, how much this one matters. `best` then gives one answer.
        ideal: With weights, the value beyond which nothing more is gained.
    """

    goal: Literal["minimize", "maximize", "target", "compare", "explore"]
    target: Number | None = None
    reference: Number | None = None
    weight: Number | None = Field(None, gt=0)
    ideal: Number | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        if data is None:
            raise SpecError("say which way is better: minimize, maximize or {target: VALUE}")
        if isinstance(data, str):
            data = {"goal": data}
        if isinstance(data, Mapping) and isinstance(data.get("goal"), str):
            return {**data, "goal": _SPELLINGS.get(data["goal"], data["goal"])}
        return {"goal": "target", **data} if isinstance(data, Mapping) and "target" in data else data

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if (self.goal == "target") != (self.target is not None):
            raise SpecError("a target value goes with the goal 'target' alone; write {target: VALUE}")
        if self.goal == "explore" and (self.reference, self.weight, self.ideal) != (None, None, None):
            raise SpecError("no value is better than another when you explore; write `explore` alone")
        if self.ideal is not None and self.target is not None:
            raise SpecError("the target is the ideal; remove this", ("ideal",))
        best = self.ideal if self.ideal is not None or not self.weight else self.target
        if None not in (best, self.reference) and self.utility(best) <= self.utility(self.reference):
            message = f"this is the worst value of interest, so it must be worse than {best:g}"
            raise SpecError(message, ("reference",))
        return self

    @property
    def sign(self) -> int:
        """The factor that makes larger values better: -1 to minimise, and otherwise 1."""
        return -1 if self.goal == "minimize" else 1

    def utility(self, values: Any) -> Any:
        """Return the values on a scale where larger is better. For a target, that is minus the distance.

        Args:
            values: A number, array or tensor in the objective's units.
        """
        if self.goal == "explore":
            return 0 * values
        return self.sign * values if self.target is None else -abs(values - self.target)
