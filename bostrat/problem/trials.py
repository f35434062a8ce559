"""Trials, and the reading of results as users report them."""

import math
import reprlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Literal, NamedTuple

from pydantic import Field

from bostrat.errors import SpecError, remedy
from bostrat.problem.parameters import Params
from bostrat.problem.problem import NOISE_SUFFIX as NOISE_SUFFIX
from bostrat.problem.problem import RESERVED_NAMES, Problem
from bostrat.problem.rows import as_mapping, is_blank
from bostrat.spec import Number, Spec, Whole

Status = Literal["pending", "completed", "failed", "stopped", "cancelled"]

WALL_TIME = "seconds"
"""The measured cost that a trial's execution gives, where its result does not."""

CONFIRMING = "to tell the leading settings apart"
"""Why `confirm` repeats a trial."""


class Execution(Spec):
    """How a trial ran.

    Attributes:
        worker: The number of the worker that ran it.
        started: When it began, in Unix time.
        seconds: How long it took.
        curve: Its intermediate results: each step, with the first objective's value at that step.
    """

    worker: Whole | None = None
    started: Number | None = None
    seconds: Number | None = Field(None, ge=0)
    curve: tuple[tuple[Number, Number], ...] = ()


@dataclass(frozen=True, slots=True)
class Trial:
    """One evaluation, with its settings and what came of it.

    Attributes:
        id: Its number in the study, from 0.
        params: Its settings by name. A parameter that is switched off is absent.
        status: One of `pending`, `completed`, `failed`, `stopped` and `cancelled`.
        values: The numbers that it measured, by name.
        reason: Why it failed.
        learn: Whether its failure says something about its settings. If not, it is a mishap.
        added: Whether it is an earlier result that was added, and not a suggestion.
        admissible: Whether it lies within the bounds and constraints, so that it may be recommended.
        tag: The recipe's own note, such as the trust region that proposed it.
        repeat_of: The id of the trial that this one measures again.
        why: What that repeat is to find out, in words.
        suggested: The settings that were suggested, if others were used.
        execution: Where, when and for how long it ran, and its intermediate results.
        source: Where its result came from, such as a sheet.
        known_from: The id of the first trial that could have been suggested in the light of its result.
        former: How it stood before each correction or retry.
    """

    id: int
    params: Params
    status: Status = "pending"
    values: dict[str, float] = field(default_factory=dict)
    reason: str | None = None
    learn: bool = True
    added: bool = False
    admissible: bool = True
    tag: tuple[int, ...] = ()
    repeat_of: int | None = None
    why: str | None = None
    suggested: Params | None = None
    execution: Execution | None = field(default=None, compare=False)
    source: str | None = None
    known_from: int = field(default=0, compare=False, repr=False)
    former: tuple[Trial, ...] = field(default=(), compare=False, repr=False)

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def settled(self) -> bool:
        """Whether it has completed, failed or been stopped."""
        return self.status in ("completed", "failed", "stopped")

    @property
    def label(self) -> str:
        """The status as tables show it, where a failure that teaches nothing is a "mishap"."""
        return self.status if self.learn else "mishap"


class Recheck(NamedTuple):
    """A trial to measure again, and what that is to find out."""

    id: int
    why: str


class Comparison(NamedTuple):
    """Two trials by id."""

    winner: int
    loser: int
    tie: bool = False


def read_result(
    problem: Problem, result: Any, noise: Any = None, *, optional: Collection[str] = ()
) -> tuple[dict[str, float], str | None]:
    """The finite numbers in a result, and the reason if it counts as a failure.

    It must give every outcome that is not `optional`, and at least one.
    """
    if problem.compared:
        objective = problem.outcomes[0]
        raise SpecError(f"{objective!r} is judged by comparison, so it takes no result; use compare")
    cells = _by_name(problem, result) | _deviations(problem, noise)
    numbers = {
        name: _number(cell)
        for name, cell in cells.items()
        if isinstance(name, str) and name not in problem.parameters and name not in RESERVED_NAMES
    }
    values = {name: each for name, each in numbers.items() if each is not None and math.isfinite(each)}
    for name in problem.outcomes:
        if numbers.get(name, 0) is None:
            raise SpecError(f"{name!r} must be a number, got {reprlib.repr(cells[name])}")
        std = numbers.get(name + NOISE_SUFFIX, 0)
        if std is None or std < 0 or math.isinf(std):
            given = reprlib.repr(cells[name + NOISE_SUFFIX])
            raise SpecError(f"the noise of {name!r} must be a finite number, 0 or more, got {given}")
    if problem.measured_cost and values.get(problem.measured_cost, 0) < 0:
        raise SpecError(f"the cost {problem.measured_cost!r} cannot be negative")
    absent = [name for name in problem.outcomes if name not in cells]
    present = [name for name in problem.outcomes if name in cells]
    unusable = [f"{name} was {cells[name]}" for name in present if name not in values]
    lacking = [name for name in absent if name not in optional or not present]
    if lacking and not unusable:
        given = ", ".join(map(repr, cells)) or "nothing"
        raise SpecError(f"the result has no {lacking[0]!r}; it has {given}")
    return values, ", ".join(unusable) or None


