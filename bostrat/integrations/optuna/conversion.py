"""An Optuna study as a `bostrat.Study`."""

import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from bostrat.errors import BostratError, SpecError, logger
from bostrat.integrations.optuna.results import constraint_values, execution, mishap_numbers
from bostrat.integrations.optuna.space import SearchSpace
from bostrat.problem import Problem
from bostrat.strategy import Request
from bostrat.study import Study


def from_optuna(
    optuna_study: optuna.Study,
    problem: Problem | Mapping[str, Any] | None = None,
    recipe: Request = "auto",
    seed: int | None = None,
    record: str | os.PathLike[str] | None = None,
) -> Study:
    """Return a study with an Optuna study's finished trials. Pruned ones are stopped, with their curves.

    Args:
        optuna_study: The study to copy from. It is left as it is.
        problem: What to optimise from now on, with Optuna's names for parameters and constraints. By default
            it is worked out from the trials.
        recipe: The name of a recipe, that name with options, or a `Strategy`.
        seed: The seed of every random choice. By default it is the record's, or else drawn.
        record: The file that holds the study. Trials that it already holds are not added again.
    """
    if not isinstance(optuna_study, optuna.Study):
        raise BostratError(f"expected an optuna.Study, got {reprlib.repr(optuna_study)}")
    trials = optuna_study.get_trials(deepcopy=False)
    finished = [trial for trial in trials if trial.state.is_finished()]
    completed = [trial for trial in finished if trial.state == TrialState.COMPLETE]
    constraints = constraint_values(completed)
    if problem is None:
        problem = _infer_problem(optuna_study, finished, [*constraints])
    problem = Problem.from_dict(problem)
    objectives, usable = _objective_names(optuna_study, problem), _usable_trials(problem, finished)
    mishaps = mishap_numbers(trials, completed[0].number if completed else len(trials))

    study = Study(problem, recipe, seed, record)
    with study.transaction():
        held = {trial.source for trial in study.trials}
        for trial in usable:
            if (source := f"trial {trial.number} of the Optuna study {optuna_study.study_name!r}") in held:
                continue
            result: dict[str, Any] = {"status": "mishap" if trial.number in mishaps else "failed"}
            if trial.state == TrialState.PRUNED:
                result = {"status": "stopped"}
            elif trial.state == TrialState.COMPLETE:
                number = trial.number
                result = {name: each[number] for name, each in constraints.items() if number in each}
                result |= zip(objectives, trial.values, strict=True)
            _add(study, trial, result, source)
    return study


def _add(study: Study, trial: FrozenTrial, result: dict[str, Any], source: str) -> None:
    (added,) = study.add(study.problem.space.accept(trial.params) | result, partial=True, source=source)
    if (curve := execution(trial)) is None:
        return
    # A row cannot hold a curve, so that follows as a correction.
    if added.status == "stopped":
        study.stop(added, curve, correction=True)
    elif added.status == "completed":
        study.tell(added, added.values, partial=True, execution=curve, correction=True)


def _infer_problem(study: optuna.Study, trials: list[FrozenTrial], constraints: list[str]) -> dict[str, Any]:
    """The space that the sampler would search, in the user's own names and values."""
    space = SearchSpace.of(trials)
    if not space.axes:
        raise BostratError("no finished trial of the Optuna study has a parameter that varies; pass problem=")
    parameters = {}
    for name, axis in space.axes.items():
        fields = parameters[name] = axis.parameter.to_dict()
        if isinstance(axis.distribution, CategoricalDistribution):
            fields["values"] = [axis.external(position) for position in fields["values"]]
        if condition := space.conditions.get(name):
            switch = space.axes[condition.switch]
            fields["when"] = {switch.name: [*map(switch.external, condition.values)]}
    completed = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    for name in sorted(space.pinned - space.axes.keys()):
        if completed and all(name in trial.params for trial in completed):
            parameters[name] = {"type": "fixed", "value": completed[-1].params[name]}
    goals = [direction.name.lower() for direction in study.directions]
    names = study.metric_names or ([f"values_{at}" for at in range(len(goals))] if goals[1:] else ["value"])
    return {
        "parameters": parameters,
        "objectives": dict(zip(names, goals, strict=True)),
        "outcome_constraints": [f"`{name}` <= 0" for name in constraints],
    }


def _objective_names(study: optuna.Study, problem: Problem) -> list[str]:
    """In the order of Optuna's values: by name where the names agree, and otherwise by position."""
    named = study.metric_names or []
    names = named if set(named) == problem.objectives.keys() else list(problem.objectives)
    theirs = [direction.name.lower() for direction in study.directions]
    if (ours := [problem.objectives[name].goal for name in names]) != theirs:
        raise SpecError(f"the goals are {ours}, but the Optuna study's are {theirs}", ("objectives",))
    return names


def _usable_trials(problem: Problem, trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    """Those with a usable value for each parameter. Of the others, only a result is worth a word."""
    usable, left_out = [], {}
    for trial in trials:
        try:
            problem.space.accept(trial.params)
            usable.append(trial)
        except SpecError as error:
            if trial.state == TrialState.COMPLETE:
                left_out[trial.number] = error
    if left_out:
        first, cause = min(left_out.items())
        example = f"trial {first} ({cause})"
        message = f"{len(left_out)} of Optuna's results do not fit the problem, such as {example}"
        if not any(trial.state == TrialState.COMPLETE for trial in usable):
            raise BostratError(f"{message}, and none does")
        logger.warning("%s; they are left out", message)
    return usable
