"""A study: asking, telling, and the answers that need a model."""

import functools
import os
import secrets
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

lazy import pandas as pd
lazy from botorch.models.model import Model

from bostrat.errors import BostratError, SpaceExhausted, logger
from bostrat.problem import Ending, Execution, Problem, Trial
from bostrat.problem.context import expected_context, read_context
from bostrat.problem.results import Result, read_notes, read_result, valid_text
from bostrat.problem.rows import Row, as_rows, batch_size
from bostrat.problem.stopping_rules import Confirmation
from bostrat.problem.trials import is_comparable
from bostrat.record import events
from bostrat.record.amend import amendment
from bostrat.record.changes import (
    add_event,
    borrow_event,
    enqueue_event,
    find_trial,
    lent_rows,
    note_event,
    observed_settings,
    retry_event,
    tell_event,
    told_result,
)
from bostrat.record.state import StudyState
from bostrat.record.store import Store
from bostrat.spec import located
from bostrat.strategy import Choice, Compute, Environment, Request, Situation, Strategy, choose, normalise
from bostrat.study import diagnostics, preferences, recommend, stopping
from bostrat.study.client import EngineClient
from bostrat.study.points import Recommendation, is_model_free
from bostrat.study.view import StudyView, copies
lazy from bostrat.engine import exposed

type Rows = Iterable[Row] | Row | pd.DataFrame


