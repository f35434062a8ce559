"""One call into the engine, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bostrat.problem import Comparison, Params, Problem, Trial
from bostrat.problem.amendment import covering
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

    @property
    def seed(self) -> np.random.SeedSequence:
        """This ask's."""
        return self.lasting_seed(self.asks)

    def covering(self, points: Sequence[Params]) -> Job:
        """This job, with a scale for each fixed parameter that has another value in a trial or `points`."""
        rows = [*(trial.params for trial in self.trials), *points]
        return replace(self, problem=covering(self.problem, rows))

    def lasting_seed(self, *purpose: int) -> np.random.SeedSequence:
        """One that is the same at every ask of the study."""
        return np.random.SeedSequence(self.study_seed, spawn_key=purpose)
