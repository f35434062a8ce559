"""Expected subspace improvement."""

from collections.abc import Iterator

import numpy as np

from bostrat.engine.regions.subproblem import Subproblem, until_exhausted
from bostrat.engine.step import Step

_BARREN_ROUNDS = 3


def subspaces(subproblem: Subproblem, per_round: int, step: Step) -> Iterator[list[Subproblem]]:
    """ESSI (Zhan et al. 2024): each place varies its own random subset of parameters, from the best point.

    Departures: a round's subspaces are distinct; places left over, or whose subspace had no room, go to
    another round, which allows for the earlier ones. With several objectives, each starts from a point of
    the front.
    """
    surrogate, whole, free = subproblem.surrogate, subproblem.box, list(step.space.free)
    names = [name for name in free if name not in step.domain.fidelities] or free
    anchors = step.domain.allowed_near(surrogate.start_points, whole)  # a result may be out of bounds
    anchors = anchors[: None if surrogate.goal.num_objectives > 1 else 1]
    barren = 0
    while barren < _BARREN_ROUNDS and len(anchors):
        before = len(step.candidates.points)
        subsets = draw_subspaces(len(names), min(step.candidates.remaining, per_round), step.rng)
        fixed = np.array([~step.space.mask(names[index] for index in subset) for subset in subsets])
        boxes = whole.with_fixed_features(fixed, step.rng.choice(anchors, len(fixed)))
        yield [Subproblem(surrogate, boxes)]
        barren = 0 if len(step.candidates.points) > before else barren + 1
    yield from until_exhausted(step, [subproblem])


def draw_subspaces(dimensions: int, count: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
    """Up to `count` distinct subsets: a uniform size, then uniform members."""
    subsets: dict[tuple[int, ...], None] = {}
    while len(subsets) < min(count, 2**dimensions - 1):
        subsets[tuple(sorted(rng.permutation(dimensions)[: rng.integers(1, dimensions + 1)].tolist()))] = None
    return list(subsets)
