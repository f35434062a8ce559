"""Which trial each row is about, so that telling a sheet again adds nothing.

Rows are paired with trials one to one, the surest pairs first. Their order in the sheet plays no part.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from bostrat.problem import Problem, Trial
from bostrat.problem.parameters import hashable
from bostrat.sheets.changes import Change, new_notes
from bostrat.sheets.entries import Entry, readings_of
from bostrat.sheets.sources import read_source

Experiment = Entry | Trial
Key = Callable[[Experiment], Hashable]

_LOOKAHEAD = 100
"""How many trials that are alike are tried for a row. The bound keeps the time linear."""

_ENDS_OF_SCALES = {0, 100}
"""Results that come again by chance, as bounds and words do."""
_PROVING_DIGITS = 4
"""So many digits of unchanged results show that a sheet is an edit. A sheet of another name needs more."""


def origin(entry: Entry, first_id: int) -> str:
    """What the record keeps of where a new row came from. `first_id` tells uses of one file name apart."""
    return _replicate_of(entry.trial) if entry.trial else f"{sheet_name(entry)} #{first_id}"


def sheet_name(entry: Entry) -> str:
    """The row's file, without its folder, and its worksheet."""
    return ", ".join(filter(None, [entry.table.path.name, entry.table.grid.worksheet]))


def match(
    problem: Problem, entries: Sequence[Entry], trials: Sequence[Trial], *, replicates: bool = False
) -> tuple[list[Change], list[Entry]]:
    """The rows that are about known trials, and the new ones. `replicates` is as in `tell`."""
    origins, groups, unnamed = defaultdict[str, list[Trial]](list), defaultdict[Trial, list[Entry]](list), []
    for trial in trials:
        origins[_origin_of(trial)].append(trial)
    for entry in entries:
        if entry.trial is None:
            unnamed.append(entry)
        elif entry.label:
            groups[entry.trial].append(entry)
    changes, new = [], []
    for trial, group in groups.items():
        others = [each for each in origins.get(_replicate_of(trial), ()) if each not in groups]
        if len(group) == 1 and not others:
            changes.append(Change.between(problem, group[0], trial))
        else:
            # The trial itself comes last, as it also fits rows that show its suggested settings.
            matcher = _pair_replicates(problem, group, [*others, trial])
            changes += matcher.changes
            new += matcher.entries
    claimed = {change.trial.id for change in changes}
    matcher = _Matcher(problem, unnamed, (trial for trial in trials if trial.id not in claimed))
    if unnamed:
        _pair_unnamed(matcher, origins, replicates)
    return changes + matcher.changes, new + matcher.entries


class _Matcher:
    """Rows and trials that are still unpaired, and the pairs so far."""

    def __init__(self, problem: Problem, entries: Iterable[Entry], trials: Iterable[Trial]) -> None:
        self.problem, self.entries, self.changes = problem, list(entries), list[Change]()
        self.trials = {trial.id: trial for trial in trials}

    def pair(
        self,
        key: Key,
        fits: Callable[[Change], bool] = lambda _: True,
        among: Callable[[Trial], bool] = lambda _: True,
    ) -> None:
        """Pair those that have equal keys, and fit."""
        if not self.entries:
            return
        alike = defaultdict[Hashable, deque[Trial]](deque)
        for trial in filter(among, self.trials.values()):
            alike[key(trial)].append(trial)
        if not alike:
            return
        waiting, self.entries = self.entries, []
        for entry in waiting:
            options = alike[key(entry)]
            changes = (Change.between(self.problem, entry, trial) for trial in islice(options, _LOOKAHEAD))
            if change := next(filter(fits, changes), None):
                options.remove(self.trials.pop(change.trial.id))
                self.changes.append(change)
            else:
                self.entries.append(entry)

    def undo(self, mistaken: Callable[[Change], bool]) -> None:
        """Part these pairs, so that their rows are new ones."""
        self.entries += [change.entry for change in self.changes if mistaken(change)]
        self.entries.sort(key=lambda entry: (entry.table.place, entry.row))
        self.changes = [change for change in self.changes if not mistaken(change)]

    def recognise(self, names: Sequence[str]) -> None:
        """Pair rows with the trials that they repeat: exactly, or but for roundings and blanks."""
        exactly = partial(self.pair, lambda each: (hashable([*map(each.params.get, names)]), _result(each)))
        if any(entry.notes for entry in self.entries):  # or else equal results would trade their notes
            exactly(lambda pair: not (pair.is_news or new_notes(pair.entry.notes, pair.trial)))
        exactly(lambda pair: not pair.is_news)
        for outcome in self.problem.measured:
            self.pair(partial(_rough_result, names, outcome), _agrees)

    def recall(self, key: Key) -> None:
        """Pair rows with the trials that they repeated before a correction."""
        corrected = {key(former): trial.id for trial in self.trials.values() for former in trial.former}
        if not corrected:
            return
        waiting, self.entries = self.entries, []
        for entry in waiting:
            if trial := self.trials.pop(corrected.get(key(entry), -1), None):
                self.changes.append(Change.between(self.problem, entry, trial))
            else:
                self.entries.append(entry)


