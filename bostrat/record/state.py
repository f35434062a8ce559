"""The state of a study, folded from its events."""

from collections.abc import Container
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, Self

from bostrat.errors import BostratError
from bostrat.problem import Comparison, Ending, Params, Problem, Trial
from bostrat.problem.amendment import added_defaults, reread
from bostrat.problem.results import Result, with_formulas
from bostrat.problem.starts import BASELINE, QUEUED, Queued
from bostrat.problem.trials import Recheck, is_comparable
from bostrat.record import events
from bostrat.strategy import Choice, Situation, Strategy


class StudyState:
    """All that the events so far add up to. It starts from the record's header."""

    def __init__(self, header: events.Header) -> None:
        self.header = header
        self.problem = header.problem
        self.recipe = header.recipe
        self.seed = header.seed
        self.environment = header.environment
        self.choices: list[tuple[int, Choice]] = [(0, header.choice)]
        """Each strategy in turn, with the first trial that it proposed."""
        self.amendments: list[tuple[int, str]] = []
        """Each change in words, with the first trial after it."""
        self.pending: set[int] = set()
        self.queue: list[Queued] = list(header.problem.starts)
        """The settings that the user has asked for, and that no trial has yet."""
        self.budget_used = 0
        self.part_states: dict[str, Any] = {}
        self.fallbacks: list[tuple[int, str]] = []
        self.comparisons: list[Comparison] = []
        self.borrowed: dict[str, list[Params]] = {}
        self.ending: Ending | None = None
        """Why the last run ended, until the study goes on."""
        self.endings: list[tuple[int, Ending]] = []
        """Why each run ended, with the first trial after it."""
        self.evaluation: events.Evaluation | None = None
        self.region_lengths: list[tuple[int, list[float]]] = []
        """The side of each trust region, with the first trial of each ask that had any."""
        self.asks = 0
        self.events = 1
        self.must_see = 1
        """The next ask has to know this many events: up to the last ask or amendment."""
        self._trials: list[Trial] = []
        self._outdated = 0
        """The first so many trials date from before an amendment, and are yet to be judged by it."""

    @property
    def choice(self) -> Choice:
        return self.choices[-1][1]

    @property
    def trials(self) -> list[Trial]:
        if self._outdated:  # put off until now, so that folding any number of amendments takes one pass
            old = self._trials[: self._outdated]
            admitted = self.problem.space.admits([trial.params for trial in old])
            for trial, admissible in zip(old, admitted, strict=True):
                if trial.tag or trial.admissible != admissible:
                    self._trials[trial.id] = replace(trial, admissible=admissible, tag=())
            self._outdated = 0
        return self._trials

    def trial(self, trial_id: int) -> Trial:
        return self.trials[self._known(trial_id).id]

    def situation(self, n: int, problem: Problem | None = None) -> Situation:
        """What `auto` chooses by, for an ask of `n` points under this or another `problem`."""
        compared, borrowed = bool(self.comparisons), bool(self.borrowed)
        return Situation(problem or self.problem, n, tuple(self.trials), compared, borrowed)

    def copy(self) -> Self:
        """One that later events leave alone."""
        other = copy(self)
        mutable = {name: each for name, each in vars(self).items() if isinstance(each, list | set)}
        vars(other).update({name: copy(each) for name, each in mutable.items()})
        return other

    def apply(self, event: events.Event) -> None:
        """Fold in `event`. A change that does not follow from the earlier ones raises, and has no effect."""
        match event:
            case events.Transaction():
                for change in event.events:
                    self.apply(change)
                return
            case events.Ask():
                self._apply_ask(event)
            case events.Tell():
                self._apply_tell(event)
            case events.Note():
                trial = self._known(event.id)
                self._trials[trial.id] = replace(trial, notes=trial.notes | event.notes)
            case events.Enqueue():
                self.queue += [Queued(params, QUEUED) for params in event.points]
            case events.Add():
                self._apply_add(event)
            case events.Cancel():
                self._apply_cancel(event)
            case events.Retry():
                self._apply_retry(event)
            case events.Evaluate():
                self.evaluation = event.evaluation
                self.amendments += [(len(self._trials), change) for change in event.changes]
            case events.Amend():
                self._apply_amend(event)
            case events.Repeat():
                self._apply_repeat(event)
            case events.Compare():
                self._apply_compare(event)
            case events.Borrow():
                tasks = self.borrowed | {event.task: event.rows}
                self.borrowed = {task: rows for task, rows in tasks.items() if rows}
            case events.End():
                self.ending = event.ending
                self.endings.append((len(self._trials), event.ending))
            case events.Header():
                raise BostratError("a second header")
        self.events += 1

    def _apply_ask(self, ask: events.Ask) -> None:
        if not self.must_see <= ask.seen <= self.events:
            raise BostratError(f"the ask follows {ask.seen} events, but {self.events} come before it")
        if ask.tags and len(ask.tags) != len(ask.points):
            raise BostratError(f"{len(ask.points)} points have {len(ask.tags)} tags")
        points, repeated = self._settings(ask.first_id, ask.points), self._repeating(ask.repeats)
        for params, tag, why in zip_longest(points, ask.tags, ask.whys[: len(points)]):
            self._open(params, ask.context, tag=tag or (), why=why)
        del self.queue[: ask.dequeued]
        for fields in repeated:
            self._open(**fields)
        self._adopt(ask.choice, ask.first_id)
        self.environment = ask.environment or self.environment
        self.fallbacks += [(ask.first_id, note) for note in ask.fallbacks]
        self.part_states, self.ending = ask.state, None
        if lengths := self.choice.strategy.region.lengths(ask.state):
            self.region_lengths.append((ask.first_id, lengths))
        self.asks += 1
        self.must_see = self.events + 1

    def _apply_tell(self, tell: events.Tell) -> None:
        trial = self._known(tell.id)
        if trial.settled and not (tell.correction or tell.result.completes(self.problem, trial)):
            raise BostratError(f"trial {trial.id} already has a result")
        if trial.settled and tell.correction:
            trial = replace(trial, former=_history(trial))
        if tell.params is not None:
            used, suggested = self.problem.space.accept(tell.params), trial.suggested or trial.params
            original = None if trial.added or used == suggested else suggested
            (admissible,) = self.problem.space.admits([used])
            trial = replace(trial, params=used, suggested=original, admissible=admissible)
        execution, source = tell.execution or trial.execution, tell.source or trial.source
        standing = self._standing(trial.id, trial.params, tell.result)
        standing["notes"] = trial.notes | tell.result.notes
        standing["assumed"] = tuple(name for name in trial.assumed if name not in tell.observed)
        self._trials[trial.id] = replace(trial, execution=execution, source=source, **standing)
        self.pending.discard(trial.id)
        self.budget_used += trial.status == "cancelled"

    def _apply_add(self, add: events.Add) -> None:
        if len(add.points) != len(add.results):
            raise BostratError(f"{len(add.points)} points have {len(add.results)} results")
        points = self._settings(add.first_id, add.points)
        rows = zip(points, self.problem.space.admits(points), add.results, strict=True)
        added = partial(Trial, added=True, source=add.source)
        self._trials += [
            added(trial_id, params, admissible=admissible, **self._standing(trial_id, params, result))
            for trial_id, (params, admissible, result) in enumerate(rows, add.first_id)
        ]

    def _apply_cancel(self, cancel: events.Cancel) -> None:
        if (trial := self._known(cancel.id)).status != "pending":
            raise BostratError(f"trial {trial.id} has {trial.status}; only a pending trial can be cancelled")
        self._trials[trial.id] = replace(trial, status="cancelled")
        self.pending.remove(trial.id)
        self.budget_used -= 1

    def _apply_retry(self, retry: events.Retry) -> None:
        failed = [self._known(trial_id) for trial_id in retry.ids]
        for trial in failed:
            if trial.added or trial.status != "failed":
                kind = "an added result" if trial.added else trial.status
                raise BostratError(f"trial {trial.id} is {kind}; only a failed suggestion can be retried")
        for trial in failed:
            self._trials[trial.id] = replace(
                trial,
                status="pending",
                values={},
                censored={},
                typed={},
                reason=None,
                learn=True,
                execution=None,
                source=None,
                former=_history(trial),
            )
            self.pending.add(trial.id)
        self.ending = None

    def _apply_repeat(self, repeat: events.Repeat) -> None:
        self._settings(repeat.first_id, [])
        for fields in self._repeating([Recheck(each, repeat.why) for each in repeat.ids]):
            self._open(**fields)

    def _repeating(self, rechecks: list[Recheck]) -> list[dict[str, Any]]:
        """The fields of the trials that measure these again."""
        points = self.problem.space.accept_rows([self._known(each.id).params for each in rechecks])
        return [
            {"params": params, "repeat_of": each.id, "why": each.why}
            for params, each in zip(points, rechecks, strict=True)
        ]

    def _apply_compare(self, compare: events.Compare) -> None:
        if compare.winner == compare.loser:
            raise BostratError(f"trial {compare.winner} cannot be compared with itself")
        pair = [self._known(compare.winner), self._known(compare.loser)]
        for trial in pair:
            if not is_comparable(self.problem, trial):
                lacks = "lacks an objective" if trial.status == "completed" else f"is {trial.label}"
                raise BostratError(f"trial {trial.id} {lacks}, so it cannot be compared")
        for trial in pair:  # being judged is what completes a trial that is never measured
            self._trials[trial.id] = replace(trial, status="completed")
            self.pending.discard(trial.id)
        self.comparisons.append(Comparison(compare.winner, compare.loser, compare.tie))

    def _open(self, params: Params, context: Container[str] = (), **fields: Any) -> None:
        assumed = tuple(name for name in self.problem.contexts if name not in context)
        self.pending.add(len(self._trials))
        self._trials.append(Trial(len(self._trials), params, assumed=assumed, **fields))
        self.budget_used += 1

    def _apply_amend(self, amend: events.Amend) -> None:
        old, self.problem, self.ending = self.problem, _amended(self.problem, amend.problem), None
        self.queue = _requeued(self.queue, old, self.problem)
        if added := added_defaults(old, self.problem):
            self.borrowed = {task: [added | row for row in rows] for task, rows in self.borrowed.items()}
        if added or old.formulas or self.problem.formulas:
            self._trials = [reread(old, self.problem, trial, added) for trial in self._trials]
        if amend.recipe or amend.problem.keys() - events.PACING:
            self.part_states = Strategy.lasting(self.part_states)
            self._outdated = len(self._trials)
        self.recipe = amend.recipe or self.recipe
        self.seed = self.seed if amend.seed is None else amend.seed
        self._adopt(amend.choice, len(self._trials))
        self.amendments += [(len(self._trials), change) for change in amend.changes]
        self.must_see = self.events + 1

    def _adopt(self, choice: Choice | None, first_id: int) -> None:
        if choice:
            if not self.asks or self.choices[-1][0] == first_id:  # the last was only a forecast
                self.choices.pop()
            if self.choices and choice.strategy == self.choice.strategy:
                first_id, _ = self.choices.pop()
            self.choices.append((first_id, choice))

    def _known(self, trial_id: int) -> Trial:
        if not 0 <= trial_id < len(self._trials):
            last = len(self._trials) - 1
            known = f"ids run from 0 to {last}" if self._trials else "there are no trials yet"
            raise BostratError(f"there is no trial {trial_id}; {known}")
        return self._trials[trial_id]

    def _settings(self, first_id: int, points: list[Params]) -> list[Params]:
        if first_id != len(self._trials):
            raise BostratError(f"trial {len(self._trials)} should come next, not {first_id}")
        return self.problem.space.accept_rows(points)

    def _standing(self, trial_id: int, params: Params, result: Result) -> dict[str, Any]:
        """The fields of a trial that its result decides."""
        if result.status == "completed" and result.values.keys().isdisjoint(self.problem.measured):
            raise BostratError(f"the result of trial {trial_id} has no {self.problem.measured[0]!r}")
        result = with_formulas(self.problem, params, result)
        return {
            "status": result.status,
            "values": result.values,
            "censored": result.censored,
            "typed": result.typed,
            "notes": result.notes,
            "reason": result.failure,
            "learn": result.learn,
            "known_from": max(len(self._trials), trial_id + 1),
        }


def _history(trial: Trial) -> tuple[Trial, ...]:
    return (*trial.former, replace(trial, former=()))


def _requeued(queue: list[Queued], old: Problem, new: Problem) -> list[Queued]:
    """Without the starts that are withdrawn, and with the new ones. A new parameter makes no new baseline."""
    same = {name: value for name, value in new.baseline.items() if name in old.parameters} == old.baseline
    waiting = any(each.why == BASELINE for each in queue)
    fresh = [each for each in new.starts if each not in old.starts]
    fresh = [each for each in fresh if each.why != BASELINE or waiting or not same]
    kept = [each for each in queue if each.why == QUEUED or each in new.starts]
    return sorted(kept + fresh, key=lambda each: each.why != BASELINE)


def _amended(problem: Problem, fields: dict[str, Any]) -> Problem:
    if fields.keys() - events.PACING or "start" in fields:
        return Problem.from_dict(problem.to_dict() | fields)
    # A table of candidates may be long, and a new budget is no reason to read it again.
    checked = Problem.from_dict(problem.model_dump(mode="json", exclude={"candidates"}) | fields)
    return problem.model_copy(update={name: getattr(checked, name) for name in fields})
