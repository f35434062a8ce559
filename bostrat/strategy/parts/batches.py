"""Batch rules: how to fill several places, given the pending points."""

from typing import ClassVar, Literal

from pydantic import Field

from bostrat.strategy.parts.base import Part, Trait


class BaseBatch(Part):
    acquisitions: ClassVar[tuple[str, ...]] = ()
    """The only acquisitions that it works with, if it does not with all."""


class Believer(BaseBatch):
    name: Literal["believer"] = "believer"


class Liar(BaseBatch):
    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["liar"] = "liar"
    lie: Literal["worst", "mean", "best"] = "worst"


class Penalization(BaseBatch):
    refuses = (Trait.SEVERAL_OBJECTIVES, Trait.TARGET)

    name: Literal["penalization"] = "penalization"


class MonteCarloBatch(BaseBatch):
    acquisitions = ("qlogei", "qlognei")

    name: Literal["greedy", "joint"]
    block: int = Field(16, ge=1)
    """The most points that are sampled together; earlier ones are believed."""


class Influence(BaseBatch):
    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["pei", "eimi"]


class FastJoint(BaseBatch):
    acquisitions = ("logei",)

    name: Literal["fq-ei"] = "fq-ei"
    passes: int = Field(1, ge=0)
    """How often each point of the greedy batch is searched again, given the others."""


class MultiScale(BaseBatch):
    name: Literal["msmr"] = "msmr"
    stretch: float = Field(4, gt=1)
    """Lengthscales range from the fitted ones divided by this to them times this."""


class AcquisitionFront(BaseBatch):
    refuses = (Trait.SEVERAL_OBJECTIVES, Trait.TARGET)
    acquisitions = ("logei",)

    name: Literal["mace"] = "mace"
    population: int = Field(100, ge=4)
    generations: int = Field(100, ge=0)


class Draws(BaseBatch):
    acquisitions = ("thompson",)

    name: Literal["draws"] = "draws"


class Independent(BaseBatch):
    name: Literal["independent"] = "independent"
