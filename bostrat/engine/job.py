"""One call into the engine, as plain data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bostrat.problem import Comparison, Params, Problem, Trial
from bostrat.problem.amendment import covering, holding, unchecked
from bostrat.problem.starts import Queued
from bostrat.strategy import Compute, Strategy


@dataclass(frozen=True)
class Job:
    """Whatever affects a proposal, fixed at one moment so that no lock is held while the engine works."""

    problem: Problem
    strategy: Strategy
    trials: Sequence[Trial]
    states: Mapping[str, Any]
    """The parts' own, as the last ask recorded them."""
    study_seed: int
    asks: int
    """How many came before."""
    compute: Compute
    comparisons: Sequence[Comparison] = ()
    borrowed: Mapping[str, Sequence[Params]] = field(default_factory=dict)
    """Each related task's rows of settings and objectives."""
    queue: Sequence[Queued] = ()
    narrowed: bool = False
    """Whether the problem is only a part of the study's."""
    place: int = 0
    """How many points this ask has made before, in jobs of their own."""

    @property
    def seed(self) -> np.random.SeedSequence:
        """This ask's."""
        return self.lasting_seed(self.asks, *([0, self.place] if self.place else []))

    def covering(self, points: Sequence[Params]) -> Job:
        """This job, with a scale for each fixed parameter that has another value in a trial or `points`."""
        rows = [*(trial.params for trial in self.trials), *points]
        return replace(self, problem=covering(self.problem, rows))

    def holding(self, params: Params) -> Job:
        """This job, with some parameters held at these values."""
        return replace(self, problem=holding(self.problem, params), narrowed=True) if params else self

    def sharing(self, batch: Sequence[Params]) -> Job:
        """This job, with the shared parameters held as the first points of a `batch` have them."""
        shared = (name for name, each in self.problem.parameters.items() if each.shared)
        return self.holding({name: batch[0][name] for name in shared if batch})

    def constrained(self, constraints: Iterable[str]) -> Job:
        """This job, with further constraints on the parameters."""
        problem = unchecked(self.problem, constraints=(*self.problem.constraints, *constraints))
        return replace(self, problem=problem, narrowed=True)

    def after(
        self, points: Sequence[Params], tags: Sequence[tuple[int, ...]], states: Mapping[str, Any]
    ) -> Job:
        """This job, once some `points` are pending and the parts have these `states`."""
        numbered = enumerate(zip(points, tags, strict=True), len(self.trials))
        pending = [Trial(at, params, tag=tag) for at, (params, tag) in numbered]
        trials = (*self.trials, *pending) if pending else self.trials
        return replace(self, trials=trials, states=states, place=self.place + len(pending))

    def lasting_seed(self, *purpose: int) -> np.random.SeedSequence:
        """One that is the same at every ask of the study."""
        return np.random.SeedSequence(self.study_seed, spawn_key=purpose)
