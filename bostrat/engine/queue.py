"""The settings that a user has asked for, with whatever they leave out chosen."""

from dataclasses import replace

from bostrat.engine.job import Job
from bostrat.engine.propose import Proposal, propose_if_any
from bostrat.engine.stock import fair_share
from bostrat.errors import SpecError
from bostrat.problem import Params
from bostrat.problem.knowledge import written
from bostrat.problem.starts import QUEUED, read_request


def take_queued(job: Job, n: int, most: int) -> Proposal:
    """Up to `most` queued points for a batch of `n`. An entry for another plate waits for the next batch."""
    taken = Proposal.empty(job)
    for params, why in job.queue:
        current = job.after(taken.points, taken.tags, taken.state).sharing(taken.points)
        shared = (
            name for name in params if name in job.problem.parameters and job.problem.parameters[name].shared
        )
        if len(taken.points) == most or any(
            taken.points[0][name] != params[name] for name in shared if taken.points
        ):
            break
        found = _completed(fair_share(current, taken.points, n), params)
        found = _completed(current, params) if job.problem.batch_limits and not found.points else found
        if not found.points:
            note = f"the queued settings {written(params)} are dropped, as no allowed point has them"
            found = replace(found, fallbacks=[note])
        elif why != QUEUED and any(found.points[0] == trial.params for trial in job.trials):
            found = replace(found, points=[], tags=[])  # an earlier result has them already
        taken += replace(found, dequeued=1, whys=[why] * len(found.points))
    return taken


def _completed(job: Job, params: Params) -> Proposal:
    """One point with these settings, or none."""
    nothing = Proposal.empty(job)
    try:  # an amendment may have ruled them out
        held = job.holding(params := job.problem.known_safe(read_request(job.problem.space, params)))
        space = held.problem.space
    except SpecError:
        return nothing
    wanted = (name for name in space.free if name not in job.problem.fidelities)
    if all(space.is_on(name, params) is False for name in wanted):
        point = space.accept(held.problem.fidelities | params)
        return replace(nothing, points=[point], tags=[()]) if space.admits([point])[0] else nothing
    strategy = job.strategy
    if (
        strategy.schedule
        or strategy.embedding
        or strategy.chooses_fidelity
        or params.keys() & job.problem.fidelities
    ):
        # These methods cannot keep to some settings and choose the rest.
        design = strategy.model_copy(update=dict.fromkeys(("acquisition", "schedule", "embedding")))
        held = replace(held, strategy=design)
    return propose_if_any(held, 1)
