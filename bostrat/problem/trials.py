"""Trials, and which of them count."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from bostrat.problem.expression import Array
from bostrat.problem.outcomes import Side, past
from bostrat.problem.parameters import Params
from bostrat.problem.problem import NOISE_SUFFIX as NOISE_SUFFIX
from bostrat.problem.problem import Problem
from bostrat.spec import Number, Spec, Whole

Status = Literal["pending", "completed", "failed", "stopped", "cancelled"]

WALL_TIME = "seconds"
"""The measured cost that a trial's execution gives, where its result does not."""

CONFIRMING = "to tell the leading settings apart"
"""Why `confirm` repeats a trial."""
_VAST = 1e100
"""A censored value is at most this large."""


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
        values: The numbers that it measured, and those of the formulas, by name.
        reason: Why it failed.
        learn: Whether its failure says something about its settings. If not, it is a mishap.
        added: Whether it is an earlier result that was added, and not a suggestion.
        admissible: Whether it lies within the bounds and constraints, so that it may be recommended.
        tag: The recipe's own note, such as the trust region that proposed it.
        repeat_of: The id of the trial that this one measures again.
        why: In words, what that repeat is to find out, or who asked for these settings.
        suggested: The settings that were suggested, if others were used.
        execution: Where, when and for how long it ran, and its intermediate results.
        source: Where its result came from, such as a sheet.
        known_from: The id of the first trial that could have been suggested in the light of its result.
        former: How it stood before each correction or retry.
        censored: The values that are only bounds, each with the side on which the truth lies.
        typed: The results that were given as text, such as "<0.1" or "n.d.".
        notes: Any other text that was kept with it, by name.
        assumed: The contexts whose values in `params` are forecasts, until the observed ones are told.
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
    censored: dict[str, Side] = field(default_factory=dict)
    typed: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    assumed: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def settled(self) -> bool:
        """Whether it has completed, failed or been stopped."""
        return self.status in ("completed", "failed", "stopped")

    @property
    def results(self) -> dict[str, float | str]:
        """Its `values` as `tell` takes them, with each bound as text such as "<0.1"."""
        return self.values | {
            name: f"{side}{self.values[name]!r}".removesuffix(".0") for name, side in self.censored.items()
        }

    @property
    def label(self) -> str:
        """The status as tables show it, where a failure that teaches nothing is a "mishap"."""
        return self.status if self.learn else "mishap"

    @property
    def as_typed(self) -> dict[str, float | str]:
        """The values as tables show them, where a bound or a word is its text."""
        return self.results | self.typed


class Recheck(NamedTuple):
    """A trial to measure again, and what that is to find out."""

    id: int
    why: str


class Comparison(NamedTuple):
    """Two trials by id."""

    winner: int
    loser: int
    tie: bool = False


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
    """Whether each whole trial's values meet the outcome constraints. A bound must leave no doubt."""
    if not problem.requirements:
        return [True] * len(trials)
    rows, met = [trial.params | trial.values for trial in trials], np.ones(len(trials), dtype=bool)
    for position, trial in enumerate(trials):
        if trial.censored:
            near, far = _ends(problem, trial)
            rows[position], met[position] = near, _meet(problem, [far])[0]
    return list((met & _meet(problem, rows)).tolist())


def _ends(problem: Problem, trial: Trial) -> tuple[Params, Params]:
    """Its settings and values, with each bound at the near end of the range that it leaves, and the far."""
    near, far = trial.params | trial.values, trial.params | trial.values
    for name in trial.censored.keys() & problem.all_outcomes.keys():
        above = trial.censored[name] == ">"
        near[name] = past(near[name], trial.censored[name])
        far[name] = np.clip(problem.all_outcomes[name].limits[above], -_VAST, _VAST)
    return near, far


def _meet(problem: Problem, rows: list[Params]) -> Array:
    holds = [each.holds(problem.space.gather(rows, each.names)) for each in problem.expanded_requirements]
    return np.asarray(np.all(holds, axis=0))


def counting(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    """The results that could be the answer: recommendable, and feasible as measured."""
    eligible = [trial for trial in trials if is_recommendable(problem, trial)]
    return list(compress(eligible, meets_requirements(problem, eligible)))
