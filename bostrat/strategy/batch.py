"""Batch rules: how to fill several places, given the pending points."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from pydantic import Field

from bostrat.strategy.acquisition import Acquisition
from bostrat.strategy.part import Part, Plugin, Trait
lazy from bostrat.engine.batch import believer, joint, mace, msmr, penalization, thompson
lazy from bostrat.engine.candidates import Candidate
lazy from bostrat.engine.regions.subproblem import Subproblem
lazy from bostrat.engine.step import Step


class BatchRule(Part):
    """The base of the slot `batch`.

    Attributes:
        acquisitions: The names of the only acquisitions that it works with, if it does not with all.
    """

    acquisitions: ClassVar[tuple[str, ...]] = ()

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        """Yield one round of points. Each joins `step.candidates` before the next is asked for.

        It is called again while places are left and the last round found a point.

        Args:
            subproblems: The region's fitted surrogates, each with its box.
            step: The ask in progress.
        """
        raise NotImplementedError(f"{self.label} must define select")

    def suits(self, acquisition: Acquisition | None) -> bool:
        """Whether it works with `acquisition`."""
        return not self.acquisitions or getattr(acquisition, "label", None) in self.acquisitions


class KrigingBeliever(BatchRule):
    """Pending points count as measured exactly at their predicted values (Ginsbourger et al. 2010)."""

    name: Literal["believer"] = "believer"

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return believer.kriging_believer(subproblems, step)


class ConstantLiar(BatchRule):
    """Pending points count as measured at one fixed value (Ginsbourger et al. 2010).

    Args:
        lie: Which of the results so far gives that value.
    """

    refuses = (Trait.SEVERAL_OBJECTIVES, Trait.FORMULA, Trait.TOLERANCE)

    name: Literal["liar"] = "liar"
    lie: Literal["worst", "mean", "best"] = "worst"

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return believer.constant_liar(self.lie, subproblems, step)


class LocalPenalization(BatchRule):
    """Pending points repel, as far as a Lipschitz bound rules out the optimum (González et al. 2016).

    Args:
        probes: How many random points estimate the Lipschitz constant.
    """

    refuses = (Trait.SEVERAL_OBJECTIVES, Trait.TARGET)

    name: Literal["penalization"] = "penalization"
    probes: int = Field(500, ge=1)

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return penalization.local_penalization(self.probes, subproblems, step)


class MonteCarloBatch(BatchRule):
    """Score each point jointly with those before it; `joint` then moves them as one (Wilson et al. 2018).

    Args:
        block: The most points that are sampled together. Earlier ones take their predicted values.
    """

    acquisitions = ("qlogei", "qlognei")

    name: Literal["greedy", "joint"]
    block: int = Field(16, ge=1)

    def suits(self, acquisition: Acquisition | None) -> bool:
        return acquisition is not None and acquisition.scores_batches

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return (joint.greedy if self.name == "greedy" else joint.joint)(self.block, subproblems, step)


class PseudoEI(BatchRule):
    """Scale the score by what pending points leave unknown (Zhan et al. 2017; after Li et al. 2016)."""

    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["pei", "eimi"]

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return penalization.pseudo_improvement(self.name, subproblems, step)


class FastMultiPointEI(BatchRule):
    """Fq-EI, a fast stand-in for the expected improvement of a batch (Zhan et al. 2023).

    Args:
        passes: How often each point of the greedy batch is searched again, given the others.
    """

    acquisitions = ("logei",)

    name: Literal["fq-ei"] = "fq-ei"
    passes: int = Field(1, ge=0)

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return joint.fast_multi_point(self.passes, subproblems, step)


class MSMR(BatchRule):
    """Multi-scale multi-recommendation: the best points under several lengthscales (Joy et al. 2020).

    Args:
        stretch: Lengthscales range from the fitted ones divided by this to them times this.
    """

    refuses = (Trait.FORMULA, Trait.TOLERANCE)

    name: Literal["msmr"] = "msmr"
    stretch: float = Field(4, gt=1)

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return msmr.select(self.stretch, subproblems, step)


class MACE(BatchRule):
    """Random points of the front of a confidence bound, PI and EI (Lyu et al. 2018).

    Args:
        population: Of the differential evolution that finds the front.
        generations: How many it runs for.
        differential_weight: The share of the difference between two members that is added to a third.
        crossover: The chance that a parameter takes that new value.
    """

    refuses = (Trait.SEVERAL_OBJECTIVES, Trait.TARGET)
    acquisitions = ("logei",)

    name: Literal["mace"] = "mace"
    population: int = Field(100, ge=4)
    generations: int = Field(100, ge=0)
    differential_weight: float = Field(0.5, gt=0)
    crossover: float = Field(0.3, gt=0, le=1)

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return mace.select(self, subproblems, step)


class ThompsonDraws(BatchRule):
    """Each place takes the best point of its own draw from the posterior (Kandasamy et al. 2018)."""

    refuses = (Trait.HUNCH,)

    name: Literal["draws"] = "draws"

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return thompson.select(subproblems, step)


class Independent(BatchRule):
    """One acquisition, maximised in every box at once."""

    name: Literal["independent"] = "independent"

    def select(self, subproblems: list[Subproblem], step: Step) -> Iterable[Candidate]:
        return believer.independent(subproblems, step)


class BatchRulePlugin(Plugin, BatchRule):
    """A batch rule of your own."""
