"""What a region hands to the batch rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from bostrat.engine.candidates import Candidate
from bostrat.engine.domain import Box
from bostrat.engine.generators.design import design_points
from bostrat.engine.optim.score import Score, maximize
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.problem import Trial
from bostrat.problem.expression import Array

_MAX_FAILURES = 200


@dataclass(frozen=True)
class Subproblem:
    """A surrogate, and where to search with it.

    Attributes:
        surrogate: The fitted model with the goal.
        box: Bounds in the unit cube, or a stack of them.
        tag: What the trials that come from it are tagged with.
    """

    surrogate: Surrogate
    box: Box
    tag: tuple[int, ...] = ()

    @classmethod
    def fit(cls, step: Step, results: Sequence[Trial], key: str = "all") -> Self:
        """The whole space, with a model that has nothing left to learn where trials have failed.

        Args:
            step: The ask in progress.
            results: The trials to model, from among `step.data.results`.
            key: Tells this fit from the ask's others. A region that makes several gives each its own.
        """
        failed = step.data.failed[-_MAX_FAILURES:]
        surrogate = Surrogate.fit(step, results, key).condition_on_pending(step, failed, counts=False)
        return cls(surrogate, Box.whole(step.space.width))

    def maxima(self, step: Step, score: Score) -> list[Array]:
        """The best new allowed point in each box that has room.

        Args:
            step: The ask in progress.
            score: What to maximise.
        """
        found = maximize(step, score, self.box, self.surrogate.start_points, self.surrogate.lengthscale)
        return [x for x in found if x is not None]

    def optimize(self, step: Step, score: Score) -> Iterator[Candidate]:
        """Yield the `maxima` as candidates, for a batch rule to pass on.

        Args:
            step: The ask in progress.
            score: What to maximise.
        """
        found = self.maxima(step, score)
        return self.offer(step, list(map(score.instead, found)) if score.instead else found)

    def offer(self, step: Step, points: Sequence[Array]) -> Iterator[Candidate]:
        """Yield points as candidates. If all would only repeat pending ones, space-filling points instead.

        Args:
            step: The ask in progress.
            points: Allowed rows of the unit cube.
        """
        before, crowded = len(step.candidates.points), 0
        for x in points:
            if step.candidates.is_crowded(x):
                crowded += 1
            else:
                yield Candidate(x, self.tag)
        if len(step.candidates.points) == before:
            yield from design_points(step, crowded, self.tag)

    @property
    def unstacked(self) -> list[Self]:
        """One for each of its boxes."""
        return [replace(self, box=box) for box in self.box.unstacked]


def until_exhausted(step: Step, subproblems: list[Subproblem]) -> Iterator[list[Subproblem]]:
    """The same round for as long as it finds a point. Small boxes can run out, and then the whole serves."""
    before, whole = -1, Box.whole(step.space.width)
    while subproblems and before < len(step.candidates.points):
        before = len(step.candidates.points)
        yield subproblems
    if any(each.box.key != whole.key for each in subproblems):
        yield from until_exhausted(step, [replace(each, box=whole) for each in subproblems])


def in_turn(step: Step, subproblems: list[Subproblem], offset: int = 0) -> Subproblem:
    """They take turns from one ask to the next."""
    return subproblems[(len(step.data.history) + offset) % len(subproblems)]
