"""bostrat's kept runs beside its rivals', as Markdown."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from benchmarks.harness.origins import OURS
from benchmarks.harness.regret import Curve
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.scores import Pair, Score, average, finite, score
from benchmarks.harness.store import Store
from benchmarks.harness.suites import Scenario
from benchmarks.harness.traces import Traces


@dataclass(frozen=True)
class Entry:
    """What one optimiser achieved on one scenario."""

    curves: dict[int, Curve]  # by seed
    gap: str  # why some seeds have no curve; empty if all do

    @classmethod
    def read(cls, store: Store, traces: Traces, seeds: Sequence[int]) -> "Entry":
        runs = traces.runs(store, seeds)
        curves = {seed: run.curve for seed, run in runs.items() if run.curve}
        if len(curves) == len(seeds):
            return cls(curves, "")
        failures = sorted({run.verdict for run in runs.values() if run.failure})
        reason = " and ".join(failures) or "missing"
        return cls(curves, f"{len(curves)} of {len(seeds)} seeds, others {reason}" if curves else reason)


Results = dict[Scenario, dict[str, Entry]]  # an optimiser that does not apply to a scenario has no entry


def pair(scenario: Scenario, entries: dict[str, Entry], rival: str) -> Pair | None:
    """Both sides on the seeds that the rival finished. A failure on either side is never scored as a win."""
    if rival not in entries or OURS not in entries or entries[OURS].gap or not entries[rival].curves:
        return None
    theirs = entries[rival].curves
    return Pair([entries[OURS].curves[seed] for seed in theirs], list(theirs.values()), scenario.geometric)


def mean_curves(scenario: Scenario, entries: dict[str, Entry]) -> dict[str, Curve]:
    """The mean over seeds for each optimiser that finished any."""
    curves = {name: list(entry.curves.values()) for name, entry in entries.items() if entry.curves}
    sides = zip(curves, finite(*curves.values()) if curves else [], strict=True)
    return {name: average(side, scenario.geometric).tolist() for name, side in sides}


def by_suite(results: Results) -> dict[str, Results]:
    suites: dict[str, Results] = {}
    for scenario, entries in results.items():
        suites.setdefault(scenario.suite, {})[scenario] = entries
    return suites


def suite_score(results: Results, rival: str) -> tuple[Score | None, str]:
    """The score over the tasks that both sides finished, and a note of those left out or short of seeds."""
    entered = {scenario: entries for scenario, entries in results.items() if rival in entries}
    pairs = [found for scenario in entered if (found := pair(scenario, entered[scenario], rival))]
    notes = [f"{len(pairs)} of {len(entered)} tasks"] if len(pairs) < len(entered) else []
    if short := sum(bool(each[rival].curves and each[rival].gap) for each in entered.values()):
        notes.append(f"{short} short of seeds")
    return score(pairs) if pairs else None, ", ".join(notes)


def print_comparison(results: Results) -> None:
    names = list(dict.fromkeys(name for entries in results.values() for name in entries))
    if OURS in names and (rivals := [name for name in names if name != OURS]):
        _print_suites(results, rivals)
        print_table(
            "By task: the evaluations ratio (95% interval), then the ratio of final regrets.",
            ["suite", "task", *rivals],
            _task_rows(results, rivals, _ratios_cell),
        )
    print_table(
        "Mean final regret.", ["suite", "task", *names], _task_rows(results, names, _final_regret_cell)
    )


def _print_suites(results: Results, rivals: list[str]) -> None:
    groups = by_suite(results) | {"**overall**": results}
    scores = {label: [suite_score(group, rival) for rival in rivals] for label, group in groups.items()}
    captions = [
        "Evaluations ratio: how many times fewer evaluations bostrat needs",
        "Ratio of final regrets: how many times lower bostrat's is",
    ]
    for field, caption in enumerate(captions):
        print_table(
            f"{caption} (95% bootstrap interval over seeds).",
            ["suite", "tasks", *rivals],
            (
                [
                    label,
                    len(groups[label]),
                    *(_noted(each and str(each[field]), note) for each, note in row),
                ]
                for label, row in scores.items()
            ),
        )


def _task_rows(
    results: Results, names: list[str], cell: Callable[[Scenario, dict[str, Entry], str], Cell]
) -> Iterator[list[Cell]]:
    for scenario, entries in results.items():
        cells = (cell(scenario, entries, name) if name in entries else None for name in names)
        yield [scenario.suite, scenario.name, *cells]


def _ratios_cell(scenario: Scenario, entries: dict[str, Entry], rival: str) -> Cell:
    if entries[OURS].gap:
        return _noted(None, f"bostrat: {entries[OURS].gap}")
    found = pair(scenario, entries, rival)
    result = score([found]) if found else None
    return _noted(result and f"{result.evaluations}; {result.regret.value:.3g}", entries[rival].gap)


def _final_regret_cell(scenario: Scenario, entries: dict[str, Entry], name: str) -> Cell:
    curve = mean_curves(scenario, entries).get(name)
    if curve and (lost := sum(each[-1] == math.inf for each in entries[name].curves.values())):
        return _noted(f"{curve[-1]:.3g}", f"nothing feasible in {lost}", entries[name].gap)
    return _noted(f"{curve[-1]:.3g}" if curve else None, entries[name].gap)


def _noted(text: str | None, *notes: str) -> Cell:
    return " ".join(filter(None, [text, *(f"[{note}]" for note in notes if note)])) or None
