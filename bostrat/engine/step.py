"""One ask, as the parts of a strategy see it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.candidates import Candidate, Candidates
from bostrat.engine.data import Data
from bostrat.engine.domain import Box, Domain
from bostrat.engine.job import Job
from bostrat.problem.amendment import covering
from bostrat.problem.expression import Array
from bostrat.strategy.state import States


class Step:
    """What a part's method is given. A part changes nothing in it but its own state.

    Attributes:
        problem: What is wanted, in the user's units. A `Surrogate` has the same goal on its model's scale.
        space: The problem's encoding into the unit cube.
        strategy: All the parts.
        data: The trials so far.
        domain: The allowed points.
        candidates: Those that this ask has collected.
        batch_size: How many it is to end with.
        state: Each part's own, by its `State` key.
        rng: This ask's generator. Anything drawn from it replays.
    """

    def __init__(self, job: Job, batch_size: int = 0) -> None:
        self.job, self.strategy, self.batch_size = job, job.strategy, batch_size
        self.problem = covering(job.problem, [trial.params for trial in job.trials if not trial.admissible])
        self.space, self.data = self.problem.space, Data.of(job, self.problem)
        self.rng, self.state = np.random.default_rng(job.seed), States(job.states)
        enumerate_up_to = job.strategy.search.enumerate_up_to
        self.domain = Domain(self.space, self.rng, enumerate_up_to, self.problem.fidelities)
        if embedding := job.strategy.embedding:
            self.domain = embedding.embed(self.domain, np.random.default_rng(job.lasting_seed(1, 0)))
        self.candidates = Candidates(self.problem, self.data)
        self.fallbacks: list[str] = []
        self._cache: dict[Hashable, Any] = {}

    @property
    def trial_index(self) -> int:
        """How many trials come before the next candidate."""
        return len(self.data.trials) + len(self.candidates.points)

    @property
    def outer_bounds(self) -> Box:
        """Everywhere that the next candidate may lie."""
        return self.search_bounds(any_fidelity=self.strategy.chooses_fidelity)

    def search_bounds(self, box: Box | None = None, *, any_fidelity: bool = False) -> Box:
        """Where the next candidate may lie, with shared parameters at this batch's value.

        Args:
            box: Bounds to narrow, or a stack of them. By default it is the unit cube.
            any_fidelity: Whether fidelities are free. If not, they are held at their target.
        """
        box, domain, setting = box or Box.whole(self.space.width), self.domain, self.candidates.shared_setting
        if any_fidelity:
            box = box.with_free_features(domain.fidelity)
        else:
            box = box.with_fixed_features(domain.fidelity, domain.target)
        return box if setting is None else box.with_fixed_features(domain.shared, setting)

    def assuming(self, proposed: Iterable[Candidate] = ()) -> Self:
        """A draft of this step with candidates of its own, for a rule that revises its points.

        Args:
            proposed: Points that the draft collects, beside those that this step has.
        """
        draft = copy(self)
        draft.candidates = self.candidates.copy()
        draft.candidates.collect(proposed)
        return draft

    def cached[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """A value that is worked out once in an ask.

        Args:
            key: Tells it from the others. Start that of an outside part with your package's name.
            compute: Gives it, the first time.
        """
        if key not in self._cache:
            self._cache[key] = compute()
        return cast(Value, self._cache[key])

    def tensor(self, values: Array | Sequence[float] | float) -> Tensor:
        """`values` in double precision, on the study's device."""
        return torch.as_tensor(values, dtype=torch.float64, device=self.job.compute.device)

    def note_fallback(self, note: str) -> None:
        """Tell the user and the record, in the words of `note`, what went wrong and what was done instead."""
        if note not in self.fallbacks:
            self.fallbacks.append(note)
