"""Acquisitions: what makes a point worth evaluating."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat
lazy from botorch.acquisition import AcquisitionFunction

from bostrat.problem import Problem
from bostrat.strategy.part import Part, Plugin, Trait
lazy from bostrat.engine import external
lazy from bostrat.engine.acquisition import (
    bope,
    desirability,
    entropy,
    entropy_search,
    exploration,
    gittins,
    hypervolume,
    improvement,
    knowledge_gradient,
    multi_fidelity,
    parego,
    thompson,
    ucb,
)
lazy from bostrat.engine.acquisition.base import as_score, per_unit_cost
lazy from bostrat.engine.optim.score import Score
lazy from bostrat.engine.step import Step
lazy from bostrat.engine.surrogate import Surrogate

_ALLOWED_FOR = (Trait.SCALE, Trait.HUNCH, Trait.CONTEXT, Trait.STOCK)
"""By the model, or around the acquisition."""
_POINTWISE: tuple[Trait, ...] = (*_ALLOWED_FOR, Trait.TOLERANCE)
"""An average over a tolerance is cheap only where few points are sampled together."""


class Acquisition(Part):
    """The base of the slot `acquisition`.

    Outcome constraints, failures and pending points are allowed for around it, so it need not know of them.

    Attributes:
        scores_batches: Whether it scores several points jointly.
    """

    refuses: ClassVar[tuple[Trait, ...]] = (Trait.SEVERAL_OBJECTIVES, Trait.TARGET)
    honours: ClassVar[tuple[Trait, ...]] = _ALLOWED_FOR
    draws_globally = True
    scores_batches: ClassVar[bool] = False

    def build(self, surrogate: Surrogate, step: Step) -> Score | AcquisitionFunction:
        """Return a `Score`, or a BoTorch acquisition function, of points in the unit cube.

        Args:
            surrogate: The fitted model, with the goal and the incumbent on its scale.
            step: The ask in progress.
        """
        raise NotImplementedError(f"{self.label} must define build")

    def score(self, surrogate: Surrogate, step: Step) -> Score:
        """What `build` gives, as a `Score` that allows for cost. Call this to wrap an acquisition."""
        return self.allowing_for_cost(as_score(self.build(surrogate, step), surrogate, step), step)

    def allowing_for_cost(self, score: Score, step: Step) -> Score:
        """`score`, weighted by the cost of a point if this acquisition asks for that."""
        return score


class CostAware(Acquisition):
    """An acquisition that can be divided by the cost.

    Args:
        per_cost: Divide always (Snoek et al. 2012), or less as the budget runs down (Lee et al. 2020).
    """

    honours = _POINTWISE

    per_cost: Literal["never", "always", "cooled"] = "never"

    def objection(self, problem: Problem) -> str | None:
        uncosted = self.per_cost != "never" and problem.cost is None
        return f"it needs {Trait.COST.value}" if uncosted else super().objection(problem)

    def allowing_for_cost(self, score: Score, step: Step) -> Score:
        return (
            score
            if self.per_cost == "never"
            else per_unit_cost(score, step, cooled=self.per_cost == "cooled")
        )


class Alternating(CostAware):
    """An acquisition that takes turns to explore and to exploit.

    Args:
        spreads: Trials take turns to scale the model's standard deviation by these. Under 1 is greedier.
    """

    draws_globally = False

    spreads: tuple[PositiveFloat, ...] = Field((1.0,), min_length=1)

    def spread(self, step: Step) -> float:
        """That of the next point."""
        return self.spreads[step.trial_index % len(self.spreads)]


class Improvement(CostAware):
    """LogEI (Ament et al. 2023), EI (Jones et al. 1998) or probability of improvement (Kushner 1964).

    Args:
        xi: The margin that counts as an improvement, in the objective's units.
    """

    refuses = (Trait.SEVERAL_OBJECTIVES,)
    draws_globally = False

    name: Literal["logei", "ei", "pi"] = "logei"
    xi: float = Field(0, ge=0)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return improvement.improvement(self, surrogate, step)


class AugmentedEI(Alternating):
    """LogEI, discounted where a result would be mostly noise (Huang et al. 2006).

    Args:
        edge_cost: What each input at a bound takes off the log score, until there are two results per input.
    """

    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["aei"] = "aei"
    edge_cost: float = Field(0, ge=0)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return improvement.augmented_ei(self, surrogate, step)


class MonteCarloEI(Acquisition):
    """LogEI of a batch, over a fixed or an uncertain incumbent (Letham et al. 2019; Ament et al. 2023).

    Args:
        samples: How many Monte Carlo samples estimate it.
        baseline: The most results that compete to be the uncertain incumbent.
    """

    refuses = (Trait.SEVERAL_OBJECTIVES,)
    scores_batches = True

    name: Literal["qlogei", "qlognei"]
    samples: int = Field(128, ge=1)
    baseline: int = Field(32, ge=1)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return improvement.monte_carlo_ei(self, surrogate, step)


class UpperConfidenceBound(Acquisition):
    """GP-UCB (Srinivas et al. 2010).

    Args:
        beta: The bound lies √β standard deviations above the mean. "schedule" lets β grow as in the paper.
        delta: The chance that the scheduled bound fails.
    """

    honours = _POINTWISE
    draws_globally = False

    name: Literal["ucb"] = "ucb"
    beta: Annotated[float, Field(ge=0)] | Literal["schedule"] = 2.0
    delta: float = Field(0.1, gt=0, lt=1)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return ucb.upper_confidence_bound(self, surrogate, step)


class GittinsIndex(Acquisition):
    """The Pandora's box Gittins index (Xie et al. 2024).

    Args:
        price: What a unit of cost is worth in the objective's units. By default it halves as gains dry up.
        initial_price: Where it then starts, in standard deviations of the results per typical cost.
    """

    honours = _POINTWISE
    draws_globally = False

    name: Literal["pbgi"] = "pbgi"
    price: PositiveFloat | None = None
    initial_price: PositiveFloat = 0.1

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return gittins.gittins(self, surrogate, step)


class ThompsonSampling(Acquisition):
    """A function drawn from the posterior (Thompson 1933; Wilson et al. 2020).

    Args:
        candidates: Draw on a set of this size, or of the size in that paper. By default a path is maximised.
        perturbed: How many parameters of such a candidate differ from the best point, on average.
    """

    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["thompson"] = "thompson"
    candidates: Annotated[int, Field(ge=2, le=100_000)] | Literal["turbo", "scbo"] | None = None
    perturbed: int = Field(20, ge=1)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return thompson.sample_path(surrogate)


class KnowledgeGradient(Acquisition):
    """How much a result would raise the best posterior mean (Frazier et al. 2009; Balandat et al. 2020).

    Args:
        fantasies: How many supposed results the one-shot refinement averages over.
    """

    name: Literal["kg"] = "kg"
    fantasies: int = Field(16, ge=2)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return knowledge_gradient.knowledge_gradient(surrogate, step, self.fantasies)


class InformationGain(Acquisition):
    """Information about the optimum: MES (Wang and Jegelka 2017), GIBBON (Moss et al. 2021), PES
    (Hernández-Lobato et al. 2014) or JES (Hvarfner et al. 2022; Tu et al. 2022).

    Args:
        optima: How many are sampled.
    """

    name: Literal["mes", "gibbon", "pes", "jes"]
    optima: int = Field(10, ge=1)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return entropy.information_gain(self, surrogate, step)


class EntropySearch(Acquisition):
    """How much a result would settle which point is the best (Hennig and Schuler 2012).

    Args:
        representers: How many points compete to be the best.
    """

    smooth = False

    name: Literal["es"] = "es"
    representers: int = Field(32, ge=2, le=256)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return entropy_search.entropy_search(surrogate, step, self.representers)


class HypervolumeBased(Acquisition):
    """An acquisition that measures how much the front would grow.

    Args:
        front: With three or more objectives, the most points of the front that are split into boxes.
    """

    requires = (Trait.SEVERAL_OBJECTIVES,)
    max_objectives: ClassVar[int] = 4

    front: int = Field(40, ge=2)

    def objection(self, problem: Problem) -> str | None:
        if len(problem.objectives) > self.max_objectives:
            return f"hypervolume takes too much time and memory beyond {self.max_objectives} objectives"
        return super().objection(problem)


class EHVI(HypervolumeBased, Alternating):
    """Expected hypervolume improvement, in closed form (Emmerich et al. 2006)."""

    refuses = (Trait.TARGET,)
    honours = _POINTWISE

    name: Literal["ehvi"] = "ehvi"

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return hypervolume.ehvi(self, surrogate, step)


class NoisyEHVI(HypervolumeBased):
    """Expected hypervolume improvement over an uncertain front (Daulton et al. 2021).

    Args:
        samples: How many Monte Carlo samples estimate it.
    """

    refuses = ()

    name: Literal["nehvi"] = "nehvi"
    front: int = Field(20, ge=2)
    samples: int = Field(32, ge=1)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return hypervolume.noisy_ehvi(self, surrogate, step)


class ParEGO(Acquisition):
    """Improvement under a random Chebyshev scalarisation for each point (Knowles 2006).

    Args:
        samples: How many Monte Carlo samples estimate it.
        baseline: The most results that compete to be the incumbent.
    """

    refuses = ()
    requires = (Trait.SEVERAL_OBJECTIVES,)
    honours = _POINTWISE

    name: Literal["parego"] = "parego"
    samples: int = Field(64, ge=1)
    baseline: int = Field(16, ge=1)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return parego.parego(self, surrogate, step)


class BOPE(Acquisition):
    """Improvement of a utility that is learned by comparing outcomes (Lin et al. 2022).

    Args:
        samples: How many Monte Carlo samples estimate it.
    """

    refuses = (Trait.TARGET,)
    requires = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["bope"] = "bope"
    samples: int = Field(32, ge=1)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return bope.learned_utility(self.samples, surrogate, step)


class ExpectedDesirability(Alternating):
    """LogEI of weighted objectives' desirability (Derringer and Suich 1980; Astudillo and Frazier 2019).

    Args:
        samples: How many Monte Carlo samples estimate it.
    """

    refuses = ()
    requires = (Trait.WEIGHTS,)
    honours = (*_POINTWISE, Trait.WEIGHTS)
    draws_globally = True

    name: Literal["desirability"] = "desirability"
    samples: int = Field(128, ge=1)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return desirability.improvement(self, surrogate, step)


class Exploration(CostAware):
    """The fall in the variance all over the space (Cohn 1996) or, with outcome constraints, feasible novelty.

    Args:
        probes: How many random points stand for the space.
        caution: The power of the chance of being feasible, by which a point's novelty is multiplied.
    """

    refuses = ()
    requires = (Trait.EXPLORE,)
    honours = (Trait.SCALE, Trait.CONTEXT, Trait.STOCK, Trait.EXPLORE)
    draws_globally = False

    name: Literal["explore"] = "explore"
    probes: int = Field(256, ge=1, le=5000)
    caution: PositiveFloat = 2.0

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return exploration.exploration(self, surrogate, step)


class MultiFidelity(Acquisition):
    """An acquisition that may buy cheap results. Only those at the target count, so they keep their share.

    Args:
        cheap_share: The most of the cost so far that may have gone on lower fidelities.
        cheap_streak: The most trials in a row at lower fidelities.
        final_share: This last part of a budget goes to the target.
        at_target: The acquisition that chooses a trial which must go to the target.
    """

    requires = (Trait.FIDELITY,)
    chooses_fidelity = True

    cheap_share: float = Field(0.5, gt=0, le=1)
    cheap_streak: int = Field(12, ge=1)
    final_share: float = Field(0.2, ge=0, le=1)
    at_target: Acquisition = Field(default_factory=lambda: AugmentedEI(spreads=(0.3,)))

    def score(self, surrogate: Surrogate, step: Step) -> Score:
        due = multi_fidelity.target_is_due(self, step)
        return self.at_target.score(surrogate, step) if due else super().score(surrogate, step)


class ValueOfInformation(MultiFidelity):
    """Knowledge gradient, also of whole curves (Wu et al. 2019), or max-value entropy (Takeno et al. 2020),
    per unit cost.

    Args:
        samples: How many fantasies, or sampled maxima.
    """

    name: Literal["mf-kg", "mf-mes", "takg"]
    samples: int = Field(16, ge=2)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return multi_fidelity.value_of_information(self, surrogate, step)


class MultiFidelityES(MultiFidelity):
    """Entropy search per unit cost, as in FABOLAS (Klein et al. 2017).

    Args:
        representers: How many points compete to be the best.
    """

    smooth = False

    name: Literal["mf-es"] = "mf-es"
    representers: int = Field(32, ge=2, le=256)

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return multi_fidelity.at_any_fidelity(
            entropy_search.entropy_search(surrogate, step, self.representers), step
        )


class BOCA(MultiFidelity):
    """A confidence bound, at the cheapest fidelity that is still in doubt (Kandasamy et al. 2017)."""

    draws_globally = False

    name: Literal["boca"] = "boca"

    def build(self, surrogate: Surrogate, step: Step) -> Score:
        return multi_fidelity.boca(surrogate, step)


class AcquisitionPlugin(Plugin, Acquisition):
    """An acquisition of your own, or anything that makes a BoTorch acquisition function from a model."""

    adapts = True

    def build(self, surrogate: Surrogate, step: Step) -> AcquisitionFunction:
        return external.acquisition_function(self, surrogate)
