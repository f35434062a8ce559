"""What users report about trials, checked against the state and turned into events."""

from collections.abc import Iterable, Mapping
from typing import Any

from bostrat.errors import BostratError, SpecError, remedy
from bostrat.limits import MAX_BORROWED_TASKS
from bostrat.problem import Fixed, Params, Problem, Trial
from bostrat.problem.results import Result, read_result, with_formulas
from bostrat.problem.rows import Row, as_mapping, is_blank, whole_number
from bostrat.problem.starts import read_request
from bostrat.problem.trials import Execution, breaches
from bostrat.record.events import Add, Borrow, Enqueue, Note, Retry, Tell
from bostrat.record.state import StudyState
from bostrat.spec import located


def find_trial(state: StudyState, trial: Trial | int) -> Trial:
    """The trial that a user means, as it stands now."""
    current = state.trial(trial.id if isinstance(trial, Trial) else whole_number(trial, "a trial's id"))
    # A trial of another study would put its result on the wrong point. Popping a setting is harmless.
    given = trial.params if isinstance(trial, Trial) else {}
    if given and not any(_overlaps(given, known) for known in (current.params, current.suggested or {})):
        raise BostratError(
            f"trial {current.id} was suggested with other settings; "
            "pass its id, and any settings that were really used as params="
        )
    return current


def told_result(
    problem: Problem,
    trial: Trial,
    result: Any,
    noise: Any,
    *,
    partial: bool,
    correction: bool,
    overrule: bool,
) -> Result:
    """A trial's result after this report. Outcomes told earlier stay, unless a whole result corrects them."""
    held = Result.of(trial) if trial.status == "completed" and (partial or not correction) else Result()
    optional = problem.measured if partial else held.values
    told = read_result(problem, result, noise, optional=optional, overrule=overrule)
    return told if told.failure or not held.values else told.after(held)


def observed_settings(problem: Problem, trial: Trial, result: Any, params: Row | None) -> Row | None:
    """The `params` that are told, and any contexts in the result. None may be left as a forecast."""
    if not problem.contexts or not isinstance(given := as_mapping({} if params is None else params), Mapping):
        return params
    cells = cells if isinstance(cells := as_mapping(result), Mapping) else {}
    observed = {name: cells[name] for name in problem.contexts if not is_blank(cells.get(name))} | dict(given)
    if unknown := [name for name in trial.assumed if name not in observed]:
        raise BostratError(
            f"{unknown[0]!r} was not given when trial {trial.id} was asked for; "
            f"give the value that it had, as in params={{{unknown[0]!r}: {trial.params[unknown[0]]!r}}}"
        )
    return observed


def note_event(trial: Trial, notes: dict[str, str]) -> Note | None:
    """`None` if the trial has these notes already."""
    return None if notes.items() <= trial.notes.items() else Note(id=trial.id, notes=notes)


def enqueue_event(problem: Problem, rows: Iterable[Row]) -> Enqueue | None:
    """`None` if there are no rows."""
    points = []
    for position, row in enumerate(rows):
        with located(position):
            points.append(problem.known_safe(read_request(problem.space, row)))
    return Enqueue(points=points) if points else None


def tell_event(
    problem: Problem,
    trial: Trial,
    result: Result,
    correction: bool,
    params: Row | None = None,
    execution: Execution | None = None,
    source: str | None = None,
) -> Tell | Note | None:
    """If the trial already stands so, only any new notes."""
    used = None if params is None else _settings_used(problem, trial, params)
    if execution is not None:
        with located("execution"):
            execution = Execution.from_dict(execution)
    observed = [name for name in trial.assumed if params is not None and name in params]
    tell = Tell(
        id=trial.id, result=result, params=used, observed=observed, execution=execution, source=source
    )
    if not trial.settled:
        return tell
    held = Result.of(trial)
    new, old = ((each.status, each.measurements(problem), each.learn) for each in (result, held))
    if correction:
        same = (new, result.failure) == (old, held.failure) and used is None
        if same and execution in (None, trial.execution):
            return note_event(trial, result.notes)
        return tell.model_copy(update={"correction": True})
    if used is not None:
        raise BostratError(
            f"trial {trial.id} was told with the settings {trial.params}; pass correction=True to change them"
        )
    if new == old:
        return note_event(trial, result.notes)
    if result.completes(problem, trial) and (result.values.keys() - trial.values.keys()) & {
        *problem.all_outcomes
    }:
        return tell
    shown = {"completed": trial.values | trial.typed, "failed": f"failed ({trial.reason})"}.get(
        trial.status, trial.status
    )
    raise BostratError(f"trial {trial.id} already has the result {shown}; pass correction=True to change it")


def retry_event(state: StudyState, trials: Iterable[Trial | int] | None) -> Retry | None:
    """By default every failed suggestion that may be run again. `None` if there is none."""
    if trials is None:
        named = [trial for trial in state.trials if trial.status == "failed" and not trial.added]
    else:
        named = [find_trial(state, trial) for trial in (trials if isinstance(trials, Iterable) else [trials])]
    unsafe = {trial.id for trial in breaches(state.problem, named)}
    ids = sorted({trial.id for trial in named if trial.admissible} - unsafe)
    return Retry(ids=ids) if ids else None


