"""bostrat, through its public interface."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from benchmarks.harness.tasks import Outcomes, Params, Result, Task


class Bostrat:
    package = "bostrat"

    def __init__(
        self, task: Task, seed: int, *, budget: int | None = None, batch_size: int = 1, recipe: Any = "auto"
    ) -> None:
        import bostrat

        problem = task.problem | {
            "batch_size": batch_size,
            "cost_budget" if task.fidelity else "budget": budget,
        }
        self._task = task
        self._new_study = partial(bostrat.Study, bostrat.Problem.from_dict(problem), recipe=recipe, seed=seed)
        self._study = self._new_study()
        self._added: list[Result] = []

    def add(self, results: Sequence[Result]) -> None:
        self._added += results
        self._study.add([params | outcomes for params, outcomes in results])

    def ask(self, n: int) -> dict[int, Params]:
        return {trial.id: dict(trial.params) for trial in self._study.ask(n)}

    def tell(self, trial: int, outcomes: Outcomes) -> None:
        self._study.tell(trial, outcomes)

    def fail(self, trial: int) -> None:
        self._study.fail(trial)

    def recommend(self) -> Params:
        # With fidelities, there may be no evaluation at the target to recommend.
        return dict(self._study.best(evaluated=not self._task.fidelity).params)

    def drop(self, trial: int) -> None:
        self._study.cancel(trial)

    def used_model(self) -> bool:
        # An initial design ignores outcomes, so it would propose the same if they changed places.
        points, outcomes = zip(*self._added, strict=True)
        proposals = []
        for order in (outcomes, outcomes[::-1]):
            study = self._new_study()
            study.add([point | values for point, values in zip(points, order, strict=True)])
            proposals.append(study.ask(1)[0].params)
        return proposals[0] != proposals[1]
