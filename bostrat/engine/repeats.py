"""Where a measurement can settle what the model can only guess, an ask spends a place on a repeat.

See docs/answers.md.
"""

from dataclasses import replace

import numpy as np

from bostrat.engine.analysis.repeats import SURPRISE, OpenQuestions
from bostrat.engine.isolation import isolated
from bostrat.engine.job import Job
from bostrat.engine.propose import Proposal, propose
from bostrat.problem.front import utilities
from bostrat.problem.replicates import Noise, noise_of, replicates, settings
from bostrat.problem.trials import Recheck, counting, is_recommendable

AVERAGING = "to average out noise, as no new setting is left to try"


def propose_with_repeats(job: Job, n: int) -> Proposal:
    """As `propose`, but some of the `n` places may go to earlier trials."""
    problem = job.problem
    if problem.compared or problem.safety or problem.contexts or problem.explores:
        return propose(job, n)
    questions, job = OpenQuestions(job, n), _without_refuted(job)
    with isolated(job):
        guided = job.strategy.acquisition or job.strategy.schedule
        repeats = questions.rechecks()[: max(1, n // 4)] if guided else []
    state = questions.states.recorded
    if len(repeats) == n:
        return Proposal([], [], state, [], repeats)
    proposal = propose(replace(job, states=state), n - len(repeats))
    if proposal.points and (shared := [name for name, each in problem.parameters.items() if each.shared]):
        plate = [proposal.points[0].get(name) for name in shared]
        if any([job.trials[each.id].params.get(name) for name in shared] != plate for each in repeats):
            return propose(job, n)  # the repeat waits for a plate that suits it
    if proposal.points or repeats:
        return replace(proposal, repeats=repeats)
    return _when_exhausted(job, n, questions, proposal)


def _when_exhausted(job: Job, n: int, questions: OpenQuestions, empty: Proposal) -> Proposal:
    """One pass over a finite space settles nothing unless results are exact."""
    problem = job.problem
    if (noise := noise_of(problem, job.trials, problem.criteria)) is Noise.ABSENT:
        return empty
    if noise is not Noise.PRESENT:
        waiting = any(trial.status == "pending" for trial in job.trials)
        return empty if waiting else replace(empty, repeats=questions.noise_test())
    again = propose(replace(job, problem=problem.model_copy(update={"repeats": True})), n)
    first = {settings(group[0].params): group[0].id for group in replicates(job.trials)}
    repeats = [Recheck(first[key], AVERAGING) for key in map(settings, again.points) if key in first]
    return replace(again, points=[], tags=[], repeats=repeats)


def _without_refuted(job: Job) -> Job:
    """A surprising result that its repeat did not bear out would only mislead the search."""
    problem, trials = job.problem, list(job.trials)
    for repeat in (each for each in job.trials if each.why == SURPRISE and is_recommendable(problem, each)):
        assert repeat.repeat_of is not None
        original, earlier = trials[repeat.repeat_of], counting(problem, job.trials[: repeat.id])
        usual = np.median(utilities(problem, [each.values for each in (*earlier, repeat)]), axis=0)
        first, second = utilities(problem, [original.values, repeat.values])
        if ((first > usual) & (second < (first + usual) / 2)).any():
            trials[original.id] = replace(original, learn=False)
    return replace(job, trials=trials)
