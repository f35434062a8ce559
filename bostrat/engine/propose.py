"""The pure function at the centre: from a job to points."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bostrat.engine.batch.shared import choose_setting
from bostrat.engine.candidates import Candidate, Candidates
from bostrat.engine.domain import Domain
from bostrat.engine.external import admitted, require_extras
from bostrat.engine.fidelities import affordable, cheapest
from bostrat.engine.generators.design import design_points
from bostrat.engine.isolation import isolated
from bostrat.engine.job import Job
from bostrat.engine.models.fitted import NUMERICAL_ERRORS
from bostrat.engine.optim.pools import is_exhausted
from bostrat.engine.optim.unreachable import may_rule_out, unreachable
from bostrat.engine.regions.subproblem import Subproblem, in_turn
from bostrat.engine.step import Step
from bostrat.engine.training import informative
from bostrat.errors import BostratError, SpecError
from bostrat.problem import Params
from bostrat.problem.trials import Recheck
from bostrat.strategy.state import State

_REACH_CHECKED = State("reach checked", bool, False)


@dataclass(frozen=True)
class Proposal:
    """The answer to an ask."""

    points: list[Params]
    """Empty if the space is exhausted, or the search gave up."""
    tags: list[tuple[int, ...]]
    state: dict[str, Any]
    fallbacks: list[str]
    repeats: list[Recheck] = field(default_factory=list)
    gave_up: bool = False
    """Whether the search ended short of points without showing that none is left."""
    dequeued: int = 0
    """How many entries of the queue it has used up."""
    whys: list[str] = field(default_factory=list)
    """For each of the first points, which came from the queue, who asked for it."""

    @classmethod
    def empty(cls, job: Job) -> Proposal:
        """No point, and the parts' states as they were."""
        return cls([], [], dict(job.states), [])

    def __add__(self, later: Proposal) -> Proposal:
        joined = ("points", "tags", "fallbacks", "repeats", "dequeued", "whys")
        return replace(later, **{name: getattr(self, name) + getattr(later, name) for name in joined})


def propose(job: Job, n: int) -> Proposal:
    """Up to `n` new points, with the parts' states after them."""
    require_extras(job.strategy)  # at the first ask, not after the initial design has been paid for
    with isolated(job):
        step = Step(job, n)
        if step.domain.shared.any() and n > 1:
            _settle_shared(step)
        _fill(step, n)
        is_short = step.candidates.remaining > 0
        gave_up = is_short and not (job.problem.safety or is_exhausted(step, step.outer_bounds))
        _explain_shortfall(step, gave_up=gave_up)
        _name_unreachable(step)
    tried = any(trial.admissible and step.problem.at_target(trial.params) for trial in step.data.trials)
    if not (step.candidates.points or tried or job.problem.safety or job.narrowed):
        constraints = "; ".join(job.problem.constraints)
        raise BostratError(f"no point was found that meets the constraints: {constraints}")
    X = np.reshape(step.candidates.points, (-1, step.space.width))
    points = step.space.decode(X)
    for params, at_target in zip(points, step.domain.at_target(X), strict=True):
        params.update(job.problem.fidelities if at_target else {})  # exactly, without a round trip's rounding
    return Proposal(points, step.candidates.tags, step.state.recorded, step.fallbacks, gave_up=gave_up)


def propose_if_any(job: Job, n: int) -> Proposal:
    """As `propose`, for a narrowed problem, whose table of candidates may have no row left."""
    try:
        _ = job.problem.space
    except SpecError:
        return Proposal.empty(job)
    return propose(job, n)


def _settle_shared(step: Step) -> None:
    """Find one candidate, and withdraw it if other values of the shared parameters suit the batch better."""
    searched = _fill(step, 1)
    if step.candidates.points and not step.problem.safety:
        with _falling_back(step, "the first point settled the shared parameters"):
            if not np.array_equal(setting := choose_setting(step, searched), step.candidates.points[0]):
                step.candidates = Candidates(step.problem, step.data, setting)


