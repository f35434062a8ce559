"""SMAC3's facade for hyperparameter optimisation, whose model is a random forest."""

import tempfile
from pathlib import Path
from typing import Any

from benchmarks.harness.optimisers.sobol import Sobol
from benchmarks.harness.tasks import Outcomes, Params, Task
from benchmarks.harness.tasks.parameters import Categories, Parameter, Range


class SMAC(Sobol):
    package = "smac"

    def __init__(self, task: Task, seed: int, *, budget: int | None = None, batch_size: int = 1) -> None:
        from ConfigSpace import ConfigurationSpace
        from smac import HyperparameterOptimizationFacade, Scenario

        super().__init__(task, seed)
        space = ConfigurationSpace(seed=seed)
        space.add([_hyperparameter(name, each) for name, each in task.parameters.items()])
        self._folder = tempfile.TemporaryDirectory()
        scenario = Scenario(
            space,
            output_directory=Path(self._folder.name),
            deterministic=not task.noise,
            objectives=list(task.objectives),
            n_trials=budget,
            seed=seed,
        )
        self._facade = HyperparameterOptimizationFacade(scenario, logging_level=False)
        self._infos: list[Any] = []

    def tell(self, trial: int, outcomes: Outcomes) -> None:
        from smac.runhistory import TrialValue

        self._facade.tell(self._infos[trial], TrialValue(list(outcomes.values())), save=False)
        super().tell(trial, outcomes)

    def _propose(self, n: int) -> list[Params]:
        self._infos += [self._facade.ask() for _ in range(n)]
        return [dict(info.config) for info in self._infos[-n:]]


def _hyperparameter(name: str, parameter: Parameter) -> Any:
    from ConfigSpace import Categorical, Float, Integer

    if isinstance(parameter, Categories):
        return Categorical(name, list(parameter.values))
    assert isinstance(parameter, Range)
    return (Integer if parameter.integer else Float)(name, (parameter.low, parameter.high), log=parameter.log)
