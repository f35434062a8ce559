"""A generator."""

from collections.abc import Iterator

from pydantic import Field, PositiveFloat

from bostrat import parts
from bostrat.parts import Trait


class Evolution(parts.Generator):
    """An evolution strategy: each point is a Gaussian mutation of one of the best few results."""

    refuses = (Trait.COMPARED,)  # `rank` allows for every other goal

    parents: int = Field(3, ge=1)
    deviation: PositiveFloat = 0.1

    def generate(self, step: parts.Step) -> Iterator[parts.Candidate]:
        if len(step.data.results) < max(step.strategy.design.initial, 1):
            return  # the design fills the batch
        parents = step.data.inputs(parts.rank(step.problem, step.data.results)[: self.parents])
        while True:
            yield parts.Candidate(step.rng.normal(step.rng.choice(parents), self.deviation))
