"""BayBE, for the chemistry tables."""

from typing import Any

import pandas as pd

from benchmarks.harness.optimisers.sobol import Sobol
from benchmarks.harness.tasks import Outcomes, Params, Task
from benchmarks.harness.tasks.parameters import Categories, Levels, Parameter


class BayBE(Sobol):
    """A campaign over a table's rows, or the whole space. It alone knows the molecules, by descriptors."""

    package = "baybe"

    def __init__(self, task: Task, seed: int, *, budget: int | None = None, batch_size: int = 1) -> None:
        from baybe import Campaign, active_settings
        from baybe.objectives import ParetoObjective
        from baybe.searchspace import SearchSpace
        from baybe.targets import NumericalTarget

        super().__init__(task, seed)
        active_settings.random_seed = seed
        parameters = [_parameter(name, each) for name, each in task.parameters.items()]
        if task.candidates:
            space = SearchSpace.from_dataframe(pd.DataFrame(task.candidates), parameters)
        else:
            space = SearchSpace.from_product(parameters)
        targets = [NumericalTarget(name, minimize=True) for name in task.objectives]
        self._campaign = Campaign(
            space, ParetoObjective(targets) if targets[1:] else targets[0].to_objective()
        )

    def tell(self, trial: int, outcomes: Outcomes) -> None:
        self._campaign.add_measurements(pd.DataFrame([self._pending[trial] | outcomes]))
        super().tell(trial, outcomes)

    def _propose(self, n: int) -> list[Params]:
        return list(self._campaign.recommend(batch_size=n).to_dict("records"))


def _parameter(name: str, parameter: Parameter) -> Any:
    from baybe import parameters

    if isinstance(parameter, Levels):
        return parameters.NumericalDiscreteParameter(name, parameter.values)
    if isinstance(parameter, Categories) and parameter.smiles:
        return parameters.SubstanceParameter(name, data={smiles: smiles for smiles in parameter.values})
    if isinstance(parameter, Categories):
        return parameters.CategoricalParameter(name, parameter.values)
    if parameter.log:
        raise ValueError(f"BayBE has no log scale for {name}.")
    if parameter.integer:
        return parameters.NumericalDiscreteParameter(name, range(int(parameter.low), int(parameter.high) + 1))
    return parameters.NumericalContinuousParameter(name, (parameter.low, parameter.high))