def _by_name(problem: Problem, result: Any) -> dict[Any, Any]:
    if isinstance(result := as_mapping(result), Mapping):
        return dict(result)
    if result is None or (number := _number(result)) is None:
        raise SpecError(f"a result is a number or a dict of numbers, got {reprlib.repr(result)}")
    if len(problem.outcomes) > 1 and math.isfinite(number):
        raise SpecError(f"one number is not enough; give a dict with {', '.join(problem.outcomes)}")
    return dict.fromkeys(problem.outcomes, number)


def _deviations(problem: Problem, noise: Any) -> dict[str, Any]:
    if noise is None:
        return {}
    levels = noise if isinstance(noise, Mapping) else dict.fromkeys(problem.outcomes, noise)
    for name in levels:
        if name not in problem.outcomes:
            raise SpecError(f"{name!r} is not an outcome; {remedy(name, problem.outcomes)}", ("noise",))
    return {name + NOISE_SUFFIX: level for name, level in levels.items()}


def _number(value: Any) -> float | None:
    """NaN for a missing value, `None` for what is not a number at all."""
    if is_blank(value):
        return math.nan
    try:
        value = value.item() if hasattr(value, "item") else value  # arrays and tensors of one number
        return None if isinstance(value, str | bytes) else float(value)
    except TypeError, ValueError, RuntimeError, OverflowError:
        return None


def budgeted(trials: Sequence[Trial]) -> list[Trial]:
    """The trials that count against the budget."""
    return [trial for trial in trials if not trial.added and trial.status != "cancelled"]


def costs(problem: Problem, trials: Sequence[Trial]) -> list[float]:
    """Each trial's cost. One that has not reported a measured cost is charged the mean of the others."""
    if problem.cost_formula is None:
        return [1.0] * len(trials)
    if (name := problem.measured_cost) is None:
        return list(problem.evaluate(problem.cost_formula, [trial.params for trial in trials]).tolist())
    charges = [
        trial.values.get(name, trial.execution.seconds if trial.execution and name == WALL_TIME else None)
        for trial in trials
    ]
    reported = [charge for charge in charges if charge is not None]
    typical = sum(reported) / max(len(reported), 1)
    return [typical if charge is None else charge for charge in charges]


def is_whole(problem: Problem, trial: Trial) -> bool:
    """Whether a trial has completed with every outcome by which it is judged."""
    return trial.status == "completed" and all(name in trial.values for name in problem.criteria)


def is_recommendable(problem: Problem, trial: Trial) -> bool:
    """Whether a trial is whole, allowed and at the target fidelity."""
    return is_whole(problem, trial) and trial.admissible and problem.at_target(trial.params)


def is_comparable(problem: Problem, trial: Trial) -> bool:
    if problem.compared:
        return trial.status in ("pending", "completed")
    return trial.status == "completed" and all(name in trial.values for name in problem.objectives)


def breaches(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    """Those with a measurement past a safety limit, even if they failed or lack another outcome."""
    limits = problem.limits if problem.safety else ()
    return [each for each in trials if each.learn and any(limit.excess(each.values) > 0 for limit in limits)]


def meets_requirements(problem: Problem, trials: Sequence[Trial]) -> list[bool]:
    """Whether each whole trial's measured values meet the outcome constraints."""
    rows = [trial.params | trial.values for trial in trials] if problem.requirements else []
    holds = [each.holds(problem.space.gather(rows, each.names)) for each in problem.requirements]
    return [all(column[position] for column in holds) for position in range(len(trials))]


def counting(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    """The results that could be the answer: recommendable, and feasible as measured."""
    eligible = [trial for trial in trials if is_recommendable(problem, trial)]
    return list(compress(eligible, meets_requirements(problem, eligible)))
