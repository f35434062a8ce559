"""An Optuna study as the problem and trials that the engine takes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from bostrat.integrations.optuna.axes import Point
from bostrat.integrations.optuna.results import constraint_values, execution, mishap_numbers
from bostrat.integrations.optuna.space import SearchSpace
from bostrat.integrations.optuna.suggestions import Suggestion
from bostrat.problem import Categorical, Params, Problem, Trial
from bostrat.problem.expression import Array
from bostrat.problem.trials import Status


class Translation:
    """Parameters are `x0`, `x1`, …, objectives `f0`, … and constraints `c0`, …: Optuna allows any name.

    Args:
        space: What to search.
        held: The settings that are already decided.
        directions: Those of the study.
        others: Every trial but the one to suggest for.
    """

    def __init__(
        self, space: SearchSpace, held: Point, directions: Sequence[StudyDirection], others: list[FrozenTrial]
    ) -> None:
        self.space, self.held, self.directions, self.others = space, held, directions, others
        self._aliases = {name: f"x{at}" for at, name in enumerate(space.axes)}
        self._conditions = {name: each for name, each in space.conditions.items() if name not in held}
        self._completed = [trial for trial in others if trial.state == TrialState.COMPLETE]
        self._constraints = constraint_values(self._completed)
        self._stand_ins: dict[str, Sequence[float]] = {
            name: axis.parameter.values if isinstance(axis.parameter, Categorical) else [axis.middle]
            for name, axis in space.axes.items()
        }

    @cached_property
    def problem(self) -> Problem:
        parameters = {}
        for name, axis in self.space.axes.items():
            parameter = axis.held_at(self.held[name]) if name in self.held else axis.parameter
            if condition := self._conditions.get(name):
                when = {self._aliases[condition.switch]: condition.values}
                parameter = parameter.model_copy(update={"when": when})
            parameters[self._aliases[name]] = parameter
        objectives = {f"f{at}": each.name.lower() for at, each in enumerate(self.directions)}
        limits = [f"c{at} <= 0" for at in range(len(self._constraints))]
        fields = {"parameters": parameters, "objectives": objectives, "outcome_constraints": limits}
        return Problem.from_dict(fields)

    @cached_property
    def trials(self) -> tuple[Trial, ...]:
        """A refused suggestion counts as a failure of its own, or the engine would keep making it."""
        results, rows = self._results(), list[Trial]()
        first_with: dict[tuple[Any, ...], int] = {}
        ignored = mishap_numbers(self.others, min(results, default=0))
        for trial in self.others:
            suggestion = Suggestion.of(trial)
            if suggestion.refused and self._offers(suggestion.refused):
                rows.append(Trial(len(rows), self._params(suggestion.refused, trial.number), "failed"))
            point = self.space.known(trial)
            params, status = self._params(point, trial.number), _status(trial, trial.number in results)
            whole = all(name in point for name, alias in self._aliases.items() if alias in params)
            is_mishap = status == "failed" and trial.number in ignored
            if not point or is_mishap or (status == "pending" and not whole):
                continue
            values, tag = results.get(trial.number, {}), tuple(suggestion.tag)
            row = Trial(len(rows), params, status, values, tag=tag, execution=execution(trial))
            # Found by its settings, as ids shift while trials run, and the objective may have used others.
            original = first_with.setdefault(tuple(params.items()), row.id)
            repeats = suggestion.why is not None and original != row.id
            rows.append(replace(row, repeat_of=original, why=suggestion.why) if repeats else row)
        admitted = self.problem.space.admits([row.params for row in rows])
        return tuple(row if admitted[row.id] else replace(row, admissible=False) for row in rows)

    def point(self, params: Params) -> Point:
        return {name: params[alias] for name, alias in self._aliases.items() if alias in params}

    def encode(self, points: Sequence[Point]) -> Array:
        return self.problem.space.encode([self._params(point, 0) for point in points])

    def _offers(self, point: Point) -> bool:
        axes = self.space.axes
        return all(axes[name].parameter.contains(point[name]) for name in axes.keys() & point.keys())

    def _params(self, point: Point, number: int) -> Params:
        """Where a parameter is on but has no value, the middle stands in, or each category in turn."""
        params: Params = {}
        for name, alias in self._aliases.items():
            condition = self._conditions.get(name)
            if condition is None or params.get(self._aliases[condition.switch]) in condition.values:
                stand_ins = self._stand_ins[name]
                params[alias] = point.get(name, stand_ins[number % len(stand_ins)])
        return params

    def _results(self) -> dict[int, dict[str, float]]:
        """By trial number, the outcomes of each completed trial that is not infinitely bad."""
        results: dict[int, dict[str, float]] = {trial.number: {} for trial in self._completed}
        for at, direction in enumerate(self.directions):
            sign = 1 if direction == StudyDirection.MINIMIZE else -1
            losses = [sign * trial.values[at] for trial in self._completed]
            best = min(filter(math.isfinite, losses), default=0.0)
            for outcomes, loss in zip(results.values(), losses, strict=True):
                outcomes[f"f{at}"] = sign * max(loss, best)
        for at, reported in enumerate(self._constraints.values()):
            for number, value in reported.items():
                results[number][f"c{at}"] = value
        return {number: each for number, each in results.items() if all(map(math.isfinite, each.values()))}


def _status(trial: FrozenTrial, has_result: bool) -> Status:
    if not trial.state.is_finished():
        return "pending"
    if trial.state == TrialState.PRUNED and trial.value is not None and math.isfinite(trial.value):
        return "stopped"
    return "completed" if has_result else "failed"
