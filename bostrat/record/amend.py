"""How a problem and a recipe differ from the recorded ones, and whether the study can go on with them."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from bostrat.errors import RecordError, SpecError
from bostrat.problem import Fixed, Ordinal, Problem
from bostrat.problem.amendment import added_defaults, inheriting, require_molecules, with_recorded_molecules
from bostrat.problem.outcomes import Reading
from bostrat.record.differences import differences
from bostrat.record.events import PACING, Amend
from bostrat.record.state import StudyState
from bostrat.strategy import Request, choose, normalise
from bostrat.strategy.auto import is_unchanged

_SHOWN = 10
_SAFETY_RESTS_ON = {"safety", "parameters", "outcome_constraints", "noise"}


def amendments(
    state: StudyState, problem: Problem, recipe: Request, seed: int | None, record: object
) -> list[str]:
    """What would change, in words. It raises if that would alter the meaning of the results so far."""
    amend = amendment(state, problem, recipe, seed, record)
    return amend.changes if amend else []


def amendment(
    state: StudyState, problem: Problem, recipe: Request, seed: int | None, record: object
) -> Amend | None:
    """The event that makes the change; `None` if there is none to make."""
    old, seed = state.problem, state.seed if seed is None else seed
    require_molecules(problem := with_recorded_molecules(old, problem))
    if state.trials:
        problem = _checked(state, problem, seed, record)
    written = problem.to_dict()
    fields = {name: written[name] for name in written if getattr(problem, name) != getattr(old, name)}
    request = normalise(recipe)
    switched = not is_unchanged(recipe, state.recipe)
    if not (fields or switched or seed != state.seed):
        return None
    if problem.safety and state.pending and fields.keys() & _SAFETY_RESTS_ON:
        raise RecordError(
            f"{record or 'the study'} has pending trials, which this change could make unsafe: "
            f"{', '.join(map(str, sorted(state.pending)[:_SHOWN]))}. Tell or cancel them first."
        )
    choice = None
    if switched or fields.keys() - PACING:  # a named recipe keeps the settings that were recorded
        kept = state.choice.strategy if not switched and request["name"] != "auto" else recipe
        choice = choose(kept, state.situation(problem.batch_size, problem))
    changes = [
        *differences(old.model_dump(mode="json", include=set(fields)), fields),
        *differences(state.recipe, request if switched else state.recipe, ("recipe",)),
        *differences(state.seed, seed, ("seed",)),
    ]
    return Amend(
        changes=changes or ["parameters: earlier results are modelled on another scale"],
        problem=fields,
        recipe=request if switched else None,
        choice=None if choice == state.choice else choice,
        seed=None if seed == state.seed else seed,
    )


def _checked(state: StudyState, problem: Problem, seed: int, record: object) -> Problem:
    """`problem`, able to read every trial so far as it was meant."""
    old = state.problem
    try:
        problem = inheriting(old, problem, [trial.params for trial in state.trials])
        objections = [
            *_changed_meanings(old, problem),
            *differences(state.seed, seed, ("seed",)),
            *_unsafe_rereadings(old, problem),
        ] or list(islice(chain(_misreadings(state, problem), _unreadable(state, problem)), 1))
    except SpecError as error:
        objections = [str(error)]
    if objections:
        listed = "".join(f"\n  {objection}" for objection in objections[:_SHOWN])
        raise RecordError(
            f"{record or 'the study'} has trials whose meaning this change would alter:{listed}\n"
            "Undo the change, or choose another record."
        )
    return problem


def _changed_meanings(old: Problem, new: Problem) -> Iterator[str]:
    """A parameter or an objective may be added, and what was only explored may get a direction."""

    def meaning(problem: Problem) -> dict[str, Any]:
        goals = {
            name: each.model_dump(include={"goal", "target"})
            for name, each in problem.objectives.items()
            if name in old.objectives and not (old.explores or new.explores)
        }
        parameters = {name: dict[str, Any]() for name in problem.parameters if name in old.parameters}
        return {"parameters": parameters, "objectives": goals}

    yield from differences(meaning(old), meaning(new))
    for name in new.parameters.keys() - old.parameters.keys() - new.defaults.keys():
        yield f"parameters.{name}: added; give it the `default` that the earlier trials had"
    if old.compared != new.compared:
        yield "objectives: trials that were compared have no measurements, nor the other way round"


def _unreadable(state: StudyState, problem: Problem) -> Iterator[str]:
    """Earlier results that an outcome, as it is now declared, could not have."""
    for name, outcome in problem.outcomes.items():
        was_measured = name not in state.problem.formulas
        for trial in (trial for trial in state.trials if was_measured and name in trial.values):
            reading = Reading(trial.values[name], trial.censored.get(name))
            if outcome.formula is not None:
                yield f"outcomes.{name}.formula: trial {trial.id} measured it; give the formula another name"
            elif objection := outcome.objection(reading):
                yield f"outcomes.{name}: {reading.value:g} in trial {trial.id} {objection}"
    if state.borrowed and problem.composite_objective:
        yield f"objectives.{problem.composite_objective}: such a formula cannot use borrowed results"
    if problem.safety and (bound := next((each for each in state.trials if each.censored), None)):
        yield f"safety: trial {bound.id} has a bound for a result, but safety limits need numbers"


def _unsafe_rereadings(old: Problem, new: Problem) -> Iterator[str]:
    """Changes under which the same words would declare another start, or another prior."""
    if not (old.safety and new.safety):
        return
    earlier, priors = old.safety.prior, new.safety.prior
    restated = all(each.lengthscale != earlier.get(name, each).lengthscale for name, each in priors.items())
    for name in old.parameters.keys() & new.parameters.keys():
        before, after = old.parameters[name], new.parameters[name]
        if isinstance(after, Fixed):
            implied = any(name not in row for row in new.safety.start)
            if implied and getattr(before, "value", None) != after.value:
                yield f"parameters.{name}: name its value in each of safety.start, if they are still safe"
        elif _lengthscale_unit(before) != _lengthscale_unit(after) and not restated:
            yield f"parameters.{name}: its lengthscale would be in other units; restate each in safety.prior"


def _lengthscale_unit(parameter: Any) -> object:
    scale = parameter.unfixed
    return scale.values if isinstance(scale, Ordinal) else getattr(scale, "log", False)


def _misreadings(state: StudyState, problem: Problem) -> Iterator[str]:
    if problem.parameters == state.problem.parameters:
        return
    added = added_defaults(state.problem, problem)
    for trial in state.trials:
        try:
            read = problem.space.accept(added | trial.params)
        except SpecError as error:
            yield f"parameters.{error} (in trial {trial.id})"
        else:
            for name in (read.keys() ^ trial.params.keys()) - added.keys():
                yield f"parameters.{name}.when: it would be switched on or off in trial {trial.id}"
            for name in read.keys() & trial.params.keys():
                if not _is_same_value(read[name], trial.params[name]):
                    was = f"{trial.params[name]!r} in trial {trial.id}"
                    yield f"parameters.{name}: {was} would become {read[name]!r}"


def _is_same_value(read: Any, recorded: Any) -> bool:
    """A number may move onto a new grid, by no more than rounding."""
    return bool(read == recorded) or (isinstance(read, int | float) and isinstance(recorded, float))
