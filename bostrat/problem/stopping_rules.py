"""When a study may end before its budget does. See docs/stopping.md."""

from typing import Annotated, Literal

from pydantic import Field

from bostrat.spec import Number, Spec, Whole


class Confirmation(Spec):
    """A last phase that measures the leading settings again."""

    candidates: Whole = Field(3, ge=1, le=100)
    repeats: Whole = Field(2, ge=1, le=100)


class Stopping(Spec):
    """The first rule that is met ends a run."""

    seconds: Number | None = Field(None, gt=0)
    target: Number | None = None
    no_progress: Whole | None = Field(None, gt=0)
    """This many results in a row that leave the best, or the front, as it was."""
    regret: Number | None = Field(None, gt=0)
    """The recommended point is within this of the optimum, except with the chance `risk`."""
    risk: Number = Field(0.05, ge=1e-3, lt=1)
    regret_gap: Annotated[Number, Field(gt=0)] | Literal["auto"] | None = None
    """The last result moved the expected regret by less than this share of what the early ones did."""
    price: Number | None = Field(None, gt=0)
    """What a unit of cost is worth in the objective's units; no trial is expected to gain that much."""
    after: Whole = Field(10, ge=3)
    """How many results the model needs before it may stop a run."""
    confirm: Confirmation | None = None

    @property
    def modelled(self) -> list[str]:
        """The rules in use that need a model."""
        return [name for name in ("regret", "regret_gap", "price") if getattr(self, name) is not None]

    @property
    def reserved(self) -> int:
        """The evaluations that are kept for the last phase."""
        return self.confirm.candidates * self.confirm.repeats if self.confirm else 0


class Ending(Spec):
    """Why a study should go no further. As text, it is its reason.

    Attributes:
        rule: What ended it, such as `budget`, `target` or `outage`.
        reason: The same in words, often with what to do next.
    """

    rule: str
    reason: str

    def __str__(self) -> str:
        return self.reason