def add_event(
    state: StudyState, rows: Iterable[Row], *, partial: bool, source: str | None, overrule: bool
) -> Add | None:
    """`None` if none of the rows has a result."""
    problem, points, results = state.problem, [], []
    for position, row in enumerate(rows):
        with located(position):
            if (result := _earlier_result(problem, row, partial, overrule)) is not None:
                points.append(problem.space.accept(row))
                results.append(result)
    return Add(first_id=len(state.trials), points=points, results=results, source=source) if points else None


def lent_rows(lender: StudyState, borrower: StudyState) -> list[Row]:
    """The results of one study, once it is clear that the other may read them as a related task's."""
    if lender.header == borrower.header:
        raise BostratError("a study cannot borrow from itself")
    theirs = lender.problem.objectives
    for name, objective in borrower.problem.objectives.items():
        if name not in theirs or theirs[name].goal != objective.goal:
            found = ", ".join(f"{other!r} ({each.goal})" for other, each in theirs.items())
            raise BostratError(f"the other study must also {objective.goal} {name!r}, but has {found}")
    return [trial.params | trial.results for trial in lender.trials if trial.status == "completed"]


def borrow_event(state: StudyState, name: str | None, rows: list[Row]) -> Borrow | None:
    """`None` if these very rows are borrowed already. A row without an objective is skipped."""
    problem, task, kept = state.problem, name or "related", []
    if not isinstance(task, str):
        raise BostratError(f"a task's name must be text, got {task!r:.200}")
    if rows and (problem.compared or problem.safety):
        raise BostratError("a problem with safety limits or a compared objective cannot use borrowed results")
    if rows and (composite := problem.composite_objective):
        raise BostratError(
            f"{composite!r} is a formula of measured outcomes, which cannot use borrowed results"
        )
    if len(state.borrowed.keys() | {task}) > MAX_BORROWED_TASKS:
        raise BostratError(f"a study may borrow from at most {MAX_BORROWED_TASKS} tasks")
    # A fixed parameter, such as the data set, is often just what sets the other task apart.
    own = {name: each.value for name, each in problem.parameters.items() if isinstance(each, Fixed)}
    for position, row in enumerate(rows):
        with located(position):
            result = _earlier_result(problem, row, partial=True, overrule=True)
            if result and result.status == "completed":
                params = problem.space.accept({**row, **own})
                values = _exact(with_formulas(problem, params, result))
                if objectives := {name: values[name] for name in problem.objectives if name in values}:
                    kept.append(params | objectives)
    if rows and not kept:
        raise SpecError(f"none has a result for {' or '.join(map(repr, problem.objectives))}")
    if kept == state.borrowed.get(task, []):
        return None
    if name is None and kept and task in state.borrowed:
        raise BostratError(f"other rows are already borrowed as {task!r}; name these with task=")
    return Borrow(task=task, rows=kept)


def _exact(result: Result) -> dict[str, float]:
    """A bound on another task's scale says too little to borrow."""
    return {name: value for name, value in result.values.items() if name not in result.censored}


def _overlaps(given: Row, known: Row) -> bool:
    shared = given.keys() & known.keys()
    return bool(shared) and all(given[name] == known[name] for name in shared)


def _settings_used(problem: Problem, trial: Trial, given: Row) -> Params | None:
    """All the settings, if any differs from the trial's."""
    with located("params"):
        if not isinstance(given := as_mapping(given), Mapping):
            raise SpecError(f"expected a dict of settings, got {given!r:.200}")
        for name in given:
            if name not in problem.parameters:
                raise SpecError(f"{name!r} is not a parameter; {remedy(name, problem.parameters)}")
        used = problem.space.accept({**trial.params, **given})
    return None if used == problem.space.accept(trial.params) else used


def _earlier_result(problem: Problem, row: Row, partial: bool, overrule: bool) -> Result | None:
    """`None` for a row that never ran, which must not pass for a failure."""
    status = str(row.get("status"))
    blank = [name for name in problem.measured if is_blank(row.get(name))]
    unmeasured = len(blank) == len(problem.measured)
    if status in ("failed", "mishap", "stopped"):
        read = read_result(problem, {**row, **dict.fromkeys(blank)}, overrule=overrule)
        failure = None if status == "stopped" else status
        return read.model_copy(
            update={"failure": failure, "learn": status != "mishap", "stopped": not failure}
        )
    if unmeasured and status in ("pending", "cancelled"):
        return None
    partial = partial or status == "completed"
    if partial and not unmeasured:
        filled = {name: row[name] for name in row if name not in blank}
        return read_result(problem, filled, optional=blank, overrule=overrule)
    read = read_result(problem, row, overrule=overrule)  # raises if the columns are misnamed
    return None if unmeasured and partial else read
