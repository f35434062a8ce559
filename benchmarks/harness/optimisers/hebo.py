"""HEBO. It needs an environment of its own: see docs/benchmarks.md."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness.optimisers.sobol import Sobol
from benchmarks.harness.tasks import Outcomes, Params, Task
from benchmarks.harness.tasks.parameters import Categories, Parameter, Range


class HEBO(Sobol):
    package = "hebo"

    def __init__(self, task: Task, seed: int, *, budget: int | None = None, batch_size: int = 1) -> None:
        from hebo.design_space.design_space import DesignSpace
        from hebo.optimizers import general, hebo

        super().__init__(task, seed)
        np.random.seed(seed)  # noqa: NPY002  # HEBO draws from the global generator
        space = DesignSpace().parse([{"name": name, **_spec(each)} for name, each in task.parameters.items()])
        if len(task.objectives) == 1:
            self._optimiser = hebo.HEBO(space, scramble_seed=seed)
        else:
            self._optimiser = general.GeneralBO(space, num_obj=len(task.objectives))

    def tell(self, trial: int, outcomes: Outcomes) -> None:
        self._optimiser.observe(pd.DataFrame([self._pending[trial]]), np.array([list(outcomes.values())]))
        super().tell(trial, outcomes)

    def _propose(self, n: int) -> list[Params]:
        return list(self._optimiser.suggest(n).to_dict("records"))


def _spec(parameter: Parameter) -> dict[str, Any]:
    if isinstance(parameter, Categories):
        return {"type": "cat", "categories": list(parameter.values)}
    assert isinstance(parameter, Range)
    kinds = ("int", "pow_int") if parameter.integer else ("num", "pow")
    return {"type": kinds[parameter.log], "lb": parameter.low, "ub": parameter.high}
