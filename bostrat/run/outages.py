"""Telling an outage, such as a broken script or a licence server that is down, from settings that fail.

A failure is recorded at once, so that the model leaves a crashing region, and stays unconfirmed until a
trial that began after it has worked. Two measurements tell the cause:

- After many failures in a row, a *probe* repeats a trial that worked. If it fails too, or nothing has ever
  worked, the failures are taken back and the run ends.
- Once the objective is seen to work, one of several like failures is *retried*. If it works now, the
  outage has passed, and the others are retried too.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple, NoReturn, Self

from bostrat.errors import BostratError, logger
from bostrat.problem import Ending, Trial
from bostrat.problem.trials import breaches, budgeted, costs
from bostrat.study import Study

OUTAGE = "outage"
"""The rule of the ending that an outage gives a run."""

_PROBING = "to tell an outage from settings that fail"
_WORD = re.compile(r"[-+.\w]+")


class OutageError(BostratError):
    """A run has ended because the objective fails whatever its settings.

    Attributes:
        study: The study, with the results so far.
    """

    study: Study

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """Without the study, which cannot leave its process."""
        return type(self), self.args


class _Failure(NamedTuple):
    id: int
    kind: str
    reason: str


def is_probe(trial: Trial) -> bool:
    """Whether a trial is there to show that the objective still works."""
    return trial.why == _PROBING


class OutageMonitor:
    """Watches one run's trials start and end."""

    def __init__(self, study: Study, patience: int, on_retry: Callable[[int], None]) -> None:
        """`on_retry` hears of each failure that is taken back."""
        self._study, self._patience, self._on_retry = study, patience, on_retry
        self._unconfirmed: dict[int, _Failure] = {}
        self._unconfirmed_at_start: dict[int, list[int]] = {}
        """For each running trial, the failures that came before it began."""
        self._streak: Counter[str] = Counter()
        """The kinds of failure since the last success."""
        self._suspected: set[str] = set()
        """The kinds that have been retried. On several workers, the last of them may be judged alone."""
        self._reproduced: set[str] = set()
        """The kinds that came back on a retry, and so belong to the settings."""
        self._retried: set[int] = set()
        self._retrying: dict[int, list[_Failure]] = {}
        """Each trial that is being retried, with all the failures that it stands for."""
        self._passed_probes = 0
        self._failed_probe: Trial | None = None
        self._has_worked = self._cheapest_success() is not None
        # A run that was cut short left its last failures unchecked.
        unfinished = study.trials[study.endings[-1][0] if study.endings else 0 :]
        for trial in reversed([trial for trial in unfinished if trial.execution and patience]):
            if trial.status != "failed":
                break
            self._track(trial, trial.reason or "")
        self._inherited = set(self._unconfirmed)

    @property
    def suspects_outage(self) -> bool:
        """Whether to start no trial but a probe. Each probe that works doubles the patience."""
        patience = self._patience * 2**self._passed_probes
        return bool(self._unconfirmed) and bool(self._failed_probe or _is_too_many(self._streak, patience))

    @property
    def needs_last_check(self) -> bool:
        """Whether the run should not end on the failures that are unconfirmed. A lone one is no outage."""
        kinds = Counter(failure.kind for failure in self._unconfirmed.values())
        repeated = {kind for kind, count in kinds.items() if count > 1}
        return bool(repeated) and (self._streak.total() > 1 or not repeated <= self._reproduced)

    def probe(self) -> Trial | None:
        """Open a repeat of a trial that worked, unless there is none or that has just failed."""
        if self._failed_probe or not self._has_worked or (original := self._cheapest_success()) is None:
            return None
        logger.warning("%d trials have failed, so trial %d is run again", len(self._unconfirmed), original.id)
        return self._study.repeat(original, _PROBING)

    def started(self, trial: Trial) -> None:
        """Note that a trial is given to a worker."""
        self._unconfirmed_at_start[trial.id] = list(self._unconfirmed)

    def worked(self, trial: Trial) -> bool:
        """Note a result or an early stop, and say whether failures were taken back."""
        self._streak.clear()
        self._has_worked = True
        self._passed_probes += is_probe(trial)
        earlier = self._unconfirmed_at_start.pop(trial.id)
        followed = [self._unconfirmed.pop(each) for each in earlier if each in self._unconfirmed]
        if not self._unconfirmed:
            self._failed_probe = None
        if self._study.problem.safety:  # what failed is never run again unasked
            return False
        chosen = [each.id for each in self._retrying.pop(trial.id, []) if each.id != trial.id]
        awaited = {group[0].kind: group for group in self._retrying.values()}
        for kind, group in self._suspects(followed, after_probe=is_probe(trial)).items():
            self._suspected.add(kind)
            if kind in awaited:
                awaited[kind] += group
            else:
                self._retrying[group[-1].id] = group
                chosen.append(group[-1].id)
        for trial_id in (retried := self._retry(chosen)):
            logger.warning("trial %d is tried again, as its failure may have been an outage", trial_id)
        return bool(retried)

    def failed(self, trial: Trial, reason: str) -> None:
        """Note a failure or a loss."""
        del self._unconfirmed_at_start[trial.id]
        if is_probe(trial):
            self._failed_probe = trial if self._unconfirmed else None
        elif group := self._retrying.pop(trial.id, None):
            self._reproduced.add(group[0].kind)
        elif self._patience and self._track(trial, reason):
            # With no success to probe, only new points can lead out of a region that really crashes.
            self._streak[self._unconfirmed[trial.id].kind] += self._has_worked or not trial.former

    def finish(self, log_excerpt: Callable[[int], list[str]]) -> None:
        """Call when nothing runs any more. A broken objective raises, with a trial's `log_excerpt`."""
        kinds = Counter(failure.kind for failure in self._unconfirmed.values())
        if kinds and (self.suspects_outage or (not self._has_worked and _is_too_many(kinds, self._patience))):
            self._raise_outage(log_excerpt)
        if not self._has_worked:  # with no success beside them, failures say nothing about the place
            with self._study.transaction():
                for failure in self._unconfirmed.values():
                    self._study.fail(failure.id, failure.reason, learn=False, correction=True)

    def _suspects(self, followed: list[_Failure], *, after_probe: bool) -> dict[str, list[_Failure]]:
        """The failures that may have been an outage, by kind. One that is alone of its kind was not."""
        counts = Counter(each.kind for each in (*followed, *self._unconfirmed.values()))
        suspects = defaultdict(list)
        for each in followed:
            is_repeated = counts[each.kind] > 1 or each.kind in self._suspected or each.id in self._inherited
            is_suspect = after_probe or (is_repeated and each.kind not in self._reproduced)
            if is_suspect and each.id not in self._retried:
                suspects[each.kind].append(each)
        return suspects

    def _track(self, trial: Trial, reason: str) -> bool:
        """A measurement past a safety limit is never an outage."""
        if trial.status == "failed" and not breaches(self._study.problem, [trial]):
            self._unconfirmed[trial.id] = _Failure(trial.id, _signature(trial, reason), reason)
        return trial.id in self._unconfirmed

    def _retry(self, ids: Collection[int]) -> list[int]:
        with self._study.transaction():  # another process may have corrected some
            failed = [each for each in ids if self._study.trial(each).status == "failed"]
            retried = [trial.id for trial in self._study.retry_failed(failed)]
        self._retried.update(retried)
        for each in retried:
            self._on_retry(each)
        return retried

    def _cheapest_success(self) -> Trial | None:
        """The cheapest trial that has worked and may be repeated, and of those the latest."""
        problem = self._study.problem
        worked = [each for each in budgeted(self._study.trials) if each.status in ("completed", "stopped")]
        broke_limit = set(breaches(problem, worked))
        usable = [each for each in worked if each.admissible and each not in broke_limit]
        cost = dict(zip(usable, costs(problem, usable), strict=True))
        return min(usable, key=lambda each: (each.status != "completed", cost[each], -each.id), default=None)

    def _raise_outage(self, log_excerpt: Callable[[int], list[str]]) -> NoReturn:
        study, failures = self._study, list(self._unconfirmed.values())
        kind, count = Counter(each.kind for each in failures).most_common(1)[0]
        shown = next(each for each in failures if each.kind == kind)
        tally = f"{count} failed in the same way" if count == len(failures) else f"{len(failures)} failed"
        if probe := self._failed_probe:
            summary = f"the objective has stopped working: trial {probe.repeat_of} now fails, after {tally}"
        else:
            summary = f"no trial has worked, and {tally}"
        remedy = "Fix the objective and run again: these trials are pending again, so no budget is lost."
        with study.transaction():
            if study.problem.safety and probe:
                first, *others = failures
                for each in self._retry([failure.id for failure in others]):
                    study.cancel(each)  # the next run suggests them again if they are still safe
                remedy = (
                    f"Fix the objective and run again. Trial {first.id} may have done the damage, so it "
                    "alone still counts as failed; if it did not, add --retry-failed (or retry_failed=True)."
                )
            else:
                self._retry([failure.id for failure in failures])
            study.end(Ending(rule=OUTAGE, reason=summary))
        lines = [f"{summary}.", f"Trial {shown.id}: {shown.reason}", *log_excerpt(shown.id), remedy]
        lines.append("If their settings are to blame, set `patience` to 0.")
        if study.record is None:
            lines.append("The results so far are in this error's `study`.")
        error = OutageError("\n".join(lines))
        error.study = study
        raise error


def _is_too_many(kinds: Counter[str], patience: int) -> bool:
    """An outage may word its errors differently each time, so twice as many of any kinds count too."""
    return max(kinds.values(), default=0) >= patience or kinds.total() >= 2 * patience


def _signature(trial: Trial, reason: str) -> str:
    """An error, less the settings, times and ids that make each trial's wording differ."""
    for value in trial.params.values():
        if isinstance(value, str) and value:
            reason = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "", reason)
    return _WORD.sub(lambda word: "" if any(map(str.isdigit, word[0])) else word[0], reason)
