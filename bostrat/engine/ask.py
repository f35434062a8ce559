"""A whole ask: in its context, with queued settings first, and within the limits of a batch."""

from bostrat.engine.job import Job
from bostrat.engine.propose import Proposal
from bostrat.engine.queue import take_queued
from bostrat.engine.repeats import propose_with_repeats
from bostrat.engine.stock import within_stock
from bostrat.problem import Params
from bostrat.problem.context import expected_context


def answer(job: Job, n: int, context: Params) -> Proposal:
    """Up to `n` trials. `context` has the values that the user gave."""
    job = job.holding(expected_context(job.problem, job.trials, context))
    queued = take_queued(job, n)
    rest = job.after(queued.points, queued.tags, queued.state).sharing(queued.points)
    places = (n - len(queued.points)) * bool(rest.problem.space.free)
    chosen = propose_with_repeats(rest, places) if places else Proposal.empty(rest)
    return queued + within_stock(rest, queued.points, chosen)
