"""Generators: methods that choose their own points, in place of an acquisition and a batch rule."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from pydantic import Field, PositiveFloat

from bostrat.problem import Problem
from bostrat.strategy.part import Part, Plugin, Trait
lazy from bostrat.engine.candidates import Candidate
lazy from bostrat.engine.generators import eubo, hyperband, safeopt, tpe
lazy from bostrat.engine.step import Step


class Generator(Part):
    """The base of the slot `schedule`. It takes only the design and the search from the other slots.

    Nothing allows for the goal on its behalf, so by default it refuses all but one plain objective.
    """

    refuses: ClassVar[tuple[Trait, ...]] = (
        Trait.SEVERAL_OBJECTIVES,
        Trait.OUTCOME_CONSTRAINTS,
        Trait.TARGET,
        Trait.COMPARED,
    )
    honours: ClassVar[tuple[Trait, ...]] = ()

    def generate(self, step: Step) -> Iterable[Candidate]:
        """Yield points until the batch is full. Each joins `step.candidates` before the next is asked for.

        The design fills any places that are left.
        """
        raise NotImplementedError(f"{self.label} must define generate")


class Hyperband(Generator):
    """Brackets of successive halving (Li et al. 2018).

    Args:
        eta: One trial in so many is promoted, to so many times the resource.
        max_rungs: The most fidelities in a bracket. A small budget gets fewer.
    """

    refuses = (Trait.SEVERAL_OBJECTIVES, Trait.SHARED, Trait.COMPARED)
    requires = (Trait.FIDELITY,)
    honours = (Trait.SCALE,)  # it goes by ranks
    chooses_fidelity = True

    name: Literal["hyperband"] = "hyperband"
    eta: int = Field(3, ge=2)
    max_rungs: int = Field(5, ge=1, le=10)

    def objection(self, problem: Problem) -> str | None:
        return (
            "it takes one fidelity parameter" if len(problem.fidelities) > 1 else super().objection(problem)
        )

    def generate(self, step: Step) -> Iterable[Candidate]:
        return hyperband.brackets(self, step)


class DensityRatio(Generator):
    """A generator that prefers points which are likely among the good results and unlikely among the bad.

    Args:
        good_share: The share of the results that count as good.
        samples: How many points are drawn around those, of which the best is taken.
        widening: The draws' bandwidths are this many times the density's.
    """

    good_share: float = Field(0.15, gt=0, lt=1)
    samples: int = Field(64, ge=1)
    widening: PositiveFloat = 1.5


class BOHB(Hyperband, DensityRatio):
    """Hyperband, whose new points come from a density model (Falkner et al. 2018).

    Args:
        random_share: The share of new points that come from the design all the same.
        min_bandwidth: The narrowest kernel, as a share of the range.
    """

    name: Literal["bohb"] = "bohb"  # type: ignore[assignment]
    widening: PositiveFloat = 3.0
    random_share: float = Field(1 / 3, ge=0, le=1)
    min_bandwidth: PositiveFloat = 1e-3

    def generate(self, step: Step) -> Iterable[Candidate]:
        return hyperband.brackets(self, step, model=self)


class TPE(DensityRatio):
    """The tree-structured Parzen estimator (Bergstra et al. 2011)."""

    refuses = (Trait.COMPARED,)
    honours = (Trait.SCALE,)  # it goes by ranks

    name: Literal["tpe"] = "tpe"

    def generate(self, step: Step) -> Iterable[Candidate]:
        return tpe.generate(self, step)


class SafeOpt(Generator):
    """The most uncertain safe point that could win or widen the safe set (Sui et al. 2015)."""

    refuses = ()
    requires = (Trait.SAFETY,)

    name: Literal["safeopt"] = "safeopt"

    def generate(self, step: Step) -> Iterable[Candidate]:
        return safeopt.generate(step)


class StageOpt(Generator):
    """Widen the safe set first, and then optimise inside it (Sui et al. 2018).

    Args:
        expand_for: How many trials widen it. By default it is half the budget, or else 20.
    """

    refuses = ()
    requires = (Trait.SAFETY,)

    name: Literal["stageopt"] = "stageopt"
    expand_for: int | None = Field(None, ge=0)

    def generate(self, step: Step) -> Iterable[Candidate]:
        usual = step.problem.budget // 2 if step.problem.budget else 20
        return safeopt.generate(step, expand_for=usual if self.expand_for is None else self.expand_for)


class EUBO(Generator):
    """Expected utility of the best option, from comparisons (Lin et al. 2022; Astudillo et al. 2023)."""

    refuses = ()
    requires = (Trait.COMPARED,)
    draws_globally = True

    name: Literal["eubo"] = "eubo"

    def generate(self, step: Step) -> Iterable[Candidate]:
        return eubo.generate(step)


class GeneratorPlugin(Plugin, Generator):
    """A generator of your own."""
