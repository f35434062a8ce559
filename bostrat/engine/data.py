"""A study's trials, as the parts of a strategy read them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from bostrat.engine.curves import traces, with_projections
from bostrat.engine.job import Job
from bostrat.problem import Comparison, Params, Problem, Trial
from bostrat.problem.expression import Array


@dataclass(frozen=True)
class Data:
    """What is known at an ask.

    Attributes:
        history: Every trial, by id.
        trials: Those that tell something: not the cancelled ones, nor failures that were mishaps.
        traces: Points of learning curves, as further results at lower fidelities.
        comparisons: Which trials were preferred to which.
        borrowed: Each related task's rows of settings and objectives.
        X: A row of the unit cube for each of `history`, and then for each of `traces`.
    """

    history: Sequence[Trial]
    trials: Sequence[Trial]
    traces: Sequence[Trial]
    comparisons: Sequence[Comparison]
    borrowed: Mapping[str, Sequence[Params]]
    X: Array

    @classmethod
    def of(cls, job: Job, problem: Problem) -> Self:
        """That of `job`, in the encoding of `problem`."""
        telling = [trial for trial in job.trials if trial.status != "cancelled" and trial.learn]
        points = traces(problem, job.trials, job.strategy.model.curve_points)
        X = problem.space.encode([trial.params for trial in (*job.trials, *points)])
        X.flags.writeable = False
        return cls(job.trials, with_projections(problem, telling), points, job.comparisons, job.borrowed, X)

    @cached_property
    def results(self) -> Sequence[Trial]:
        """What there is to model: completed trials, traces, and others with a projection or a bound."""
        ended = (
            trial for trial in self.trials if trial.values and (trial.status != "failed" or trial.censored)
        )
        return (*ended, *self.traces)

    @cached_property
    def running(self) -> Array:
        """The rows of the pending trials."""
        return self.inputs(self.with_status("pending"))

    @cached_property
    def completed(self) -> Array:
        """The rows of the completed trials."""
        return self.inputs(self.with_status("completed"))

    @cached_property
    def failed(self) -> Array:
        """The rows of the failed trials."""
        return self.inputs(self.with_status("failed"))

    def with_status(self, status: str) -> list[Trial]:
        """The trials that are "pending", "completed", "failed" or "stopped"."""
        return [trial for trial in self.trials if trial.status == status]

    def inputs(self, trials: Iterable[Trial]) -> Array:
        """A row of the unit cube for each of `trials`."""
        return self.X[[trial.id for trial in trials]]
