"""Where points are looked for: designs, embeddings, regions, and the effort of the search."""

from typing import Literal, Self

from pydantic import Field, model_validator

from bostrat.errors import SpecError
from bostrat.strategy.parts.base import Part, Trait


class Design(Part):
    name: Literal["sobol", "lhs", "random"] = "sobol"
    initial: int = Field(5, ge=0)
    """How many trials, earlier results included, come before the model takes over."""
    centre: bool = True
    """Start in the middle of the space."""


class Embedding(Part):
    """A random subspace, drawn once from the study's seed, that every point lies in."""

    smooth = False

    name: Literal["rembo", "alebo"]
    dimensions: int = Field(6, ge=1, le=50)


class BaseRegion(Part):
    """Where to search, and which results to fit."""


class WholeSpace(BaseRegion):
    name: Literal["whole"] = "whole"


class TrustRegions(BaseRegion):
    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["trust"] = "trust"
    regions: int = Field(1, ge=1, le=100)
    length: float = Field(0.8, gt=0)
    min_length: float = Field(2**-7, gt=0)
    max_length: float = Field(1.6, gt=0)
    successes: int = Field(3, ge=1)
    improvement: float = Field(1e-3, ge=0)
    """A success beats the region's best by this share of its size."""
    weighted: bool = True
    """Stretch the box along the lengthscales."""

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if not self.min_length <= self.length <= self.max_length:
            raise SpecError(f"{self.length:g} must lie between min_length and max_length", ("length",))
        return self


class Subspaces(BaseRegion):
    name: Literal["subspaces"] = "subspaces"
    per_round: int = Field(256, ge=1)
    """How many are searched together, blind to each other. Each round believes those before it."""


class Search(Part):
    """The effort spent on maximising an acquisition."""

    name: Literal["multistart"] = "multistart"
    raw_samples: int = Field(512, ge=8)
    restarts: int = Field(4, ge=1)
    iterations: int = Field(20, ge=0)
    enumerate_up_to: int = Field(5000, ge=0)
    """A finite space of at most this size is scored whole."""