class Study(StudyView):
    """A problem, a recipe and the trials so far.

    Args:
        problem: What to optimise, as a `Problem` or its dict.
        recipe: A recipe's name, a dict of its name and options, or a `Strategy`.
        seed: Fixes every suggestion. By default it is the record's, or else it is drawn.
        record: A file to which every change is written before the call returns. An existing one is resumed,
            and amended if the problem or recipe has changed.
        threads: How many the engine may use. By default it is the record's number, or else 1.
        device: Where torch runs, such as "cuda". By default it is the record's, or else "cpu".
    """

    _client: EngineClient | None = None

    def __init__(
        self,
        problem: Problem | Mapping[str, Any],
        recipe: Request = "auto",
        seed: int | None = None,
        record: str | os.PathLike[str] | None = None,
        *,
        threads: int | None = None,
        device: str | None = None,
    ) -> None:
        problem = Problem.from_dict(problem)
        choice = choose(recipe, Situation(problem, problem.batch_size))
        given = {"threads": threads, "device": device}
        compute = {name: value for name, value in given.items() if value is not None}
        header = events.Header(
            problem=problem,
            recipe=normalise(recipe),
            choice=choice,
            seed=secrets.randbits(32) if seed is None else seed,
            environment=Environment.current(Compute.from_dict(compute)),
        )
        self._store = Store.create_or_open(record, header)
        self._trusted: Strategy | bool = choice.strategy
        self._compute = _resumed_compute(self._state, compute)
        with self._store.reading() as state:  # an unchanged record may be read-only
            changed = amendment(state, problem, recipe, None if seed is None else header.seed, record)
        if changed:
            for change in self._amend(problem, recipe, changed.seed):
                logger.warning("%s is amended: %s", record, change)

    @classmethod
    def load(cls, record: str | os.PathLike[str], *, trust: bool = False, device: str | None = None) -> Self:
        """Resume a record, with its own problem and recipe. Loading runs no code.

        Args:
            record: The file.
            trust: Whether later fits may import the plug-ins that it names, which runs their code.
            device: Where torch runs. By default it is the record's.
        """
        study = cls.__new__(cls)
        study._store, study._trusted = Store(record), trust is True
        study._compute = _resumed_compute(study._state, {"device": device} if device else {})
        return study

    def ask(self, n: int = 1, *, context: Row | None = None) -> list[Trial]:
        """Suggest points to evaluate, allowing for those that are pending. Queued settings come first.

        Args:
            n: How many. A finite space may have fewer left.
            context: The value of each context parameter. One that is left out is expected to be as it last
                was, and must be told with the result.

        Returns:
            The new trials, of which some may repeat earlier ones.

        Raises:
            SpaceExhausted: If there is no point to suggest.
        """
        n = batch_size(n, "n")
        with self._store.asking():
            while (trials := self._try_asking(n, context)) is None:
                logger.info("the study was amended during an ask, which starts again")
            return trials

    def enqueue(self, rows: Rows) -> None:
        """Have the next asks give these settings, all or none.

        Args:
            rows: A dict of settings, several, or a DataFrame. Any setting that is left out is chosen.
        """
        with self._store.writing() as state, located("rows"):
            self._record(enqueue_event(state.problem, as_rows(rows)))

    def tell(
        self,
        trial: Trial | int,
        result: float | str | Mapping[str, Any],
        *,
        noise: float | Mapping[str, float] | None = None,
        correction: bool = False,
        params: Row | None = None,
        partial: bool = False,
        execution: Execution | None = None,
        source: str | None = None,
        notes: str | Mapping[str, Any] | None = None,
        overrule: bool = False,
    ) -> None:
        """Report a trial's result. Telling the same again changes nothing.

        Args:
            trial: The trial, or its id.
            result: A dict of outcomes, or a number if there is one. NaN or infinity fails the trial. A
                bound is written as "<0.1". Text under any other name is kept as a note.
            noise: This result's standard deviation, or a dict of them by outcome.
            correction: Whether it may replace a different result that was told before.
            params: Any settings that were really used in place of the suggested ones, and observed contexts.
            partial: Whether outcomes may be left for later.
            execution: Where and how long the trial ran, and its learning curve.
            source: Where the result came from. It is kept on the trial.
            notes: Text to keep with the trial, or a dict of it by name.
            overrule: Whether to record a value outside its outcome's bounds.
        """
        with self._store.writing() as state:
            problem, current = state.problem, find_trial(state, trial)
            told = told_result(
                problem, current, result, noise, partial=partial, correction=correction, overrule=overrule
            )
            told = told.model_copy(update={"notes": told.notes | read_notes(notes)})
            params = params if told.failure else observed_settings(problem, current, result, params)
            self._record(tell_event(problem, current, told, correction, params, execution, source))

    def note(self, trial: Trial | int, notes: str | Mapping[str, Any]) -> None:
        """Keep some text with a trial.

        Args:
            trial: The trial, or its id.
            notes: The text, or a dict of it by name. It replaces any note of the same name.
        """
        with self._store.writing() as state:
            self._record(note_event(find_trial(state, trial), read_notes(notes)))

    def fail(
        self,
        trial: Trial | int,
        reason: object = "failed",
        *,
        learn: bool = True,
        correction: bool = False,
        params: Row | None = None,
        execution: Execution | None = None,
        source: str | None = None,
        measured: Mapping[str, Any] | None = None,
    ) -> None:
        """Report that a trial gave no result.

        Args:
            trial: The trial, or its id.
            reason: Why, as text or an exception.
            learn: Whether later suggestions avoid the place. Pass false for a mishap, such as a dropped vial.
            correction: Whether it may replace a different result that was told before.
            params: Any settings that were really used in place of the suggested ones.
            execution: Where and how long the trial ran, and its learning curve.
            source: Where the report came from. It is kept on the trial.
            measured: Whatever it did show, such as `{"seconds": ">600"}`. The model learns from a bound.
        """
        with self._store.writing() as state:
            problem, current = state.problem, find_trial(state, trial)
            shown = (
                read_result(problem, {**dict.fromkeys(problem.measured), **measured})
                if measured
                else Result()
            )
            failure = shown.model_copy(update={"failure": valid_text(reason), "learn": learn})
            self._record(tell_event(state.problem, current, failure, correction, params, execution, source))

    def stop(self, trial: Trial | int, execution: Execution, *, correction: bool = False) -> None:
        """Report that a trial was ended early as hopeless.

        Args:
            trial: The trial, or its id.
            execution: How it ran. The model estimates where its learning curve would have ended.
            correction: Whether it may replace a different result that was told before.
        """
        with self._store.writing() as state:
            current, stopped = find_trial(state, trial), Result(stopped=True)
            self._record(tell_event(state.problem, current, stopped, correction, execution=execution))

    def cancel(self, trial: Trial | int) -> None:
        """Withdraw a pending trial, which then no longer counts against the budget.

        Args:
            trial: The trial, or its id.
        """
        with self._store.writing() as state:
            if (current := find_trial(state, trial)).status != "cancelled":
                self._store.append(events.Cancel(id=current.id))

    def retry_failed(self, trials: Iterable[Trial | int] | None = None) -> list[Trial]:
        """Make failed trials pending again, so that they teach nothing and the next run evaluates them.

        Args:
            trials: The failures or mishaps, or their ids; by default all. One that broke a safety limit, or
                that the problem no longer allows, is left as it is.

        Returns:
            The trials that are pending again.
        """
        with self._store.writing() as state:
            self._record(retry := retry_event(state, trials))
            return copies(map(state.trial, retry.ids)) if retry else []

    def add(
        self, rows: Rows, *, partial: bool = False, source: str | None = None, overrule: bool = False
    ) -> list[Trial]:
        """Add earlier results, all or none. They do not count against the budget.

        Args:
            rows: Dicts, or a DataFrame, with a column per parameter and outcome.
            partial: Whether a blank outcome is only missing. If not, it is a failure.
            source: Where they came from. It is kept on each trial.
            overrule: Whether to record values outside their outcomes' bounds.

        Returns:
            The new trials.
        """
        with located("rows"):
            listed = as_rows(rows)
        with self._store.writing() as state:
            first_id = len(state.trials)
            with located("rows"):
                add = add_event(state, listed, partial=partial, source=source, overrule=overrule)
            self._record(add)
            return copies(state.trials[first_id:])

    def borrow(self, source: Rows | Study | str | os.PathLike[str], task: str | None = None) -> None:
        """Copy in the results of a related task, for the model to learn from.

        Args:
            source: Rows as for `add`, another study, or the path of its record.
            task: Its name, by default the record's path. Earlier results of that task are replaced.
        """
        if isinstance(source, str | os.PathLike):
            if Path(source).suffix.lower() in (".csv", ".xlsx"):
                raise BostratError(f"{source} is a sheet; pass bostrat.sheets.read_results(path, problem)")
            task, source = task or os.fspath(source), Study.load(source)
        if isinstance(source, Study):
            task = task or (str(source.record) if source.record else None)
            source = lent_rows(source._state, self._state)
        with self._store.writing() as state, located("rows"):
            self._record(borrow_event(state, task, as_rows(source)))
            strategy = _next_choice(state, 1).strategy
            if state.borrowed and not (strategy.import_paths or strategy.borrows):
                logger.warning("this recipe leaves borrowed results unused; `auto` and `multitask` use them")

    def pair(self) -> tuple[Trial, Trial]:
        """The two trials to compare next. If the objective is compared, new ones are asked for as needed."""
        preferences.require_preferences(problem := self.problem)
        while problem.compared:
            live = [each.status for each in self.trials if each.admissible and is_comparable(problem, each)]
            if len(live) > 1 and "pending" in live:
                break
            self.ask()
        first, second = preferences.next_pair(self._engine())
        return self.trial(first), self.trial(second)

    def compare(self, winner: Trial | int, loser: Trial | int, *, tie: bool = False) -> None:
        """Report which of two trials is better.

        Args:
            winner: The better trial, or its id.
            loser: The other.
            tie: Whether neither is better.
        """
        with self._store.writing() as state:
            preferences.require_preferences(state.problem)
            winner, loser = find_trial(state, winner), find_trial(state, loser)
            self._record(events.Compare(winner=winner.id, loser=loser.id, tie=tie))

    def should_stop(self) -> Ending | None:
        """Why to ask no more, if a budget is spent or a stopping rule is met."""
        met = stopping.met_rule(self._engine())
        return met or stopping.spent_budget(self.problem, self.budget_used, self.cost_used)

    def repeat(self, trial: Trial | int, why: str = "on request") -> Trial:
        """Open a new trial at the settings of an earlier one. It counts against the budget.

        Args:
            trial: The trial to measure again, or its id.
            why: What the repeat is to find out. It is kept as the new trial's `why`.
        """
        with self._store.writing() as state:
            if not (original := find_trial(state, trial)).admissible:
                raise BostratError(f"trial {original.id} lies outside the problem's bounds or constraints")
            self._record(events.Repeat(first_id=len(state.trials), ids=[original.id], why=why))
            return copies(state.trials[-1:])[0]

    def confirm(self) -> list[Trial]:
        """New trials that measure the leading settings again, as far as the budget goes."""
        if len(self.problem.objectives) > 1 or self.problem.compared:
            raise BostratError("confirm needs one measured objective")
        phase = self.problem.stopping.confirm or Confirmation()
        ids = recommend.leading_trials(self._engine(), phase.candidates) * phase.repeats
        with self._store.writing() as state:
            first_id, budget = len(state.trials), state.problem.budget
            ids = ids[: max(budget - state.budget_used, 0) if budget else None]
            self._record(events.Repeat.from_dict({"first_id": first_id, "ids": ids}) if ids else None)
            return copies(state.trials[first_id:])

    def end(self, ending: Ending | str) -> None:
        """Record why the study goes no further. A later ask or amendment takes it up again.

        Args:
            ending: What `should_stop` gave, or a reason of your own.
        """
        ending = Ending(rule="user", reason=ending) if isinstance(ending, str) else ending
        if ending != self.ending:
            with self._store.writing():
                self._record(events.End(ending=ending))

    def amend(
        self, problem: Problem | Mapping[str, Any] | None = None, recipe: Request | None = None
    ) -> list[str]:
        """Go on with another problem or recipe. Earlier results must keep their meaning.

        Args:
            problem: The new problem, if it changes.
            recipe: The new recipe, if it changes.

        Returns:
            Each change, in words.
        """
        changes = self._amend(None if problem is None else Problem.from_dict(problem), recipe, None)
        if recipe is not None and self._trusted is not True:
            self._trusted = choose(recipe, Situation(self.problem, 1)).strategy
        return changes

    def transaction(self) -> AbstractContextManager[None]:
        """The changes made inside are recorded together, or not at all. Other writers wait meanwhile."""
        return self._store.transaction()

    def best(self, *, evaluated: bool = True, context: Row | None = None) -> Recommendation[Any]:
        """The best point, with `notes` and `warnings` on whatever speaks against it.

        Its values are numbers or, with weighted objectives, dicts by objective.

        Args:
            evaluated: Choose among the settings that have been tried; if false, anywhere, by the model.
            context: The value of each context parameter to answer for. By default it is the latest.
        """
        given = read_context(self.problem, context)
        answer = functools.partial(recommend.best, evaluated=evaluated, given=given)
        found = self._engine().recalled(f"best {evaluated} {given}", answer)
        return replace(found, warnings=self._warnings() if evaluated else self.diagnose().warnings)

    def pareto(self, *, context: Row | None = None) -> list[Recommendation[dict[str, float]]]:
        """The feasible evaluated points that no other beats on every objective. If you explore, that is all.

        Args:
            context: The value of each context parameter to answer for. By default it is the latest.
        """
        given = read_context(self.problem, context)
        front = self._engine().recalled(f"front {given}", functools.partial(recommend.pareto, given=given))
        warnings = self._warnings()
        return [replace(point, warnings=warnings) for point in front]

    def favourite(self) -> Recommendation[dict[str, float]]:
        """The point of the front that your comparisons favour."""
        return preferences.favourite(self._engine())

    def hypervolume(self, reference: Mapping[str, float] | None = None) -> float:
        """The volume between `pareto()` and a reference point.

        Args:
            reference: A value for any of the objectives. The others take the problem's, or an inferred one.
        """
        return recommend.hypervolume(self._engine(), {} if reference is None else reference)

    def predict(self, rows: Rows) -> pd.DataFrame:
        """What the model expects at some settings.

        Args:
            rows: Dicts, or a DataFrame, with a column per parameter. An omitted fidelity is at its target,
                and an omitted context as it last was.

        Returns:
            A row for each. Every outcome has a column `NAME`, and its 95% interval in `NAME_low` and
            `NAME_high`.
        """
        problem, engine = self.problem, self._engine()
        implied = problem.fidelities | expected_context(problem, engine.job.trials, {})
        with located("rows"):
            points = problem.space.accept_rows({**implied, **row} for row in as_rows(rows))
        predictions = recommend.predict(engine, points)
        return predictions.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else predictions

    def model(self) -> Model:
        """The recipe's model of the results so far, as a BoTorch model in your units.

        A real or integer parameter is one input, as you write it. Any other has the columns that
        `problem.space.encode` gives it. The outputs are the objectives, with their own signs, and then a
        residual for each outcome constraint, which holds at 0 or below. Its posterior is Gaussian, at one
        set of hyperparameters; `predict` also allows for their uncertainty.
        """
        job = self._engine().loaded
        return exposed.fitted_model(job)

    def diagnose(self) -> diagnostics.Diagnosis:
        """Whether the model can be trusted, and what to do if not."""
        return self._engine().recalled("diagnosis", diagnostics.diagnose)

    def running(self) -> AbstractContextManager[None]:
        """Claim the record for one run; a second claim raises."""
        return self._store.running()

    def record_evaluation(self, evaluation: events.Evaluation, changes: Iterable[str] = ()) -> None:
        """Record what gives the results from here on, as a run does when it starts.

        Args:
            evaluation: The command or function.
            changes: How it differs from what gave the earlier results. They are listed as amendments.
        """
        with self._store.writing():
            self._record(events.Evaluate(evaluation=evaluation, changes=list(changes)))

    def _warnings(self) -> tuple[str, ...]:
        """For a choice among the trials, which exact results make without a model."""
        return () if is_model_free(self._engine()) else self.diagnose().warnings

    def _engine(self) -> EngineClient:
        """It is kept, with its fits and answers, until something changes."""
        with self._store.reading() as state:
            engine = EngineClient.of(state, state.choice.strategy, self._compute, self._trusted)
        if self._client is None or self._client != engine:
            self._client = engine
        return self._client

    def _try_asking(self, n: int, context: Row | None) -> list[Trial] | None:
        """`None` if an amendment landed meanwhile, as the points may break it."""
        with self._store.reading() as state:
            seen, choice = state.events, _next_choice(state, n)
            engine = EngineClient.of(state, choice.strategy, self._compute, self._trusted)
        given = read_context(engine.job.problem, context)
        proposal = engine.propose(n, given)
        choice = choice.model_copy(update={"strategy": engine.loaded.strategy})  # with its plug-ins' defaults
        environment = Environment.current(self._compute, choice.strategy.import_paths)
        with self._store.writing() as state:
            if seen < state.must_see:
                return None
            if not (proposal.points or proposal.repeats):
                reason = stopping.GAVE_UP if proposal.gave_up else None
                raise SpaceExhausted(stopping.exhaustion(state.problem, reason).reason)
            for note in proposal.fallbacks:
                logger.warning("%s", note)
            ask = events.Ask(
                n=n,
                seen=seen,
                first_id=len(state.trials),
                points=proposal.points,
                tags=proposal.tags if any(proposal.tags) else [],
                context=given,
                dequeued=proposal.dequeued,
                whys=proposal.whys,
                repeats=proposal.repeats,
                state=proposal.state,
                fallbacks=proposal.fallbacks,
                choice=None if choice.strategy == state.choice.strategy else choice,
                environment=None if environment == state.environment else environment,
            )
            self._store.append(ask)
            return copies(state.trials[ask.first_id :])

    def _amend(self, problem: Problem | None, recipe: Request | None, seed: int | None) -> list[str]:
        with self._store.writing() as state:
            request = state.recipe if recipe is None else recipe
            self._record(amend := amendment(state, problem or state.problem, request, seed, self.record))
            return amend.changes if amend else []

    def _record(self, change: events.Change | None) -> None:
        if change:
            self._store.append(change)


def _resumed_compute(state: StudyState, given: Mapping[str, Any]) -> Compute:
    """A device is taken from the record only once an ask has shown that it works."""
    recorded = state.environment.compute.model_dump(exclude=set() if state.asks else {"device"})
    return Compute.from_dict({**recorded, **given})


def _next_choice(state: StudyState, n: int) -> Choice:
    """`auto` chooses afresh; any other recipe keeps the settings that were recorded."""
    if state.recipe["name"] != "auto":
        return state.choice
    return choose(state.recipe, state.situation(n))
