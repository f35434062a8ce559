"""The search space of a define-by-run objective, worked out from the trials so far."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from bostrat.integrations.optuna.axes import Axis, Point, hull
from bostrat.integrations.optuna.suggestions import Suggestion

RECENT = 10
"""The space follows this many of the latest trials: their ranges, and the parameters that they use."""

_MAX_SWITCH_LEVELS = 100


class Condition(NamedTuple):
    """A parameter is asked for only where `switch` has one of these values."""

    switch: str
    values: tuple[float, ...]


@dataclass(frozen=True)
class SearchSpace:
    axes: dict[str, Axis]
    """In the order in which they first appeared, so a switch comes before what it switches."""
    conditions: dict[str, Condition]
    latest: dict[str, Any]
    """The value that each parameter last had."""
    pinned: frozenset[str]
    """The parameters whose range is now one value, though it may once have had more."""

    @classmethod
    def of(cls, trials: Sequence[FrozenTrial]) -> Self:
        uses: dict[str, list[FrozenTrial]] = defaultdict(list)
        for trial in trials:
            for name in tuple(trial.params):  # a copy, as another thread may be adding to it
                uses[name].append(trial)
        axes, pinned = {}, set()
        for name, users in uses.items():
            ranges = [trial.distributions[name] for trial in reversed(users)]
            if hull(ranges[:2]).single():
                pinned.add(name)
            if not (covering := hull(ranges if name in pinned else ranges[:RECENT])).single():
                axes[name] = Axis(name, covering)
        # Only a completed trial is sure to have asked for all that it needs.
        completed = [trial for trial in trials if trial.state == TrialState.COMPLETE]
        conditions = _conditions(axes, completed)
        horizon = completed[-RECENT].number if len(completed) >= RECENT else 0
        involved = conditions.keys() | {condition.switch for condition in conditions.values()}
        axes = {name: axes[name] for name in axes if name in involved or uses[name][-1].number >= horizon}
        latest = {name: uses[name][-1].params[name] for name in axes}
        return cls(axes, conditions, latest, frozenset(pinned))

    def offering(self, distributions: dict[str, BaseDistribution]) -> SearchSpace:
        """This space with these ranges in place of its own."""
        changed = {
            name: Axis(name, each)
            for name, each in distributions.items()
            if name not in self.axes or self.axes[name].distribution != each
        }
        conditions = {name: each for name, each in self.conditions.items() if each.switch not in changed}
        return replace(self, axes=self.axes | changed, conditions=conditions)

    def unconditional(self, name: str) -> SearchSpace:
        return replace(self, conditions={key: each for key, each in self.conditions.items() if key != name})

    def read(self, settings: dict[str, Any]) -> Point:
        values = {name: axis.read(settings) for name, axis in self.axes.items()}
        return {name: value for name, value in values.items() if value is not None}

    def known(self, trial: FrozenTrial) -> Point:
        """What a trial used, and for the rest what it was or will be offered."""
        offered = {name: value for name, value in Suggestion.of(trial).point.items() if name in self.axes}
        return offered | self.read(decided(trial))


def decided(trial: FrozenTrial) -> dict[str, Any]:
    """The settings that a trial has asked for, or was enqueued with."""
    return {**trial.system_attrs.get("fixed_params", {}), **trial.params}


class _Switch:
    """A parameter with few values, which may decide whether later ones are asked for."""

    def __init__(self, axis: Axis, completed: Sequence[FrozenTrial]) -> None:
        self.axis = axis
        self.trials: dict[float | None, set[int]] = defaultdict(set)
        """For each value, the numbers of the trials that had it."""
        for trial in completed:
            self.trials[axis.read(trial.params)].add(trial.number)

    def explain(self, users: set[int]) -> Condition | None:
        """The rule on this switch that picks out exactly these trials.

        A value that no trial has had counts as on, so that there is a suggestion in case it is.
        """
        off = {value for value, numbers in self.trials.items() if not numbers <= users}
        if None in self.trials.keys() - off or not all(self.trials[value].isdisjoint(users) for value in off):
            return None
        parameter = self.axis.parameter
        on = tuple(value for value in parameter.decode(parameter.levels()) if value not in off)
        return Condition(self.axis.name, on) if on else None


def _conditions(axes: dict[str, Axis], completed: Sequence[FrozenTrial]) -> dict[str, Condition]:
    """For each parameter that some trials lack, the simplest rule on an earlier one that explains which."""
    conditions: dict[str, Condition] = {}
    switches: list[_Switch] = []
    for name, axis in axes.items():
        users = {trial.number for trial in completed if name in trial.params}
        if 0 < len(users) < len(completed):
            simplest_first = sorted(switches, key=lambda switch: len(switch.trials))
            if condition := next(filter(None, (switch.explain(users) for switch in simplest_first)), None):
                conditions[name] = condition
        if (size := axis.parameter.size) and size <= _MAX_SWITCH_LEVELS:
            switches.append(_Switch(axis, completed))
    return conditions
