"""A generator."""

from collections.abc import Iterator

from pydantic import Field, PositiveFloat

from bostrat import parts
from bostrat.parts import Trait


class Evolution(parts.Generator):
    """An evolution strategy: each point is a Gaussian mutation of one of the best few results."""

    refuses = (*parts.Generator.refuses, Trait.SEVERAL_OBJECTIVES, Trait.OUTCOME_CONSTRAINTS, Trait.TARGET)

    parents: int = Field(3, ge=1)
    deviation: PositiveFloat = 0.1

    def generate(self, step: parts.Step) -> Iterator[parts.Candidate]:
        ((name, objective),) = step.problem.objectives.items()
        measured = [trial for trial in step.data.results if name in trial.values]
        if len(measured) < max(step.strategy.design.initial, 1):
            return  # the design fills the batch
        measured.sort(key=lambda trial: -objective.sign * trial.values[name])
        parents = step.data.inputs(measured[: self.parents])
        while True:
            yield parts.Candidate(step.rng.normal(step.rng.choice(parents), self.deviation))
