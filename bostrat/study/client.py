"""The one road from a record to the engine, which asking, recommending and replaying share."""

import functools
import gc
import importlib
import random
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Self, cast

import numpy as np

from bostrat.engine.job import Job
from bostrat.problem import Ending, Params
from bostrat.record.state import StudyState
from bostrat.strategy import Compute, Strategy
lazy from bostrat.engine import ask, isolation
lazy from bostrat.engine.analysis import cross_validation, optimum, predict, preferences, stopping
lazy from bostrat.engine.analysis.outputs import Outputs
lazy from bostrat.engine.propose import Proposal


@dataclass(frozen=True)
class EngineClient:
    """The engine's answers about one job. It loads torch and the plug-ins only when one is needed.

    Attributes:
        job: With the strategy as it was recorded.
        trusted: Whether any plug-in may be imported, or else the strategy whose plug-ins may.
    """

    job: Job
    trusted: Strategy | bool
    _answers: dict[str, Any] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, state: StudyState, strategy: Strategy, compute: Compute, trusted: Strategy | bool) -> Self:
        """The client for `state` as it is now, which later events leave alone."""
        job = Job(
            problem=state.problem,
            strategy=strategy,
            trials=tuple(state.trials),
            states=state.part_states,
            study_seed=state.seed,
            asks=state.asks,
            compute=compute,
            comparisons=tuple(state.comparisons),
            borrowed=state.borrowed,
            queue=tuple(state.queue),
        )
        return cls(job, trusted)

    @functools.cached_property
    def loaded(self) -> Job:
        """The job with its plug-ins imported. Each answer reads it before it names a lazy module."""
        _import_engine()
        return isolation.with_plugins(self.job, self.trusted)

    def recalled[Answer](self, question: str, answer: Callable[[Self], Answer]) -> Answer:
        """Each figure of a report asks the same again, so an answer is worked out once."""
        if question not in self._answers:
            self._answers[question] = answer(self)
        return deepcopy(cast(Answer, self._answers[question]))

    def propose(self, n: int, context: Params) -> Proposal:
        job = self.loaded
        return ask.answer(job, n, context)

    def estimate(
        self, points: list[Params], outcomes: Sequence[str], *, as_held: bool = False
    ) -> predict.Estimate:
        if (job := self.loaded).problem.compared:
            return predict.utility(job, points)
        return predict.estimate(self._outputs, points, outcomes, as_held=as_held)

    def optimum(self, confidence: float, context: Params) -> Params:
        if (job := self.loaded).problem.compared:
            return optimum.most_liked(job)
        return optimum.optimum(self._outputs, confidence, context)

    def preference(self, results: Sequence[dict[str, float]]) -> list[float]:
        job = self.loaded
        return preferences.utilities_of(job, results)

    def best_pair(self, pairs: Sequence[tuple[int, int]]) -> tuple[int, int]:
        job = self.loaded
        return preferences.best_pair(job, pairs)

    def verdict(self, recommended: Params) -> Ending | None:
        outputs = self._outputs
        return stopping.verdict(outputs, recommended)

    def inspect(self, least: int) -> dict[str, cross_validation.Inspection]:
        outputs = self._outputs
        return cross_validation.inspect(outputs, least)

    @functools.cached_property
    def _outputs(self) -> Outputs:
        """The fits that all answers share."""
        job = self.loaded
        return Outputs(job)


@functools.cache
def _import_engine() -> None:
    """BoTorch imports JAX where it is installed, and that import draws from the caller's generator.

    So this runs before any lazy name of the engine is touched.
    """
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    collecting = gc.isenabled()
    gc.disable()  # imports leave little garbage, and looking for it takes a fifth of their time
    try:
        for module in ("ask", "analysis.optimum"):
            importlib.import_module(f"bostrat.engine.{module}")
    finally:
        if collecting:
            gc.enable()
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
