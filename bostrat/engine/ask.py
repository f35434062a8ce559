"""A whole ask: in its context, with queued settings first, and within the limits of a batch."""

from dataclasses import replace

from bostrat.engine.job import Job
from bostrat.engine.propose import Proposal
from bostrat.engine.queue import take_queued
from bostrat.engine.repeats import propose_with_repeats
from bostrat.engine.stock import Unaffordable, within_stock
from bostrat.problem import Params
from bostrat.problem.context import expected_context
from bostrat.problem.knowledge import written


def answer(job: Job, n: int, context: Params) -> Proposal:
    """Up to `n` trials. `context` has the values that the user gave."""
    job = job.holding(expected_context(job.problem, job.trials, context))
    queued = take_queued(job, n, most=n)
    while True:
        try:
            return _filled(job, n, queued)
        except Unaffordable as error:
            if not queued.points:
                raise
            if len(queued.points) > 1:  # the last waits for another batch
                queued = take_queued(job, n, most=len(queued.points) - 1)
            else:
                note = f"the queued settings {written(queued.points[0])} are dropped, as with them {error}"
                queued = replace(queued, points=[], tags=[], whys=[], fallbacks=[*queued.fallbacks, note])


def _filled(job: Job, n: int, queued: Proposal) -> Proposal:
    rest = job.after(queued.points, queued.tags, queued.state).sharing(queued.points)
    places = (n - len(queued.points)) * bool(rest.problem.space.free)
    chosen = propose_with_repeats(rest, places) if places else Proposal.empty(rest)
    return queued + within_stock(rest, queued.points, chosen)
