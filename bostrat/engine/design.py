"""Space-filling points: the first ones, those of the model-free recipes, and the last resort."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from bostrat.engine.fidelities import cheapest
from bostrat.engine.plan import Plan
from bostrat.engine.pools import RIVALS, is_sampled_uniformly, spare_points, uniform_pool
from bostrat.engine.related import related_tasks
from bostrat.engine.search.domain import Box
from bostrat.engine.search.repair import linearise, smooth
from bostrat.engine.search.uniform import stratified
from bostrat.problem.expression import Array
from bostrat.strategy import parts

_SKIPS = 16
"""Points of the sequence to try for each place, before it counts as no use under the constraints."""
_MAX_MISSES = 64
"""So many in a row that break a constraint end it sooner."""
_ON_A_FACE = 1e-6
_BORROWED_GAP = 0.1


def fill_design(plan: Plan, count: int, tag: tuple[int, ...] = (), box: Box | None = None) -> None:
    """Pick up to `count` new allowed points; fewer only if no more can be found."""
    if (count := min(count, plan.remaining)) <= 0:
        return
    goal = len(plan.picks) + count

    def inside() -> Box:
        if box is not None:
            return box
        if plan.strategy.chooses_fidelity and (
            plan.trials or plan.picks
        ):  # one at the target, the rest cheap
            return plan.confine().holding(plan.fidelity, cheapest(plan))
        return plan.confine()

    if plan.job.borrowed and isinstance(plan.strategy.model, parts.MultitaskModel):
        _pick_borrowed(plan, min(count, plan.strategy.design.initial - plan.turn), inside(), tag)
    if len(plan.picks) < goal and plan.strategy.design.centre and not (plan.trials or plan.picks):
        _pick_centre(plan, inside(), tag)
    if plan.space.table is None and not any(
        each.is_equality or each.sparsity or each.alternatives for each in plan.space.constraints
    ):
        sequence, misses = islice(_sequence(plan), _SKIPS * count), 0
        while (
            len(plan.picks) < goal
            and misses < _MAX_MISSES
            and (quantiles := next(sequence, None)) is not None
        ):
            X = plan.space.snap(plan.domain.place(quantiles[None], inside()))
            misses += 1
            if plan.space.feasible(X)[0]:
                misses = 0
                plan.pick(X[0], tag)
    while (places := goal - len(plan.picks)) > 0:
        # The first pick settles the shared parameters, so the rest need a pool of their own.
        wanted = 1 if plan.shared.any() and not plan.picks else places
        if not len(spare := spare_points(plan, inside(), places, wanted if plan.space.constraints else 1)):
            return
        places = min(wanted, len(spare))
        if is_sampled_uniformly(plan) and plan.strategy.design.name != "random":
            for x in plan.rng.permutation(stratified(spare, _recent(plan), places, plan.rng)):
                plan.pick(x, tag)
        else:
            for rivals in np.array_split(spare, places):
                plan.pick(_loneliest(plan, rivals[:RIVALS]), tag)


def _pick_borrowed(plan: Plan, count: int, box: Box, tag: tuple[int, ...]) -> None:
    """Each related task's best place, unless one near it is already tried."""
    goal = len(plan.picks) + count
    for x in (task.X[0] for task in related_tasks(plan)):
        if len(plan.picks) >= goal:
            return
        X, allowed = plan.domain.settle(x[None].clip(box.lower, box.upper), box)
        gaps = np.abs(np.vstack([plan.rows(plan.trials), *plan.picks]) - X).max(axis=1)
        if allowed[0] and plan.domain.allows(X)[0] and (gaps > _BORROWED_GAP).all():
            plan.pick(X[0], tag)
            box = box.holding(plan.shared, plan.picks[0]) if plan.picks else box


def _pick_centre(plan: Plan, box: Box, tag: tuple[int, ...]) -> None:
    middle = np.where(plan.space.ordered, (box.lower + box.upper) / 2, plan.domain.draw(1, box))
    if plan.domain.listed is None:
        X, allowed = plan.domain.settle(middle, box)
        X = X[allowed]
        if is_sampled_uniformly(plan) and not (len(X) and _is_inside(plan, X)):
            X = uniform_pool(plan, box)
            middle = np.where(plan.space.ordered & ~box.held, X.mean(axis=0), middle) if len(X) else middle
            centroid = plan.space.snap(middle)
            X = np.vstack([centroid[plan.space.feasible(centroid)], X])
    else:
        X = plan.domain.sample(len(plan.domain.listed), box)
    if len(X := X[plan.is_new(X)]):
        plan.pick(X[cdist(X, middle).argmin()], tag)


def _is_inside(plan: Plan, X: Array) -> bool:
    """Whether the rows lie on the face of no inequality."""
    inequalities = [each for each in smooth(plan.space.constraints) if not each.is_equality]
    if not inequalities:
        return True
    residuals, gradients = linearise(plan.space, inequalities, X)
    return not (gradients.any(axis=2) & (residuals > -_ON_A_FACE)).any()


def _sequence(plan: Plan) -> Iterator[Array]:
    """The study's one sequence of quantiles, from where the last ask left it."""
    name, dimensions = plan.strategy.design.name, len(plan.space.free)
    position = plan.state.get("design", 0)
    if name == "sobol":
        engine = torch.quasirandom.SobolEngine(dimensions, scramble=True, seed=_seed(plan, 0)).fast_forward(
            position
        )
        while True:
            plan.state["design"] = position = position + 1
            yield engine.draw(1, dtype=torch.float64)[0].numpy()
    while name == "lhs":
        whole_run = plan.problem.budget or plan.n
        size = max(plan.strategy.design.initial, 1) if plan.strategy.acquisition else min(whole_run, 100_000)
        start, size = plan.state.get("lhs", (position, size))
        cube = qmc.LatinHypercube(dimensions, rng=_seed(plan, start)).random(size)
        for quantiles in cube[position - start :]:
            plan.state["design"] = position = position + 1
            plan.state["lhs"] = (start, size)
            if position == start + size:
                del plan.state["lhs"]
            yield quantiles
    while True:
        yield plan.rng.random(dimensions)


def _seed(plan: Plan, block: int) -> int:
    return int(plan.job.lasting_seed(0, block).generate_state(1)[0])


def _recent(plan: Plan) -> Array:
    return np.vstack([plan.rows(plan.trials[-500:]), *plan.picks[-500:]])


def _loneliest(plan: Plan, rivals: Array) -> Array:
    others = _recent(plan)
    if plan.strategy.design.name == "random" or not len(others):
        return np.asarray(rivals[0])
    return np.asarray(rivals[cdist(rivals, others).min(axis=1).argmax()])
