"""The pure function at the centre: from a job to points."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bostrat.engine import plugins, trust  # noqa: F401  # trust registers its part
from bostrat.engine.batches import fill
from bostrat.engine.design import fill_design
from bostrat.engine.evidence import informative
from bostrat.engine.fidelities import affordable, cheapest
from bostrat.engine.job import Job, isolated
from bostrat.engine.plan import Plan
from bostrat.engine.regions import rounds
from bostrat.engine.schedules import follow
from bostrat.engine.surrogate import NUMERICAL_ERRORS
from bostrat.errors import BostratError
from bostrat.problem import Params
from bostrat.problem.trials import Recheck


@dataclass(frozen=True)
class Proposal:
    points: list[Params]
    """Empty if the space is exhausted."""
    tags: list[tuple[int, ...]]
    state: dict[str, Any]
    fallbacks: list[str]
    repeats: list[Recheck] = field(default_factory=list)


def propose(job: Job, n: int) -> Proposal:
    # Checked at the first ask, not after the initial design has been paid for.
    plugins.require_extras(job.strategy)
    with isolated(job):
        for plugin in job.strategy.plugins:
            plugins.load(plugin)
    with isolated(job):  # seeded afresh, as a first import may draw random numbers
        plan = Plan(job)
        for size in (1, n) if plan.shared.any() else (n,):  # the first pick settles the shared parameters
            plan.grow(size)
            try:
                _follow_strategy(plan)
            except BostratError:
                raise
            except NUMERICAL_ERRORS as error:
                failure = f"the model failed ({type(error).__name__}: {error})"
                if job.problem.safety:
                    raise BostratError(f"{failure}, so no point is known to be safe") from error
                plan.fell_back(f"{failure}, so space-filling points stood in")
            if not job.problem.safety:
                _fill_anyhow(plan)
    tried = any(trial.admissible and plan.problem.at_target(trial.params) for trial in plan.trials)
    if not (plan.picks or tried or job.problem.safety):
        raise BostratError(
            f"no point was found that meets the constraints: {'; '.join(job.problem.constraints)}"
        )
    X = np.reshape(plan.picks, (-1, plan.space.width))
    points = plan.space.decode(X)
    for params, at_target in zip(points, plan.at_target(X), strict=True):
        params.update(job.problem.fidelities if at_target else {})  # exactly, without a round trip's rounding
    return Proposal(points, plan.tags, plan.state, plan.fallbacks)


def _follow_strategy(plan: Plan) -> None:
    strategy = plan.strategy
    if strategy.schedule:
        follow(strategy.schedule, plan)
    if strategy.acquisition is None:
        return
    initial = strategy.design.initial
    if strategy.chooses_fidelity:  # most of a small budget is left for the model to spend
        initial = int(min(initial, max(3, affordable(plan, cheapest(plan)) / 3)))
    fill_design(plan, initial - plan.turn)
    if not (plan.remaining and informative(plan.problem, plan.results)):
        return
    for sites in rounds(strategy.region, plan):
        fill(strategy.batch, plan, sites)
        if not plan.remaining:
            return


def _fill_anyhow(plan: Plan) -> None:
    """New points while there are any; then, if repeats are allowed, measured ones, and last pending ones."""
    unsettled = [trial for trial in plan.trials if trial.status != "completed"]
    for avoided in (plan.trials, unsettled, [])[: 3 if plan.problem.allows_repeats else 1]:
        if plan.remaining:
            plan.avoid(avoided)
            fill_design(plan, plan.remaining, box=plan.confine(any_fidelity=plan.strategy.chooses_fidelity))
