"""Space-filling points: the first ones, those of the model-free recipes, and the last resort."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist

from bostrat.engine.candidates import Candidate
from bostrat.engine.domain import Box
from bostrat.engine.fidelities import cheapest
from bostrat.engine.hunch import leaning
from bostrat.engine.models.related import related_tasks
from bostrat.engine.optim.pools import OPTIONS, is_sampled_uniformly, spare_points, uniform_pool
from bostrat.engine.optim.repair import linearise, smooth
from bostrat.engine.optim.uniform import stratified
from bostrat.engine.step import Step
from bostrat.errors import BostratError
from bostrat.problem.expression import Array

_SKIPS = 16
"""Points of the sequence to try for each place, before it counts as no use under the constraints."""
_MAX_MISSES = 64
"""So many in a row that break a constraint end it sooner."""
_ON_A_FACE = 1e-6
_BORROWED_GAP = 0.1


def design_points(
    step: Step, count: int, tag: tuple[int, ...] = (), box: Box | None = None
) -> Iterator[Candidate]:
    """Yield up to `count` new allowed points; fewer only if no more can be found."""
    candidates, strategy, space = step.candidates, step.strategy, step.space
    if (count := min(count, candidates.remaining)) <= 0:
        return
    goal = len(candidates.points) + count

    def inside() -> Box:
        if box is not None:
            return box
        if strategy.chooses_fidelity and step.trial_index:  # one at the target, the rest cheap
            return step.search_bounds().with_fixed_features(step.domain.fidelity, cheapest(step))
        return step.search_bounds()

    if step.data.borrowed and strategy.borrows:
        yield from _borrowed(step, min(count, strategy.design.initial - step.trial_index), inside(), tag)
    if strategy.design.centre and not step.trial_index:
        yield from _centre(step, inside(), tag)
    thin = any(each.is_equality or each.sparsity or each.alternatives for each in space.constraints)
    if space.table is None and not thin and len(candidates.points) < goal:
        misses = 0
        for quantiles in islice(_checked_sequence(step), _SKIPS * count):
            X = space.snap(step.domain.place(quantiles[None], inside()))
            X = space.snap(inside().clip(leaning(step, X))) if step.problem.hunches else X
            misses += 1
            if space.feasible(X)[0]:
                misses = 0
                yield Candidate(X[0], tag)
            if len(candidates.points) >= goal or misses >= _MAX_MISSES:
                break
    while (places := goal - len(candidates.points)) > 0:
        # The first candidate settles the shared parameters, so the rest need a pool of their own.
        wanted = 1 if step.domain.shared.any() and not candidates.points else places
        if not len(spare := spare_points(step, inside(), places, wanted if space.constraints else 1)):
            return
        places = min(wanted, len(spare))
        if is_sampled_uniformly(step) and strategy.design.name != "random":
            for x in step.rng.permutation(stratified(spare, _recent(step), places, step.rng)):
                yield Candidate(x, tag)
        else:
            for options in np.array_split(spare, places):
                yield Candidate(_pick(step, options[:OPTIONS]), tag)


def _borrowed(step: Step, count: int, box: Box, tag: tuple[int, ...]) -> Iterator[Candidate]:
    """Each related task's best place, unless one near it is already tried."""
    goal = len(step.candidates.points) + count
    for x in (task.X[0] for task in related_tasks(step)):
        if len(step.candidates.points) >= goal:
            return
        X, allowed = step.domain.project_to_feasible(box.clip(x[None]), box)
        gaps = np.abs(step.candidates.after(step.data.trials) - X).max(axis=1)
        if allowed[0] and step.domain.allows(X)[0] and (gaps > _BORROWED_GAP).all():
            yield Candidate(X[0], tag)
            if step.candidates.points:
                box = box.with_fixed_features(step.domain.shared, step.candidates.points[0])


def _centre(step: Step, box: Box, tag: tuple[int, ...]) -> Iterator[Candidate]:
    middle = np.where(step.space.ordered, (box.lower + box.upper) / 2, step.domain.draw(1, box))
    if step.domain.listed is None:
        X = step.domain.allowed_near(middle, box)
        if is_sampled_uniformly(step) and not (len(X) and _is_inside(step, X)):
            X = uniform_pool(step, box)
            middle = np.where(step.space.ordered & ~box.fixed, X.mean(axis=0), middle) if len(X) else middle
            centroid = step.space.snap(middle)
            X = np.vstack([centroid[step.space.feasible(centroid)], X])
    else:
        X = step.domain.listed_in(box)
    if len(X := X[step.candidates.is_new(X)]):
        yield Candidate(X[cdist(X, middle).argmin()], tag)


def _is_inside(step: Step, X: Array) -> bool:
    """Whether the rows lie on the face of no inequality."""
    inequalities = [each for each in smooth(step.space.constraints) if not each.is_equality]
    if not inequalities:
        return True
    residuals, gradients = linearise(step.space, inequalities, X)
    return not (gradients.any(axis=2) & (residuals > -_ON_A_FACE)).any()


def _checked_sequence(step: Step) -> Iterator[Array]:
    width = len(step.space.free)
    for row in step.strategy.design.sequence(step):
        if (quantiles := np.asarray(row, dtype=float).clip(0, 1)).shape != (width,):
            raise BostratError(f"the design gave {row!r:.200}, which is not a row of {width} quantiles")
        yield quantiles


def _recent(step: Step) -> Array:
    return np.vstack([step.data.inputs(step.data.trials[-500:]), *step.candidates.points[-500:]])


def _pick(step: Step, options: Array) -> Array:
    if step.problem.stated_hunches:
        return np.asarray(options[cdist(options, leaning(step, options[:1].copy())).argmin()])
    others = _recent(step)
    if step.strategy.design.name == "random" or not len(others):
        return np.asarray(options[0])
    return np.asarray(options[cdist(options, others).min(axis=1).argmax()])
