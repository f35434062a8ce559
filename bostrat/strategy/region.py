"""Regions: where to search, and which results to fit."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from bostrat.errors import SpecError
from bostrat.strategy.part import Part, Plugin, Trait
from bostrat.strategy.state import State, States
lazy from bostrat.engine.candidates import Candidate
lazy from bostrat.engine.regions import essi, turbo
lazy from bostrat.engine.regions.subproblem import Subproblem, until_exhausted
lazy from bostrat.engine.step import Step


class Region(Part):
    """The base of the slot `region`."""

    def subproblems(self, step: Step) -> list[Subproblem]:
        """Return the fitted surrogates to search with, each with its box. By default, one for all."""
        return [Subproblem.fit(step, step.data.results)]

    def initial_points(self, step: Step) -> Iterable[Candidate]:
        """Yield any points that it needs before a fit, beyond the initial design."""
        return ()

    def rounds(self, step: Step) -> Iterator[list[Subproblem]]:
        """Yield the subproblems for one round of the batch rule after another, while they have room."""
        return until_exhausted(step, self.subproblems(step))

    def lengths(self, recorded: Mapping[str, Any]) -> list[float]:
        """The side of each of its boxes in an ask's `recorded` state, for the report."""
        return []


class WholeSpace(Region):
    """One model of all the results, searched everywhere."""

    name: Literal["whole"] = "whole"


@dataclass(frozen=True)
class TrustRegion:
    length: float
    since: int = 0
    """Trials before this one were discarded by a restart."""
    successes: int = 0
    failures: int = 0


@dataclass(frozen=True)
class TurboState:
    regions: list[TrustRegion]
    next: int = 0
    """The results from this trial on, and those that were `waiting`, are yet to be counted."""
    waiting: tuple[int, ...] = ()


TURBO_STATE: State[TurboState | None] = State("trust", TurboState | None, None)


class TuRBO(Region):
    """Trust regions (Eriksson et al. 2019), also under outcome constraints (Eriksson and Poloczek 2021).

    Args:
        regions: How many compete.
        length: The side of a new box, as a share of each range.
        min_length: A region restarts below this side.
        max_length: It grows no further than this.
        successes: So many in a row double the side.
        failures: So many results in a row without a success halve it. By default it is the number of
            parameters, and at least 4, or 5 with several regions.
        improvement: A success beats the region's best by this share of its size.
        weighted: Stretch the box along the model's lengthscales.
        lengthscales: The range to which those are clipped first.
    """

    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["trust"] = "trust"
    regions: int = Field(1, ge=1, le=100)
    length: PositiveFloat = 0.8
    min_length: PositiveFloat = 2**-7
    max_length: PositiveFloat = 1.6
    successes: int = Field(3, ge=1)
    failures: int | None = Field(None, ge=1)
    improvement: float = Field(1e-3, ge=0)
    weighted: bool = True
    lengthscales: tuple[PositiveFloat, PositiveFloat] = (0.005, 2.0)

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if not self.min_length <= self.length <= self.max_length:
            raise SpecError(f"{self.length:g} must lie between min_length and max_length", ("length",))
        return self

    def initial_points(self, step: Step) -> Iterable[Candidate]:
        return turbo.initial_points(self, step)

    def subproblems(self, step: Step) -> list[Subproblem]:
        return turbo.trust_regions(self, step)

    def lengths(self, recorded: Mapping[str, Any]) -> list[float]:
        state = States(recorded)[TURBO_STATE]
        return [region.length for region in state.regions] if state else []


class ESSI(Region):
    """Expected subspace improvement (Zhan et al. 2024): each point varies its own subset of the parameters.

    Args:
        per_round: How many are searched together, blind to each other. A round allows for those before it.
    """

    name: Literal["subspaces"] = "subspaces"
    per_round: int = Field(256, ge=1)

    def rounds(self, step: Step) -> Iterator[list[Subproblem]]:
        for subproblem in self.subproblems(step):
            yield from essi.subspaces(subproblem, self.per_round, step)


class RegionPlugin(Plugin, Region):
    """A region of your own."""
