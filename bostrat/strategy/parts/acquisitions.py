"""The acquisitions."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from bostrat.problem import Problem
from bostrat.strategy.parts.base import Part, Plugin, Trait


class BaseAcquisition(Part):
    refuses: ClassVar[tuple[Trait, ...]] = (Trait.SEVERAL_OBJECTIVES, Trait.TARGET)
    draws_globally = True


class Costed(BaseAcquisition):
    per_cost: Literal["never", "always", "cooled"] = "never"
    """Divide by the cost (Snoek et al. 2012), or by a power that falls with the budget (Lee et al. 2020)."""

    def objection(self, problem: Problem) -> str | None:
        uncosted = self.per_cost != "never" and problem.cost is None
        return f"it needs {Trait.COST.value}" if uncosted else super().objection(problem)


class Improvement(Costed):
    refuses = (Trait.SEVERAL_OBJECTIVES,)
    draws_globally = False

    name: Literal["logei", "ei", "pi"] = "logei"
    xi: float = Field(0, ge=0)
    """The margin that counts as an improvement, in the objective's units."""


class Alternating(Costed):
    draws_globally = False

    spreads: tuple[Annotated[float, Field(gt=0)], ...] = Field((1.0,), min_length=1)
    """Trials take turns to scale the model's deviation by these; below 1 they exploit more."""


class AugmentedImprovement(Alternating):
    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["aei"] = "aei"
    edge_cost: float = Field(0, ge=0)
    """What each input at a bound takes off the log score, until there are two results per input."""


class ConfidenceBound(BaseAcquisition):
    draws_globally = False

    name: Literal["ucb"] = "ucb"
    beta: Annotated[float, Field(ge=0)] | Literal["schedule"] = 2.0
    """The bound lies √β deviations above the mean; "schedule" lets β grow as in GP-UCB."""
    delta: float = Field(0.1, gt=0, lt=1)


class Gittins(BaseAcquisition):
    draws_globally = False

    name: Literal["pbgi"] = "pbgi"
    price: float | None = Field(None, gt=0)
    """What a unit of cost is worth in the objective's units; `None` halves it as gains dry up."""


class Thompson(BaseAcquisition):
    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["thompson"] = "thompson"
    candidates: Annotated[int, Field(ge=2, le=100_000)] | Literal["turbo", "scbo"] | None = None
    """Draw on a set of this size, or of the size in that paper; `None` maximises a sample path."""


class Lookahead(BaseAcquisition):
    name: Literal["kg"] = "kg"
    fantasies: int = Field(16, ge=2)


class Entropy(BaseAcquisition):
    name: Literal["mes", "gibbon", "pes", "jes"]
    optima: int = Field(10, ge=1)


class RepresenterEntropy(BaseAcquisition):
    smooth = False

    name: Literal["es"] = "es"
    representers: int = Field(32, ge=2, le=256)


class MonteCarloImprovement(BaseAcquisition):
    refuses = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["qlogei", "qlognei"]
    samples: int = Field(128, ge=1)


class BaseHypervolume(BaseAcquisition):
    requires = (Trait.SEVERAL_OBJECTIVES,)
    max_objectives: ClassVar[int] = 4

    front: int = Field(40, ge=2)
    """With three or more objectives, the most points of the front that are split into boxes."""

    def objection(self, problem: Problem) -> str | None:
        if len(problem.objectives) > self.max_objectives:
            return f"hypervolume takes too much time and memory beyond {self.max_objectives} objectives"
        return super().objection(problem)


class Hypervolume(BaseHypervolume, Alternating):
    refuses = (Trait.TARGET,)

    name: Literal["ehvi"] = "ehvi"


class NoisyHypervolume(BaseHypervolume):
    refuses = ()

    name: Literal["nehvi"] = "nehvi"
    front: int = Field(20, ge=2)
    samples: int = Field(32, ge=1)


class Scalarised(BaseAcquisition):
    refuses = ()
    requires = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["parego"] = "parego"
    samples: int = Field(64, ge=1)


class LearnedUtility(BaseAcquisition):
    refuses = (Trait.TARGET,)
    requires = (Trait.SEVERAL_OBJECTIVES,)

    name: Literal["bope"] = "bope"
    samples: int = Field(32, ge=1)


class BaseMultiFidelity(BaseAcquisition):
    requires = (Trait.FIDELITY,)
    chooses_fidelity = True

    cheap_share: float = Field(0.5, gt=0, le=1)
    """The most of the cost so far that may have gone on lower fidelities."""
    cheap_streak: int = Field(12, ge=1)
    """The most trials in a row at lower fidelities."""


class MultiFidelity(BaseMultiFidelity):
    name: Literal["mf-kg", "mf-mes", "takg"]
    samples: int = Field(16, ge=2)
    """Fantasies, or sampled maxima."""


class MultiFidelityEntropy(BaseMultiFidelity):
    smooth = False

    name: Literal["mf-es"] = "mf-es"
    representers: int = Field(32, ge=2, le=256)


class Boca(BaseMultiFidelity):
    draws_globally = False

    name: Literal["boca"] = "boca"


class PluginAcquisition(Plugin, BaseAcquisition):
    name: Literal["plugin"] = "plugin"
