"""Optuna's samplers."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from benchmarks.harness.tasks import Outcomes, Params, Result, Task
from benchmarks.harness.tasks.parameters import Categories, Levels, Parameter


class Optuna:
    """Optuna's GPSampler."""

    package = "optuna"
    sampler = "GPSampler"

    def __init__(self, task: Task, seed: int, *, budget: int | None = None, batch_size: int = 1) -> None:
        import optuna

        if find_spec("greenlet") is None:
            raise ImportError("Install greenlet: without it Optuna searches from one start at a time.")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._task = task
        self._space = {name: _distribution(parameter) for name, parameter in task.parameters.items()}
        self._study = optuna.create_study(
            directions=["minimize"] * len(task.objectives),
            sampler=getattr(optuna.samplers, self.sampler)(seed=seed),
        )
        self._asked: dict[int, optuna.Trial] = {}

    def add(self, results: Sequence[Result]) -> None:
        from optuna.trial import create_trial

        self._study.add_trials(
            create_trial(
                params=params,
                distributions=self._space,
                values=[outcomes[name] for name in self._task.objectives],
                constraints={name: outcomes[name] for name in self._task.constraints},
            )
            for params, outcomes in results
        )

    def ask(self, n: int) -> dict[int, Params]:
        # Given the space, `ask` samples at once. Otherwise it waits for the first `suggest_float`.
        trials = {trial.number: trial for trial in (self._study.ask(self._space) for _ in range(n))}
        self._asked |= trials
        return {number: self._values(trial.params) for number, trial in trials.items()}

    def tell(self, trial: int, outcomes: Outcomes) -> None:
        for name in self._task.constraints:
            self._asked[trial].set_constraint(name, outcomes[name])
        self._study.tell(trial, [outcomes[name] for name in self._task.objectives])

    def fail(self, trial: int) -> None:
        self.drop(trial)

    def recommend(self) -> Params:
        return self._values(self._study.best_params)

    def drop(self, trial: int) -> None:
        from optuna.trial import TrialState

        self._study.tell(trial, state=TrialState.FAIL)

    def used_model(self) -> bool:
        return all(trial.relative_params.keys() == self._space.keys() for trial in self._asked.values())

    def _values(self, params: Params) -> Params:
        return {
            name: each.values[params[name]] if isinstance(each, Levels) else params[name]
            for name, each in self._task.parameters.items()
        }


class TPE(Optuna):
    """Optuna's default sampler."""

    sampler = "TPESampler"


def _distribution(parameter: Parameter) -> Any:
    from optuna import distributions

    if isinstance(parameter, Categories):
        return distributions.CategoricalDistribution(parameter.values)
    if isinstance(parameter, Levels):
        parameter = parameter.positions  # as categories they would lose their order
    kind = distributions.IntDistribution if parameter.integer else distributions.FloatDistribution
    return kind(parameter.low, parameter.high, log=parameter.log)
