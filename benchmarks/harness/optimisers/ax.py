"""Ax's Client."""

import logging
from collections.abc import Sequence
from typing import Any

from benchmarks.harness.optimisers.botorch import require_hypervolume_kernel
from benchmarks.harness.tasks import Outcomes, Params, Result, Task
from benchmarks.harness.tasks.parameters import Categories, Levels, Parameter


class Ax:
    package = "ax-platform"

    def __init__(self, task: Task, seed: int, *, budget: int | None = None, batch_size: int = 1) -> None:
        from ax import Client
        from ax.utils.common.logger import set_ax_logger_levels

        require_hypervolume_kernel(task)
        set_ax_logger_levels(logging.WARNING)
        self._client = Client(random_seed=seed)
        self._client.configure_experiment([_config(name, each) for name, each in task.parameters.items()])
        # Ax reads a bound on an objective as its reference value.
        limits = dict(zip(task.objectives, task.reference, strict=False)) | dict.fromkeys(task.constraints, 0)
        self._client.configure_optimization(
            objective=", ".join(f"-{name}" for name in task.objectives),
            outcome_constraints=[f"{name} <= {limit}" for name, limit in limits.items()],
        )

    def add(self, results: Sequence[Result]) -> None:
        for params, outcomes in results:
            self.tell(self._client.attach_trial(params), outcomes)
        # Ax's first point is quasi-random however much it knows. Spend it, or a warm-up would fit nothing.
        self.drop(*self.ask(1))

    def ask(self, n: int) -> dict[int, Params]:
        return {index: dict(params) for index, params in self._client.get_next_trials(max_trials=n).items()}

    def tell(self, trial: int, outcomes: Outcomes) -> None:
        self._client.complete_trial(trial, raw_data=outcomes)

    def fail(self, trial: int) -> None:
        self._client.mark_trial_abandoned(trial)  # a failed one would be proposed again

    def recommend(self) -> Params:
        return dict(self._client.get_best_parameterization()[0])

    def drop(self, trial: int) -> None:
        self._client.mark_trial_failed(trial)  # an abandoned one would stay pending

    def used_model(self) -> bool:
        _spent, *nodes = self._client.summarize()["generation_node"].dropna()  # attached trials have none
        return set(nodes) == {"MBM"}  # Ax's modular BoTorch model


def _config(name: str, parameter: Parameter) -> Any:
    from ax import ChoiceParameterConfig, RangeParameterConfig

    if isinstance(parameter, Categories):
        return ChoiceParameterConfig(name, list(parameter.values), "str", is_ordered=False)
    if isinstance(parameter, Levels):
        return ChoiceParameterConfig(name, list(map(float, parameter.values)), "float", is_ordered=True)
    kind, scaling = "int" if parameter.integer else "float", "log" if parameter.log else None
    return RangeParameterConfig(name, (parameter.low, parameter.high), kind, scaling=scaling)
