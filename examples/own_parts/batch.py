"""A batch rule."""

from collections.abc import Iterator

from pydantic import PositiveFloat
from torch import Tensor

from bostrat import parts


class KeepApart(parts.BatchRule):
    """The acquisition falls to zero within about `radius` of a pending point, in the unit cube."""

    radius: PositiveFloat = 0.05

    def select(self, subproblems: list[parts.Subproblem], step: parts.Step) -> Iterator[parts.Candidate]:
        def log_room(X: Tensor) -> Tensor:
            distances = (X - step.tensor(step.candidates.pending)).square().sum(-1) / self.radius**2
            return (distances + 1e-12).tanh().log().sum(-1)

        for subproblem in subproblems:
            score = parts.acquire(subproblem.surrogate, step)
            yield from subproblem.optimize(step, score.weighted(log_room))
