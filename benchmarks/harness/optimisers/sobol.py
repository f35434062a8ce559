"""Search without a model."""

import torch
from torch.quasirandom import SobolEngine

from benchmarks.harness.tasks import Outcomes, Params, Result, Task


class Sobol:
    """A scrambled Sobol sequence, or a table's rows in random order. It keeps the books for subclasses."""

    package = "torch"

    def __init__(self, task: Task, seed: int, *, budget: int | None = None, batch_size: int = 1) -> None:
        torch.manual_seed(seed)
        self._task = task
        self._engine = SobolEngine(task.width, scramble=True, seed=seed)
        self._untried = [task.candidates[i] for i in torch.randperm(len(task.candidates))]
        self._results: list[Result] = []
        self._pending: dict[int, Params] = {}
        self._asked = 0

    def ask(self, n: int) -> dict[int, Params]:
        trials = dict(enumerate(self._propose(n), start=self._asked))
        self._untried = [row for row in self._untried if row not in trials.values()]
        self._pending |= trials
        self._asked += n
        return trials

    def tell(self, trial: int, outcomes: Outcomes) -> None:
        self._results.append((self._pending.pop(trial), outcomes))

    def fail(self, trial: int) -> None:
        """The trial stays pending, so that a model does not propose it again."""

    def recommend(self) -> Params:
        return min(self._results, key=lambda result: result[1][self._task.objectives[0]])[0]

    def _propose(self, n: int) -> list[Params]:
        if self._task.candidates:
            return self._untried[:n]
        return self._task.decode(self._engine.draw(n, dtype=torch.float64))
