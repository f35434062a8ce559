"""Trust regions: TuRBO (Eriksson et al. 2019) and, with outcome constraints, SCBO.

Departures: each region uses the strategy's model and warp, with lengthscales clipped to the paper's
range when they shape the box. Results count when they arrive, so a region never waits for a batch.
A trial's tag is its region and whether the model proposed it.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

from bostrat.engine.design import fill_design
from bostrat.engine.evidence import informative, standing
from bostrat.engine.plan import Plan
from bostrat.engine.regions import Site, prepare, rounds, while_fruitful
from bostrat.engine.search.domain import Box
from bostrat.engine.surrogate import Surrogate
from bostrat.problem import Trial
from bostrat.strategy import parts

_LENGTHSCALES = (0.005, 2.0)


@dataclass(frozen=True)
class Region:
    length: float
    since: int = 0
    """Trials before this one were discarded by a restart."""
    successes: int = 0
    failures: int = 0

    def after(self, part: parts.TrustRegions, *, improved: bool, results: int, patience: int) -> Region:
        if improved and self.successes + 1 >= part.successes:
            return Region(min(2 * self.length, part.max_length), self.since)
        if improved:
            return replace(self, successes=self.successes + 1, failures=0)
        if self.failures + results >= patience:
            return Region(self.length / 2, self.since)
        return replace(self, successes=0, failures=self.failures + results)


@rounds.register
def trust_regions(part: parts.TrustRegions, plan: Plan) -> Iterator[list[Site]]:
    regions, sites = _updated(part, plan), []
    for index, region in enumerate(regions):
        fill_design(
            plan, plan.strategy.design.initial - len(_members(plan, part, index, region)), tag=(index, 0)
        )
    for index, region in enumerate(regions):
        members = {trial.id for trial in _members(plan, part, index, region)}
        results = [trial for trial in plan.results if trial.id in members]
        if plan.remaining and informative(plan.problem, results):
            surrogate = prepare(plan, results, f"region {index}")
            sites.append(Site(surrogate, _box(part, plan, surrogate, region.length), (index, 1)))
    if sites:
        yield from while_fruitful(plan, sites)
        # Small boxes can run out of levels or of feasible room.
        yield from while_fruitful(plan, [replace(site, box=Box.whole(plan.space.width)) for site in sites])


def _updated(part: parts.TrustRegions, plan: Plan) -> list[Region]:
    """The regions after the results that came in since the last ask."""
    last = plan.state.get(
        "trust", {"regions": [{"length": part.length}] * part.regions, "next": 0, "waiting": []}
    )
    patience = max(4 if part.regions == 1 else 5, len(plan.space.free))
    regions = []
    for index, region in enumerate(Region(**fields) for fields in last["regions"]):
        settled = [trial for trial in _members(plan, part, index, region) if trial.status != "pending"]
        new = {
            trial.id
            for trial in settled
            if trial.tag[1:] == (1,) and (trial.id >= last["next"] or trial.id in last["waiting"])
        }
        if new:
            improved = _improved(part, plan, [trial for trial in settled if trial.status == "completed"], new)
            region = region.after(part, improved=improved, results=len(new), patience=patience)
        regions.append(
            region if region.length >= part.min_length else Region(part.length, len(plan.job.trials))
        )
    plan.state["trust"] = {
        "regions": [asdict(region) for region in regions],
        "next": len(plan.job.trials),
        "waiting": [trial.id for trial in plan.having("pending")],
    }
    return regions


def _members(plan: Plan, part: parts.TrustRegions, index: int, region: Region) -> list[Trial]:
    """Trials without a tag, such as earlier results, are dealt out in turn."""
    return [
        trial
        for trial in plan.trials
        if trial.id >= region.since and (trial.tag or (trial.id % part.regions,))[0] == index
    ]


def _improved(part: parts.TrustRegions, plan: Plan, completed: list[Trial], new: set[int]) -> bool:
    is_new = np.array([trial.id in new for trial in completed], dtype=bool)
    if is_new.all() or not is_new.any():
        return bool(is_new.any())
    violation, merit = standing(plan.problem, completed)
    if violation[~is_new].min() > 0:
        return bool(violation[is_new].min() < violation[~is_new].min())
    best, challenger = (merit[rows & (violation == 0)].max(initial=-np.inf) for rows in (~is_new, is_new))
    return bool(challenger > best + part.improvement * abs(best))


def _box(part: parts.TrustRegions, plan: Plan, surrogate: Surrogate, length: float) -> Box:
    ordered, weights = plan.space.ordered, np.ones(plan.space.width)
    if part.weighted and ordered.any():
        weights = surrogate.lengthscale.clip(*_LENGTHSCALES)
        weights = weights / np.exp(np.log(weights[ordered]).mean())
    centre, reach = surrogate.centres[0].clip(0, 1), weights * length / 2
    reach = np.maximum(reach, plan.space.spacing)  # the next level is always within reach
    return Box((centre - reach).clip(0, 1), (centre + reach).clip(0, 1)).freeing(~ordered)
