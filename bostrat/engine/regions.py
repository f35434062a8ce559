"""Where to search. A region turns the plan into sites; trust regions are in `trust`."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bostrat.engine.design import fill_design
from bostrat.engine.plan import Plan
from bostrat.engine.search.domain import Box
from bostrat.engine.search.maximise import Score, maximise
from bostrat.engine.surrogate import Surrogate, fit_surrogate
from bostrat.problem import Trial
from bostrat.problem.expression import Array
from bostrat.strategy import parts

_BARREN_ROUNDS = 3


@dataclass(frozen=True)
class Site:
    """A model, and a box or a stack of boxes to search with it."""

    surrogate: Surrogate
    box: Box
    tag: tuple[int, ...] = ()

    @property
    def boxes(self) -> list[Box]:
        return (
            [self.box]
            if self.box.lower.ndim == 1
            else [self.box[index] for index in range(len(self.box.lower))]
        )

    def maxima(self, plan: Plan, score: Score, box: Box) -> list[Array | None]:
        return maximise(plan, score, box, self.surrogate.centres, self.surrogate.lengthscale)

    def search(self, plan: Plan, score: Score, box: Box) -> None:
        """Pick the best new point of each box."""
        found = [x for x in self.maxima(plan, score, box) if x is not None]
        self.take(plan, list(map(score.instead, found)) if score.instead else found)

    def take(self, plan: Plan, points: list[Array]) -> None:
        """Pick these in order. If all would repeat pending ones, explore instead."""
        before, crowded = len(plan.picks), 0
        for x in points:
            if plan.is_crowded(x):
                crowded += 1
            else:
                plan.pick(x, self.tag)
        if len(plan.picks) == before:
            fill_design(plan, crowded, self.tag)


@functools.singledispatch
def rounds(part: parts.Part, plan: Plan) -> Iterator[list[Site]]:
    """The sites for one round of picks after another, for as long as the region has room."""
    raise NotImplementedError(part.name)


def prepare(plan: Plan, trials: list[Trial], key: str = "all") -> Surrogate:
    """A surrogate that has nothing left to learn where trials have failed."""
    surrogate = fit_surrogate(plan, trials, key)
    return surrogate.believing(plan, plan.rows(plan.having("failed")[-200:]), counts=False)


@rounds.register
def whole_space(part: parts.WholeSpace, plan: Plan) -> Iterator[list[Site]]:
    yield from while_fruitful(plan, [Site(prepare(plan, plan.results), Box.whole(plan.space.width))])


@rounds.register
def subspaces(part: parts.Subspaces, plan: Plan) -> Iterator[list[Site]]:
    """ESSI (Zhan et al. 2024): each place varies its own random subset of parameters, from the best point.

    Departures: a round's subspaces are distinct; places left over, or whose subspace had no room, go to
    another round, which believes the earlier picks. With several objectives, each starts from a point of
    the front.
    """
    surrogate, whole = prepare(plan, plan.results), Box.whole(plan.space.width)
    names = [name for name in plan.space.free if not (plan.space.mask([name]) & plan.fidelity).any()] or [
        *plan.space.free
    ]
    anchors, allowed = plan.domain.settle(surrogate.centres, whole)  # an earlier result may be out of bounds
    anchors = anchors[allowed][: None if surrogate.m > 1 else 1]
    barren = 0
    while barren < _BARREN_ROUNDS and len(anchors):
        before = len(plan.picks)
        subsets = draw_subspaces(len(names), min(plan.remaining, part.per_round), plan.rng)
        held = np.array([~plan.space.mask(names[index] for index in subset) for subset in subsets])
        yield [Site(surrogate, whole.holding(held, anchors[plan.rng.integers(len(anchors), size=len(held))]))]
        barren = 0 if len(plan.picks) > before else barren + 1
    yield from while_fruitful(plan, [Site(surrogate, whole)])


def draw_subspaces(dimensions: int, count: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
    """Up to `count` distinct subsets: a uniform size, then uniform members."""
    subsets: dict[tuple[int, ...], None] = {}
    while len(subsets) < min(count, 2**dimensions - 1):
        subsets[tuple(sorted(rng.permutation(dimensions)[: rng.integers(1, dimensions + 1)].tolist()))] = None
    return list(subsets)


def while_fruitful(plan: Plan, sites: list[Site]) -> Iterator[list[Site]]:
    before = -1
    while before < len(plan.picks):
        before = len(plan.picks)
        yield sites
