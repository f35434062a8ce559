"""Trust regions: TuRBO (Eriksson et al. 2019) and, with outcome constraints, SCBO.

Departures: each region uses the strategy's model and transform, with lengthscales clipped to the paper's
range when they shape the box. Results count when they arrive, so a region never waits for a batch.
A trial's tag is its region and whether the model proposed it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bostrat.engine.candidates import Candidate
from bostrat.engine.domain import Box
from bostrat.engine.generators.design import design_points
from bostrat.engine.regions.subproblem import Subproblem
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.engine.training import informative, standing
from bostrat.problem import Trial
from bostrat.strategy.region import TURBO_STATE, TrustRegion, TuRBO, TurboState


def initial_points(part: TuRBO, step: Step) -> Iterator[Candidate]:
    """Each region starts, and restarts, with an initial design of its own."""
    for index, region in enumerate(_updated(part, step)):
        lacking = step.strategy.design.initial - len(_members(step, part, index, region))
        yield from design_points(step, lacking, tag=(index, 0))


def trust_regions(part: TuRBO, step: Step) -> list[Subproblem]:
    subproblems = []
    for index, region in enumerate(_updated(part, step)):
        members = {trial.id for trial in _members(step, part, index, region)}
        results = [trial for trial in step.data.results if trial.id in members]
        if informative(step.problem, results):
            surrogate = Subproblem.fit(step, results, f"region {index}").surrogate
            subproblems.append(Subproblem(surrogate, _box(part, step, surrogate, region.length), (index, 1)))
    return subproblems


def resized(region: TrustRegion, part: TuRBO, *, improved: bool, results: int, tolerance: int) -> TrustRegion:
    """`region` after so many further `results`."""
    if improved and region.successes + 1 >= part.successes:
        return TrustRegion(min(2 * region.length, part.max_length), region.since)
    if improved:
        return replace(region, successes=region.successes + 1, failures=0)
    if region.failures + results >= tolerance:
        return TrustRegion(region.length / 2, region.since)
    return replace(region, successes=0, failures=region.failures + results)


def _updated(part: TuRBO, step: Step) -> list[TrustRegion]:
    """The regions after the results that are yet to be counted."""
    last = step.state[TURBO_STATE] or TurboState([TrustRegion(part.length)] * part.regions)
    tolerance = part.failures or max(4 if part.regions == 1 else 5, len(step.space.free))
    regions, count = [], len(step.data.history)
    for index, region in enumerate(last.regions):
        settled = [trial for trial in _members(step, part, index, region) if trial.status != "pending"]
        modelled = (trial.id for trial in settled if trial.tag[1:] == (1,))
        if new := {each for each in modelled if each >= last.next or each in last.waiting}:
            improved = _improved(part, step, [trial for trial in settled if trial.status == "completed"], new)
            region = resized(region, part, improved=improved, results=len(new), tolerance=tolerance)
        regions.append(region if region.length >= part.min_length else TrustRegion(part.length, count))
    waiting = tuple(trial.id for trial in step.data.with_status("pending"))
    step.state[TURBO_STATE] = TurboState(regions, count, waiting)
    return regions


def _members(step: Step, part: TuRBO, index: int, region: TrustRegion) -> list[Trial]:
    """Trials without a tag, such as earlier results, are dealt out in turn."""
    recent = (trial for trial in step.data.trials if trial.id >= region.since)
    return [trial for trial in recent if (trial.tag[0] if trial.tag else trial.id % part.regions) == index]


def _improved(part: TuRBO, step: Step, completed: list[Trial], new: set[int]) -> bool:
    is_new = np.array([trial.id in new for trial in completed], dtype=bool)
    if is_new.all() or not is_new.any():
        return bool(is_new.any())
    violation, merit = standing(step.problem, completed)
    if violation[~is_new].min() > 0:
        return bool(violation[is_new].min() < violation[~is_new].min())
    best, challenger = (merit[rows & (violation == 0)].max(initial=-np.inf) for rows in (~is_new, is_new))
    return bool(challenger > best + part.improvement * abs(best))


def _box(part: TuRBO, step: Step, surrogate: Surrogate, length: float) -> Box:
    ordered, weights = step.space.ordered, np.ones(step.space.width)
    if part.weighted and ordered.any():
        weights = surrogate.lengthscale.clip(*part.lengthscales)
        weights = weights / np.exp(np.log(weights[ordered]).mean())
    centre, reach = surrogate.start_points[0].clip(0, 1), weights * length / 2
    reach = np.maximum(reach, step.space.spacing)  # the next level is always within reach
    return Box((centre - reach).clip(0, 1), (centre + reach).clip(0, 1)).with_free_features(~ordered)
