"""Every private name of Optuna's that the integration uses. A new version of Optuna may break these."""

from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, _get_single_value
from optuna.samplers._base import _process_constraints_after_trial
from optuna.trial import FrozenTrial

single_value = _get_single_value
process_constraints = _process_constraints_after_trial


def contains(distribution: BaseDistribution, value: float) -> bool:
    """Whether a value, as Optuna stores it, lies in the distribution."""
    return distribution._contains(value)


def all_trials(study: Study) -> list[FrozenTrial]:
    """From the storage, as the study that `HyperbandPruner` hands a sampler hides the other brackets."""
    return study._storage.get_all_trials(study._study_id, deepcopy=False)


def set_trial_attr(study: Study, trial: FrozenTrial, key: str, value: Any) -> None:
    """Store a system attribute of a trial."""
    study._storage.set_trial_system_attr(trial._trial_id, key, value)


def setdefault_study_attr(study: Study, key: str, default: Any) -> Any:
    """A system attribute of the study. It is read back once set, as another process may have set it too."""
    storage, study_id = study._storage, study._study_id
    if key not in storage.get_study_system_attrs(study_id):
        storage.set_study_system_attr(study_id, key, default)
    return storage.get_study_system_attrs(study_id)[key]
