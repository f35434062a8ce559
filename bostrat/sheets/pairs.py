"""Which trial each row is about, so that telling a sheet again adds nothing.

Rows are paired with trials one to one, the surest pairs first. Their order in the sheet plays no part.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any

from bostrat.errors import SpecError
from bostrat.problem import Problem, Trial
from bostrat.sheets.changes import Change
from bostrat.sheets.entries import Entry

Experiment = Entry | Trial

_LOOKAHEAD = 100
"""How many trials that are alike are tried for a row. The bound keeps the time linear."""


def source(entry: Entry, first_id: int) -> str:
    """What the record keeps of where a row came from. `first_id` tells uses of one file name apart."""
    return _replicate_of(entry.trial) if entry.trial else f"{_sheet_name(entry)} #{first_id}"


def match(
    problem: Problem, entries: Sequence[Entry], trials: Sequence[Trial]
) -> tuple[list[Change], list[Entry]]:
    """The rows that are about known trials, and the new ones."""
    sources, groups, unnamed = defaultdict[str, list[Trial]](list), defaultdict[Trial, list[Entry]](list), []
    for trial in trials:
        if trial.source:
            sources[trial.source].append(trial)
    for entry in entries:
        if entry.trial is None:
            unnamed.append(entry)
        elif entry.label:
            groups[entry.trial].append(entry)
    changes, new = [], []
    for trial, group in groups.items():
        replicates = [each for each in sources.get(_replicate_of(trial), ()) if each not in groups]
        if len(group) == 1 and not replicates:
            changes.append(Change.between(problem, group[0], trial))
        else:
            # The trial itself comes last, as it also fits rows that show its suggested settings.
            pairing = _pair_replicates(problem, group, [*replicates, trial])
            changes += pairing.changes
            new += pairing.entries
    claimed = {change.trial.id for change in changes}
    pairing = _Pairing(problem, unnamed, (trial for trial in trials if trial.id not in claimed))
    if unnamed:
        _pair_unnamed(pairing, sources)
    return changes + pairing.changes, new + pairing.entries


class _Pairing:
    """Rows and trials that are still unpaired, and the pairs so far."""

    def __init__(self, problem: Problem, entries: Iterable[Entry], trials: Iterable[Trial]) -> None:
        self.problem, self.entries, self.changes = problem, list(entries), list[Change]()
        self.trials = {trial.id: trial for trial in trials}

    def pair(
        self,
        key: Callable[[Experiment], Hashable],
        fits: Callable[[Change], bool] = lambda _: True,
        among: Callable[[Trial], bool] = lambda _: True,
    ) -> None:
        """Pair those that have equal keys, and fit."""
        alike = defaultdict[Hashable, deque[Trial]](deque)
        for trial in filter(among, self.trials.values() if self.entries else ()):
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

    def recognise(self, names: Sequence[str]) -> None:
        """Pair rows with the trials that they repeat: exactly, or but for roundings and blanks."""
        self.pair(
            lambda each: (*map(each.params.get, names), _result(each)), lambda change: not change.is_news
        )
        for outcome in self.problem.outcomes:
            self.pair(partial(_rough_result, names, outcome), _agrees)

    def recall(self, key: Callable[[Experiment], Hashable]) -> None:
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


def _pair_replicates(problem: Problem, group: Sequence[Entry], trials: Sequence[Trial]) -> _Pairing:
    """The first measured row of an id is the trial's result, and the others are added as its replicates."""
    performed = [entry for entry in group if entry.label != "cancelled"] or group[:1]
    pairing = _Pairing(problem, sorted(performed, key=lambda entry: entry.label != "completed"), trials)
    pairing.recognise(())
    pairing.pair(_result)
    pairing.pair(lambda _: (), _agrees)
    pairing.recall(_result)
    if 0 < len(pairing.entries) < len(pairing.trials):
        raise SpecError(
            f"{pairing.entries[0].place}: trial {trials[-1].id} has {len(trials)} results, and this is none "
            "of them; list them all in the sheet, to show which one it corrects or that it is one more"
        )
    pairing.pair(lambda _: (), lambda change: not change.settings)
    pairing.pair(lambda _: ())
    return pairing


def _pair_unnamed(pairing: _Pairing, sources: dict[str, list[Trial]]) -> None:
    """A new value at known settings is a replicate, unless the sheet is an edit of one told earlier."""
    given = {name for entry in pairing.entries for name in entry.given}
    place = partial(_rough_place, names := [name for name in pairing.problem.parameters if name in given])
    pairing.recognise(names)
    pairing.pair(
        place,
        lambda change: _agrees(change) and not change.settings,
        lambda trial: trial.status != "cancelled",
    )
    pairing.recall(lambda each: (place(each), _result(each)))
    if not (pairing.entries and pairing.trials):
        return
    sheet_names, places = set(map(_sheet_name, pairing.entries)), Counter(map(place, pairing.entries))
    edited = set()
    for origin, trials in sources.items():
        sheet_name, told_from_sheet, _ = origin.rpartition(" #")
        recognised = [trial for trial in trials if trial.id not in pairing.trials]
        if sheet_name in sheet_names:
            kept = Counter(place(trial) for trial in trials if trial.id in pairing.trials) & places
            is_edited = 2 * len(recognised) >= len(trials) or 2 * (len(recognised) + kept.total()) > len(
                trials
            )
        else:  # by distinct results, as a repeated plate has the same zeros
            is_edited = 2 * len(set(map(_result, recognised))) > len(set(map(_result, trials)))
        if told_from_sheet and is_edited:
            edited.add(origin)
    pairing.pair(place, lambda change: not change.settings, lambda trial: trial.source in edited)
    pairing.pair(_result, lambda change: len(change.settings) == 1, lambda trial: trial.source in edited)


def _agrees(change: Change) -> bool:
    return not change.is_correction


def _result(each: Experiment) -> Hashable:
    return frozenset(each.values.items()) if each.label == "completed" else each.label


def _rough_result(names: Sequence[str], outcome: str, each: Experiment) -> Hashable:
    measured = _rough(each.values.get(outcome, id(each))) if each.label == "completed" else each.label
    return _rough_place(names, each), measured


def _rough_place(names: Sequence[str], each: Experiment) -> Hashable:
    return tuple(_rough(each.params.get(name)) for name in names)


def _rough(value: Any) -> Any:
    """Coarse enough that a number and its rounding are nearly sure to be equal."""
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _replicate_of(trial: Trial) -> str:
    return f"replicate of trial {trial.id}"


def _sheet_name(entry: Entry) -> str:
    return ", ".join(filter(None, [entry.table.path.name, entry.table.grid.worksheet]))
