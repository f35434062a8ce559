"""What Optuna's finished trials say, read alike by the sampler and by `from_optuna`."""

import math
from collections.abc import Sequence

from optuna.trial import FrozenTrial

from bostrat.problem.trials import Execution


def constraint_values(completed: Sequence[FrozenTrial]) -> dict[str, dict[int, float]]:
    """Each constraint's values by trial number.

    To Optuna an unset constraint is met, so a value that meets it stands in. Before its first use, it was
    not measured.
    """
    values: dict[str, dict[int, float]] = {}
    for trial in completed:
        for name, value in trial.constraints.items():
            values.setdefault(name, {})[trial.number] = value
    for name, reported in values.items():
        finite, first = list(filter(math.isfinite, reported.values())), min(reported)
        lowest = min(finite, default=0.0)
        met = lowest if lowest < 0 else -(max(finite, default=0.0) or 1.0)
        since = [trial.number for trial in completed if trial.number >= first]
        values[name] = {number: max(reported.get(number, met), met) for number in since}
    return values


def mishap_numbers(trials: Sequence[FrozenTrial], first_result: int) -> set[int]:
    """The numbers of the trials whose failure, if they failed, says nothing about their settings.

    Failures before the first result are more often the script's fault, and a retried trial lost its worker.
    """
    retried = {number for trial in trials for number in trial.system_attrs.get("retry_history", ())}
    return retried.union(range(first_result))


def execution(trial: FrozenTrial) -> Execution | None:
    """The curve of a finished trial, if it reported one."""
    if not trial.state.is_finished():
        return None
    curve = sorted(pair for pair in trial.intermediate_values.items() if math.isfinite(pair[1]))
    # Not validated, as every suggestion reads every curve.
    return Execution.model_construct(curve=tuple(curve)) if curve else None