def _pair_replicates(problem: Problem, group: Sequence[Entry], trials: Sequence[Trial]) -> _Matcher:
    """The first measured row of an id is the trial's result, and the others are added as its replicates."""
    performed = [entry for entry in group if entry.label != "cancelled"] or group[:1]
    matcher = _Matcher(problem, sorted(performed, key=lambda entry: entry.label != "completed"), trials)
    matcher.recognise(())
    matcher.pair(_result)
    matcher.pair(lambda _: (), _agrees)
    matcher.recall(_result)
    if 0 < len(matcher.entries) < len(matcher.trials):
        matcher.entries[0].doubt(
            f"trial {trials[-1].id} has {len(trials)} results, and this is none of them; "
            "list them all in the sheet, to show which one it corrects or that it is one more"
        )
        return matcher
    matcher.pair(lambda _: (), lambda change: not change.settings)
    matcher.pair(lambda _: ())
    return matcher


def _pair_unnamed(matcher: _Matcher, origins: dict[str, list[Trial]], replicates: bool) -> None:
    """A new value at known settings is a replicate, unless the sheet is an edit of one told earlier."""
    given = {name for entry in matcher.entries for name in entry.given}
    place = partial(_rough_place, names := [name for name in matcher.problem.parameters if name in given])
    sheet_names = set(map(sheet_name, matcher.entries))
    own = {key for key in origins if key.rpartition(" #")[0] in sheet_names}

    def is_own(change: Change) -> bool:
        return _origin_of(change.trial) in own

    def pair_unfinished(among: Callable[[Trial], bool]) -> None:
        matcher.pair(place, _fills_in, among)
        if contexts := matcher.problem.contexts:
            chosen = partial(_rough_place, [name for name in names if name not in contexts])
            matcher.pair(chosen, _fills_in, lambda trial: trial.status == "pending")

    # Of two trials that are alike, the one that this sheet gave is tried first.
    matcher.trials = dict(sorted(matcher.trials.items(), key=lambda item: _origin_of(item[1]) not in own))
    matcher.recognise(names)
    if replicates:
        if matcher.entries or not any(map(is_own, matcher.changes)):  # or else it is only told again
            matcher.undo(lambda _: True)
            pair_unfinished(lambda trial: trial.status == "pending")
        return
    pair_unfinished(lambda trial: trial.status != "cancelled")
    _prefer_repeats(matcher, is_own)
    matcher.recall(lambda each: (place(each), _result(each)))
    if not (matcher.entries and matcher.trials):
        return
    known, edited = list(matcher.changes), set(_edited(matcher, origins, own, place))
    matcher.pair(place, lambda change: not change.settings, lambda trial: _origin_of(trial) in edited)
    matcher.pair(_result, lambda change: len(change.settings) == 1, lambda trial: _origin_of(trial) in edited)
    edits, distinctive = matcher.changes[len(known) :], _distinctive(matcher.changes)
    unchanged = [change.trial for change in known if change.trial in distinctive]
    numbers = (f"{value:g}" for each in unchanged for value in _numbers(each))
    digits = sum(len(number.lstrip("-0.").replace(".", "")) for number in numbers)
    evidence = len(unchanged)
    is_typo = evidence >= max(2, 10 * (sum(not change.settings for change in edits) - 1))
    is_typo &= digits >= _PROVING_DIGITS * (1 if all(map(is_own, edits)) else 1.5)
    matcher.changes[len(known) :] = [
        replace(change, certain=is_typo and (not change.settings or change.trial in distinctive))
        for change in edits
    ]
    # Where a plate was run again, a result that equals the first is one more, like those that differ.
    again = {place(trial): trial for trial in matcher.trials.values() if trial.settled}
    rerun = [_origin_of(again[key]) for key in map(place, matcher.entries) if key in again]
    if len(rerun) > evidence and not (edits or any(map(is_own, known))):
        plates = set(rerun)
        matcher.undo(lambda change: not change.is_news and _origin_of(change.trial) in plates)


