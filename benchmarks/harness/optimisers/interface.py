"""What the benchmarks need of an optimiser."""

from collections.abc import Sequence
from typing import ClassVar, Protocol

from benchmarks.harness.tasks import Outcomes, Params, Result, Task


class Optimiser(Protocol):
    package: ClassVar[str]  # the distribution whose version determines the results

    def __init__(self, task: Task, seed: int, *, budget: int | None = None, batch_size: int = 1) -> None:
        """Only an optimiser that has a setting for `budget` or `batch_size` uses them."""

    def ask(self, n: int) -> dict[int, Params]:
        """Propose up to `n` points, by trial id. Nothing is left to be computed later."""

    def tell(self, trial: int, outcomes: Outcomes) -> None: ...

    def fail(self, trial: int) -> None:
        """Report that an evaluation crashed, and would again."""

    def recommend(self) -> Params:
        """The point that the optimiser would give its user now, for one unconstrained objective."""


class Timeable(Optimiser, Protocol):
    """An optimiser whose asks can be timed in mid-run."""

    def add(self, results: Sequence[Result]) -> None:
        """Load results that were not asked for."""

    def drop(self, trial: int) -> None:
        """Forget a pending trial, learning nothing from it."""

    def used_model(self) -> bool:
        """Whether the asks that followed `add` came from a model rather than an initial design."""
