"""Batch rules that condition the model on the pending points."""

from collections.abc import Callable, Iterator

from bostrat.engine.acquisition.base import acquire
from bostrat.engine.candidates import Candidate
from bostrat.engine.optim.score import Score
from bostrat.engine.regions.subproblem import Subproblem, in_turn
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate


def one_by_one(
    subproblems: list[Subproblem], step: Step, score_of: Callable[[Surrogate], Score]
) -> Iterator[Candidate]:
    """A candidate from each box, each aware of those before it."""
    unstacked = [each for subproblem in subproblems for each in subproblem.unstacked]
    for offset in range(min(len(unstacked), step.candidates.remaining)):
        subproblem = in_turn(step, unstacked, offset)
        yield from subproblem.optimize(step, score_of(subproblem.surrogate))


def kriging_believer(subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    """With a confidence bound, this is GP-BUCB."""
    return one_by_one(subproblems, step, lambda each: acquire(each.condition_on_pending(step), step))


def constant_liar(lie: str, subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    def score_of(surrogate: Surrogate) -> Score:
        ranked = surrogate.values[surrogate.utilities[:, 0].argsort(), 0]
        value = {"worst": ranked[0], "mean": ranked.mean(), "best": ranked[-1]}[lie]
        return acquire(surrogate.condition_on_pending(step, lie=value), step)

    return one_by_one(subproblems, step, score_of)


def independent(subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    for subproblem in subproblems:
        yield from subproblem.optimize(step, acquire(subproblem.surrogate.condition_on_pending(step), step))
