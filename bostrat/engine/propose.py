"""The pure function at the centre: from a job to points."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bostrat.engine import plugins, trust  # noqa: F401  # trust registers its part
from bostrat.engine.batches import fill
from bostrat.engine.batches.base import site_in_turn
from bostrat.engine.design import fill_design
from bostrat.engine.evidence import informative
from bostrat.engine.fidelities import affordable, cheapest
from bostrat.engine.job import Job, isolated
from bostrat.engine.plan import Plan
from bostrat.engine.pools import is_exhausted
from bostrat.engine.regions import Site, rounds
from bostrat.engine.schedules import follow
from bostrat.engine.search.domain import Domain
from bostrat.engine.search.unreachable import may_rule_out, unreachable
from bostrat.engine.shared import choose_setting
from bostrat.engine.surrogate import NUMERICAL_ERRORS
from bostrat.errors import BostratError
from bostrat.problem import Params
from bostrat.problem.trials import Recheck


@dataclass(frozen=True)
class Proposal:
    points: list[Params]
    """Empty if the space is exhausted, or the search gave up."""
    tags: list[tuple[int, ...]]
    state: dict[str, Any]
    fallbacks: list[str]
    repeats: list[Recheck] = field(default_factory=list)
    gave_up: bool = False
    """Whether the search ended short of points without showing that none is left."""


def propose(job: Job, n: int) -> Proposal:
    # Checked at the first ask, not after the initial design has been paid for.
    plugins.require_extras(job.strategy)
    with isolated(job):
        for plugin in job.strategy.plugins:
            plugins.load(plugin)
    with isolated(job):  # seeded afresh, as a first import may draw random numbers
        plan = Plan(job)
        plan.batch_size = n
        if plan.shared.any() and n > 1:
            site = _fill(plan, 1)
            if plan.picks and not job.problem.safety:
                with _falling_back(plan, "the first point settled the shared parameters"):
                    choose_setting(plan, site)
        _fill(plan, n)
        gave_up = bool(plan.remaining) and not (job.problem.safety or is_exhausted(plan, plan.room))
        _explain_shortfall(plan, gave_up=gave_up)
        _name_unreachable(plan)
    tried = any(trial.admissible and plan.problem.at_target(trial.params) for trial in plan.trials)
    if not (plan.picks or tried or job.problem.safety):
        raise BostratError(
            f"no point was found that meets the constraints: {'; '.join(job.problem.constraints)}"
        )
    X = np.reshape(plan.picks, (-1, plan.space.width))
    points = plan.space.decode(X)
    for params, at_target in zip(points, plan.at_target(X), strict=True):
        params.update(job.problem.fidelities if at_target else {})  # exactly, without a round trip's rounding
    return Proposal(points, plan.tags, plan.state, plan.fallbacks, gave_up=gave_up)


def _fill(plan: Plan, size: int) -> Site | None:
    """Add picks until there are `size`, or no more can be found. Returns a site, if one was searched."""
    plan.grow(size)
    site = None
    with _falling_back(plan, "space-filling points stood in"):
        site = _follow_strategy(plan)
    if not plan.problem.safety:
        _fill_anyhow(plan)
    return site


@contextmanager
def _falling_back(plan: Plan, consequence: str) -> Iterator[None]:
    try:
        yield
    except NUMERICAL_ERRORS as error:
        failure = f"the model failed ({type(error).__name__}: {error})"
        if plan.problem.safety:
            raise BostratError(f"{failure}, so no point is known to be safe") from error
        plan.fell_back(f"{failure}, so {consequence}")


def _follow_strategy(plan: Plan) -> Site | None:
    strategy, site = plan.strategy, None
    if strategy.schedule:
        follow(strategy.schedule, plan)
    if strategy.acquisition is None:
        return None
    initial = strategy.design.initial
    if strategy.chooses_fidelity:  # most of a small budget is left for the model to spend
        initial = int(min(initial, max(3, affordable(plan, cheapest(plan)) / 3)))
    fill_design(plan, initial - plan.turn)
    if not (plan.remaining and informative(plan.problem, plan.results)):
        return None
    for sites in rounds(strategy.region, plan):
        fill(strategy.batch, plan, sites)
        site = site_in_turn(plan, sites)
        if not plan.remaining:
            break
    return site


def _fill_anyhow(plan: Plan) -> None:
    """New points while there are any; then, if repeats are allowed, measured ones, and last pending ones."""
    unsettled = [trial for trial in plan.trials if trial.status != "completed"]
    for avoided in (plan.trials, unsettled, [])[: 3 if plan.problem.allows_repeats else 1]:
        if plan.remaining:
            plan.avoid(avoided)
            fill_design(plan, plan.remaining, box=plan.room)


def _explain_shortfall(plan: Plan, *, gave_up: bool) -> None:
    """A finite space may simply run out. Any other reason for a short batch is said."""
    if not plan.remaining:
        return
    short, space = f"the batch has {len(plan.picks)} of {plan.n} points", plan.space
    if plan.picks and plan.shared.any():
        (params,) = space.decode(plan.picks[0][None])
        setting = ", ".join(f"{name} = {params[name]!r}" for name, each in space.free.items() if each.shared)
        why = (
            f"no more are known to be safe at {setting}"
            if plan.problem.safety
            else f"no more new ones were found at {setting}"
        )
        plan.fell_back(f"{short}, as {why}")
    elif gave_up:
        plan.fell_back(
            f"{short}, as the search for others that meet the constraints gave up; some may remain"
        )


def _name_unreachable(plan: Plan) -> None:
    """Once for each problem: an amendment clears the state."""
    space = plan.job.problem.space
    if not (may_rule_out(space) and plan.picks) or plan.state.get("reach checked"):
        return
    plan.state["reach checked"] = True
    domain = Domain(space, np.random.default_rng(plan.job.lasting_seed(2, 0)), plan.domain.enumerate_up_to)
    if missing := unreachable(domain, space.encode(plan.space.decode(np.array(plan.picks)))):
        plan.fell_back(
            f"no allowed point was found with {'; nor with '.join(missing)}. "
            "Check the constraints and conditions if that should be tried"
        )
