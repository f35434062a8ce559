"""What a study's record holds, read without a model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

lazy import pandas as pd

from bostrat.display import Text, html_table
from bostrat.problem import Comparison, Ending, Params, Problem, Trial
from bostrat.problem.knowledge import declarations
from bostrat.problem.parameters import copied
from bostrat.problem.trials import budgeted, costs
from bostrat.record.changes import find_trial
from bostrat.record.events import Evaluation
from bostrat.record.overview import overview
from bostrat.record.state import StudyState
from bostrat.record.store import Store
from bostrat.strategy import Choice, Environment


class StudyView:
    """The part of a `Study` that only reads. Each read takes in what other writers have added."""

    _store: Store

    @property
    def problem(self) -> Problem:
        """The problem, as last amended."""
        return self._state.problem

    @property
    def seed(self) -> int:
        """The seed of every suggestion, whether it was given or drawn."""
        return self._state.seed

    @property
    def created(self) -> str:
        """When the study was started, in ISO format."""
        return self._state.header.time

    @property
    def choice(self) -> Choice:
        """The latest strategy, with its reasons."""
        return self._state.choice

    @property
    def environment(self) -> Environment:
        """The versions and hardware of the latest ask."""
        return self._state.environment

    @property
    def fallbacks(self) -> list[tuple[int, str]]:
        """What went wrong inside asks and what was done instead, each with the ask's first trial."""
        return list(self._state.fallbacks)

    @property
    def amendments(self) -> list[tuple[int, str]]:
        """Each change of problem or recipe in words, with the first trial after it."""
        return list(self._state.amendments)

    @property
    def comparisons(self) -> list[Comparison]:
        """Which trials were preferred to which, in the order that they were told."""
        return list(self._state.comparisons)

    @property
    def borrowed(self) -> dict[str, int]:
        """How many results each related task has lent."""
        return {task: len(rows) for task, rows in self._state.borrowed.items()}

    @property
    def region_lengths(self) -> list[tuple[int, list[float]]]:
        """The side of each trust region at each ask, with the ask's first trial."""
        return list(self._state.region_lengths)

    @property
    def ending(self) -> Ending | None:
        """Why the last run ended, unless the study has gone on since."""
        return self._state.ending

    @property
    def endings(self) -> list[tuple[int, Ending]]:
        """Why each run ended, with the first trial after it."""
        return list(self._state.endings)

    @property
    def evaluation(self) -> Evaluation | None:
        """The command or function of the latest run, if the record holds it."""
        return self._state.evaluation

    @property
    def record(self) -> Path | None:
        """The record's file; `None` if the study is kept only in memory."""
        return self._store.journal.path if self._store.journal else None

    @property
    def trials(self) -> list[Trial]:
        """A copy of every trial, by id."""
        with self._store.reading() as state:
            return copies(state.trials)

    @property
    def pending(self) -> list[Trial]:
        """A copy of each trial that awaits its result."""
        with self._store.reading() as state:
            return copies(state.trials[trial_id] for trial_id in sorted(state.pending))

    @property
    def queue(self) -> list[Params]:
        """The settings that the next asks will give: the defaults, those of `start`, and those queued."""
        return [copied(each.params) for each in self._state.queue]

    @property
    def budget_used(self) -> int:
        """The asked trials, pending, failed and stopped included, but not the added or cancelled ones."""
        return self._state.budget_used

    @property
    def cost_used(self) -> float:
        """The cost of the trials that `budget_used` counts."""
        with self._store.reading() as state:
            return sum(costs(state.problem, budgeted(state.trials)))

    def trial(self, trial: Trial | int) -> Trial:
        """A copy of a trial as it stands now.

        Args:
            trial: An earlier copy, or its id.
        """
        with self._store.reading() as state:
            return copies([find_trial(state, trial)])[0]

    def to_frame(self) -> pd.DataFrame:
        """A row per trial, in the user's units. A result that is a bound is text, such as "<0.1"."""
        problem, trials = self.problem, self.trials
        rows = [
            trial.notes | {"id": trial.id, "status": trial.label} | trial.params | trial.results
            for trial in trials
        ]
        columns = dict.fromkeys(["id", "status", *problem.parameters, *problem.all_outcomes])
        columns |= dict.fromkeys(name for trial in trials for name in trial.values)
        columns |= dict.fromkeys(name for trial in trials for name in trial.notes)
        return pd.DataFrame(rows, columns=list(columns))

    def explain(self) -> str:
        """What was chosen, why, what was ruled out, and every resolved setting."""
        with self._store.reading() as state:
            changes = [
                f"  from trial {at}: {each.method}, because {each.reason}" for at, each in state.choices
            ]
            amendments = [f"  before trial {first}: {change}" for first, change in state.amendments]
            lines = [str(state.choice), *(["History:", *changes] if len(changes) > 1 else [])]
            known = [f"  {sentence}" for sentence in declarations(state.problem)]
            lines += ["What you know:", *known] if known else []
            return Text("\n".join([*lines, *(["Amendments:", *amendments] if amendments else [])]))

    def overview(self) -> list[tuple[str, str]]:
        """Where the study stands, as headings with a few words each. It fits no model."""
        with self._store.reading() as state:
            return overview(state)

    def __repr__(self) -> str:
        with self._store.reading() as state:
            recipe = state.choice.strategy.name
            return f"<Study: {len(state.trials)} trials, recipe {recipe}, seed {state.seed}>"

    def _repr_html_(self) -> str:
        return html_table(self.overview()) + self.problem._repr_html_()

    @property
    def _state(self) -> StudyState:
        with self._store.reading() as state:
            return state


def copies(trials: Iterable[Trial]) -> list[Trial]:
    """What users get is theirs to change."""
    return [
        replace(
            trial,
            params=copied(trial.params),
            values=dict(trial.values),
            censored=dict(trial.censored),
            typed=dict(trial.typed),
            notes=dict(trial.notes),
            suggested=trial.suggested and copied(trial.suggested),
            former=trial.former and tuple(copies(trial.former)),
        )
        for trial in trials
    ]
