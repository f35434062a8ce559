"""The one road from a record to the engine, which asking, recommending and replaying share."""

import functools
import gc
import importlib
import random
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bostrat.errors import BostratError
from bostrat.problem import Comparison, Ending, Params, Problem, Trial
from bostrat.record.state import StudyState
from bostrat.strategy import Compute, Strategy
from bostrat.strategy.parts import Plugin

if TYPE_CHECKING:
    from bostrat.engine.analysis.cross_validation import Inspection
    from bostrat.engine.analysis.outputs import Outputs
    from bostrat.engine.analysis.predict import Estimate
    from bostrat.engine.job import Job
    from bostrat.engine.propose import Proposal


@dataclass(frozen=True)
class Snapshot:
    """All that the engine may know, fixed at one moment so that no lock is held while it works."""

    problem: Problem
    trials: tuple[Trial, ...]
    state: dict[str, Any]
    root_seed: int
    asks: int
    events: int
    comparisons: tuple[Comparison, ...] = ()
    borrowed: dict[str, list[Params]] = field(default_factory=dict)

    @classmethod
    def of(cls, state: StudyState) -> Self:
        return cls(
            state.problem,
            tuple(state.trials),
            state.part_states,
            state.seed,
            state.asks,
            state.events,
            tuple(state.comparisons),
            state.borrowed,
        )

    def job(self, strategy: Strategy, compute: Compute, trusted: Collection[Plugin] | bool) -> Job:
        for plugin in strategy.plugins:
            if not (trusted if isinstance(trusted, bool) else plugin in trusted):
                raise BostratError(
                    f"the record names the plug-in {plugin.path!r}, and importing it runs its code; "
                    "if you trust the record, pass trust=True (or --trust)"
                )
        _load_engine()
        from bostrat.engine.job import Job

        seed = np.random.SeedSequence(self.root_seed, spawn_key=(self.asks,))
        # A copy of the state, so that looking at a study leaves no trace on its next ask.
        return Job(
            self.problem,
            strategy,
            self.trials,
            deepcopy(self.state),
            seed,
            compute,
            self.comparisons,
            self.borrowed,
        )


@dataclass(frozen=True)
class EngineClient:
    """The engine's answers about one snapshot. It loads torch, so it is imported only when called."""

    snapshot: Snapshot
    strategy: Strategy
    compute: Compute
    trusted: Collection[Plugin] | bool

    def propose(self, n: int) -> Proposal:
        job = self._job()
        from bostrat.engine.repeats import propose_with_repeats

        return propose_with_repeats(job, n)

    def estimate(self, points: list[Params], outcomes: Sequence[str]) -> Estimate:
        job = self._job()
        from bostrat.engine.analysis.predict import estimate, utility

        return utility(job, points) if job.problem.compared else estimate(self._outputs, points, outcomes)

    def optimum(self, confidence: float) -> Params:
        job = self._job()
        from bostrat.engine.analysis.predict import most_liked, optimum

        return most_liked(job) if job.problem.compared else optimum(self._outputs, confidence)

    def preference(self, ids: Sequence[int]) -> list[float]:
        job = self._job()
        from bostrat.engine.preferences import preference

        return preference(job, ids)

    def best_pair(self, pairs: Sequence[tuple[int, int]]) -> tuple[int, int]:
        job = self._job()
        from bostrat.engine.preferences import best_pair

        return best_pair(job, pairs)

    def verdict(self, recommended: Params) -> Ending | None:
        outputs = self._outputs
        from bostrat.engine.analysis.stopping import verdict

        return verdict(outputs, recommended)

    def inspect(self, least: int) -> dict[str, Inspection]:
        outputs = self._outputs
        from bostrat.engine.analysis.cross_validation import inspect

        return inspect(outputs, least)

    @functools.cached_property
    def _outputs(self) -> Outputs:
        """The fits that all answers share."""
        job = self._job()
        from bostrat.engine.analysis.outputs import Outputs

        return Outputs(job)

    def _job(self) -> Job:
        return self.snapshot.job(self.strategy, self.compute, self.trusted)


@functools.cache
def _load_engine() -> None:
    """BoTorch imports JAX where it is installed, and that import draws from the caller's generator."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    collecting = gc.isenabled()
    gc.disable()  # imports leave little garbage, and looking for it takes a fifth of their time
    try:
        for module in ("repeats", "analysis.predict"):
            importlib.import_module(f"bostrat.engine.{module}")
    finally:
        if collecting:
            gc.enable()
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