def _edited(matcher: _Matcher, origins: dict[str, list[Trial]], own: set[str], place: Key) -> Iterator[str]:
    """The earlier sheets of which this has most settings, if they have its `own` name, or most results."""
    places = Counter(map(place, matcher.entries))
    for key, trials in origins.items():
        recognised = [trial for trial in trials if trial.id not in matcher.trials]
        if key in own:
            kept = Counter(place(trial) for trial in trials if trial.id in matcher.trials) & places
            if 2 * len(recognised) >= len(trials) or 2 * (len(recognised) + kept.total()) > len(trials):
                yield key
        elif " #" in key and 2 * len(set(map(_result, recognised))) > len(set(map(_result, trials))):
            yield key  # by distinct results, as a repeated plate has the same zeros


def _distinctive(changes: Sequence[Change]) -> set[Trial]:
    """The trials whose results would hardly come again by chance."""
    uses = Counter(_result(change.trial) for change in changes)
    unique = (change.trial for change in changes if uses[_result(change.trial)] == 1)
    return {trial for trial in unique if not _ENDS_OF_SCALES.issuperset(_numbers(trial))}


def _numbers(trial: Trial) -> list[float]:
    return [value for value in trial.as_typed.values() if not isinstance(value, str)]


def _prefer_repeats(matcher: _Matcher, is_own: Callable[[Change], bool]) -> None:
    """A row that equals a trial's is its pending repeat's, in a sheet that holds no other result as old."""
    repeats = {trial.repeat_of: trial for trial in matcher.trials.values() if trial.status == "pending"}
    others = [change.trial for change in matcher.changes if change.trial.id not in repeats]
    oldest = min((trial.known_from for trial in others if trial.settled), default=math.inf)
    for position, change in enumerate(matcher.changes):
        repeat = repeats.get(change.trial.id)
        if repeat and not change.is_news and oldest > repeat.id and (others or not is_own(change)):
            del matcher.trials[repeat.id]
            matcher.changes[position] = Change.between(matcher.problem, change.entry, repeat)


def _agrees(change: Change) -> bool:
    return not change.is_correction


def _fills_in(change: Change) -> bool:
    return _agrees(change) and not change.settings


def _result(each: Experiment) -> Hashable:
    if each.label != "completed":
        return each.label
    return frozenset((name, reading.value, reading.side) for name, reading in readings_of(each).items())


def _rough_result(names: Sequence[str], outcome: str, each: Experiment) -> Hashable:
    if each.label != "completed":
        return _rough_place(names, each), each.label
    reading = readings_of(each).get(outcome)
    return _rough_place(names, each), _rough(reading.value) if reading else id(each)


def _rough_place(names: Sequence[str], each: Experiment) -> Hashable:
    return tuple(_rough(each.params.get(name)) for name in names)


def _rough(value: Any) -> Any:
    """Coarse enough that a number and its rounding are nearly sure to be equal."""
    return float(f"{value:.4g}") if isinstance(value, float) else hashable(value)


def _replicate_of(trial: Trial) -> str:
    return f"replicate of trial {trial.id}"


def _origin_of(trial: Trial) -> str:
    return read_source(trial.source)[0]