def _fill(step: Step, size: int) -> Subproblem | None:
    """Collect up to `size` candidates. Returns the last subproblem that was searched, if any."""
    step.candidates.resize(size)
    searched = None
    with _falling_back(step, "space-filling points stood in"):
        searched = _follow_strategy(step)
    if not step.problem.safety:
        _fill_anyhow(step)
    return searched


@contextmanager
def _falling_back(step: Step, consequence: str) -> Iterator[None]:
    try:
        yield
    except NUMERICAL_ERRORS as error:
        failure = f"the model failed ({type(error).__name__}: {error})"
        if step.problem.safety:
            raise BostratError(f"{failure}, so no point is known to be safe") from error
        step.note_fallback(f"{failure}, so {consequence}")


def _follow_strategy(step: Step) -> Subproblem | None:
    strategy, candidates, searched = step.strategy, step.candidates, None

    def collect(proposed: Iterable[Candidate]) -> None:
        candidates.collect(admitted(proposed, step) if strategy.import_paths else proposed)

    if strategy.schedule:
        collect(strategy.schedule.generate(step))
    if strategy.acquisition is None:
        return None
    initial = strategy.design.initial
    if strategy.chooses_fidelity:  # most of a small budget is left for the model to spend
        initial = int(min(initial, max(3, affordable(step, cheapest(step)) / 3)))
    candidates.collect(design_points(step, initial - step.trial_index))
    if not (candidates.remaining and informative(step.problem, step.data.results)):
        return None
    collect(strategy.region.initial_points(step))
    rounds = strategy.region.rounds(step)
    while candidates.remaining and (subproblems := next(rounds, None)):
        collect(strategy.batch.select(subproblems, step))
        searched = in_turn(step, subproblems)
    return searched


def _fill_anyhow(step: Step) -> None:
    """New points while there are any; then, if repeats are allowed, measured ones, and last pending ones."""
    candidates, trials = step.candidates, step.data.trials
    unsettled = [trial for trial in trials if trial.status != "completed"]
    stages = [trials, unsettled, []] if step.problem.allows_repeats else [trials]
    for avoided in stages:
        if candidates.remaining:
            candidates.avoid(avoided)
            candidates.collect(design_points(step, candidates.remaining, box=step.outer_bounds))


def _explain_shortfall(step: Step, *, gave_up: bool) -> None:
    """A finite space may simply run out. Any other reason for a short batch is said."""
    if not step.candidates.remaining:
        return
    points, space = step.candidates.points, step.space
    short = f"the batch has {len(points)} of {step.candidates.size} points"
    if points and step.domain.shared.any():
        (params,) = space.decode(points[0][None])
        setting = ", ".join(f"{name} = {params[name]!r}" for name, each in space.free.items() if each.shared)
        why = "no more are known to be safe" if step.problem.safety else "no more new ones were found"
        step.note_fallback(f"{short}, as {why} at {setting}")
    elif gave_up:
        why = "the search for others that meet the constraints gave up"
        step.note_fallback(f"{short}, as {why}; some may remain")


def _name_unreachable(step: Step) -> None:
    """Once for each problem: an amendment clears the state."""
    space = step.job.problem.space
    if (
        step.job.narrowed
        or not (may_rule_out(space) and step.candidates.points)
        or step.state[_REACH_CHECKED]
    ):
        return
    step.state[_REACH_CHECKED] = True
    domain = Domain(space, np.random.default_rng(step.job.lasting_seed(2, 0)), step.domain.enumerate_up_to)
    if missing := unreachable(domain, space.encode(step.space.decode(np.array(step.candidates.points)))):
        step.note_fallback(
            f"no allowed point was found with {'; nor with '.join(missing)}. "
            "Check the constraints and conditions if that should be tried"
        )
