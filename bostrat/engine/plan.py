"""One ask in progress: what is known, what has been picked so far, and what must be recorded."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.curves import traces, with_projections
from bostrat.engine.job import Job
from bostrat.engine.search.domain import Box, Domain
from bostrat.engine.search.embedding import Embedded
from bostrat.problem import Trial
from bostrat.problem.amendment import covering
from bostrat.problem.expression import Array

_CROWDED = 1e-3


class Plan:
    def __init__(self, job: Job) -> None:
        self.job, self.n = job, 0
        self.batch_size = 0
        """How many picks the ask is to end with."""
        self.problem = covering(job.problem, [trial.params for trial in job.trials if not trial.admissible])
        self.space, self.strategy = self.problem.space, job.strategy
        self.trials = with_projections(
            self.problem, [trial for trial in job.trials if trial.status != "cancelled" and trial.learn]
        )
        self.state = dict(job.state)
        self.rng = np.random.default_rng(job.seed)
        self.domain = Domain(self.space, self.rng, job.strategy.search.enumerate_up_to)
        if part := job.strategy.embedding:
            self.domain = Embedded(self.domain, part, np.random.default_rng(job.lasting_seed(1, 0)))
        self.picks: list[Array] = []
        self.tags: list[tuple[int, ...]] = []
        self._setting: Array | None = None
        self.fallbacks: list[str] = []
        self.taken: set[bytes] = set()
        """The points that may not be picked."""
        self.traces = traces(self.problem, job.trials, job.strategy.model.curve_points)
        """Points of learning curves, as further results at lower fidelities."""
        self._X = self.space.encode([trial.params for trial in (*job.trials, *self.traces)])
        self._kept: dict[Hashable, Any] = {}

    def grow(self, n: int) -> None:
        """Make room for `n` picks in all."""
        self.n, repeats = n, self.problem.allows_repeats
        self.avoid(trial for trial in self.trials if not (repeats and trial.status == "completed"))

    @property
    def remaining(self) -> int:
        return self.n - len(self.picks)

    @property
    def turn(self) -> int:
        """How many trials come before the next pick."""
        return len(self.trials) + len(self.picks)

    def having(self, status: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == status]

    @cached_property
    def results(self) -> list[Trial]:
        """What there is to model: completed trials, whole or not, and stopped ones with a projection."""
        ended = [trial for trial in self.trials if trial.status in ("completed", "stopped") and trial.values]
        return ended + self.traces

    def once[Kept](self, name: Hashable, make: Callable[[], Kept]) -> Kept:
        """What every pick of this ask can share."""
        if name not in self._kept:
            self._kept[name] = make()
        return cast(Kept, self._kept[name])

    def rows(self, trials: Iterable[Trial]) -> Array:
        return self._X[[trial.id for trial in trials]]

    @property
    def pending(self) -> Array:
        """The points under evaluation, then this ask's picks."""
        return np.vstack([self._running, *self.picks])

    def tensor(self, values: Array | Sequence[float] | float) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float64, device=self.job.compute.device)

    def fell_back(self, note: str) -> None:
        if note not in self.fallbacks:
            self.fallbacks.append(note)

    def avoid(self, trials: Iterable[Trial]) -> None:
        """From now on, the taken points are these and this ask's picks."""
        self.taken = set(self._keys(np.vstack([self.rows(trials), *self.picks])))

    def is_new(self, X: Array) -> Array:
        return np.array([key not in self.taken for key in self._keys(X)], dtype=bool)

    def distinct(self, X: Array) -> list[int]:
        """The position of one row for each different point."""
        return list({key: row for row, key in enumerate(self._keys(X))}.values())

    def is_crowded(self, x: Array) -> bool:
        """Whether a pending point is so near that a result at `x` would only repeat it."""
        reach = np.where(self.space.continuous, _CROWDED, 1e-14)
        return bool((np.abs(self.pending - x) < reach).all(axis=1).any())

    def pick(self, x: Array, tag: tuple[int, ...] = ()) -> bool:
        """Take `x` into the batch, unless the batch is full or `x` is taken."""
        (key,) = self._keys(x[None])
        if not self.remaining or key in self.taken:
            return False
        self.taken.add(key)
        self.picks.append(x)
        self.tags.append(tag)
        return True

    def restart_at(self, setting: Array) -> None:
        """Withdraw every pick, and hold the shared parameters as the row `setting` has them."""
        self.picks, self.tags, self._setting = [], [], setting
        self.grow(self.n)

    def exchange(self, first: int, X: Array) -> None:
        """Put `X` in place of the picks from `first` on, if its rows are distinct and not otherwise taken."""
        others, keys = self.taken.difference(self._keys(np.array(self.picks[first:]))), set(self._keys(X))
        if len(keys - others) == len(X):
            self.taken, self.picks[first:] = others | keys, X

    def confine(self, box: Box | None = None, *, any_fidelity: bool = False) -> Box:
        """`box` with shared parameters at this batch's value, and fidelities at their target or else free."""
        box = box or Box.whole(self.space.width)
        box = box.freeing(self.fidelity) if any_fidelity else box.holding(self.fidelity, self.target)
        setting = self.picks[0] if self.picks else self._setting
        return box if setting is None else box.holding(self.shared, setting)

    @property
    def room(self) -> Box:
        """Everywhere that the next pick may lie."""
        return self.confine(any_fidelity=self.strategy.chooses_fidelity)

    @cached_property
    def shared(self) -> Array:
        return self.space.mask(name for name, parameter in self.space.free.items() if parameter.shared)

    @cached_property
    def fidelity(self) -> Array:
        return self.space.mask(self.problem.fidelities)

    @cached_property
    def target(self) -> Array:
        """A row with the target value in each fidelity's column."""
        row = np.zeros(self.space.width)
        for name, value in self.problem.fidelities.items():
            row[self.space.blocks[name]] = self.space.parameters[name].encode([value])[0]
        return row

    def at_target(self, X: Array) -> Array:
        return np.asarray((np.abs(X - self.target)[..., self.fidelity] < 1e-9).all(axis=-1))

    @cached_property
    def _running(self) -> Array:
        return self.rows(self.having("pending"))

    def _keys(self, X: Array) -> list[bytes]:
        """Reals within about a millionth of their range count as equal; levels never do."""
        resolution = np.where(self.space.continuous, 2.0**20, 2.0**44)
        return [row.tobytes() for row in np.rint(X * resolution).astype(np.int64)]
