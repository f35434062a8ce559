"""Molecules declared as SMILES, against one-hot categories and BayBE's encodings, on reaction tables."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.harness.arguments import add_cached_peers, add_seeds, chosen_seeds
from benchmarks.harness.origins import OURS
from benchmarks.harness.report import print_table
from benchmarks.harness.scores import Pair, score
from benchmarks.harness.store import Store
from benchmarks.harness.suites import SETS, Scenario, scenarios
from benchmarks.harness.tasks import Task
from benchmarks.harness.tasks.parameters import Categories
from benchmarks.harness.traces import Traces, complete

PACKAGES = ("rdkit",)


@dataclass(frozen=True)
class Molecules(Categories):
    @property
    def spec(self) -> dict[str, Any]:
        return super().spec | {"descriptors": "smiles"}


def declared(scenario: Scenario) -> Scenario:
    """The same scenario, in which bostrat is told which categories are molecules."""

    def task(seed: int) -> Task:
        plain = scenario.task(seed)
        molecules = {
            name: Molecules(each.values)
            for name, each in plain.parameters.items()
            if isinstance(each, Categories) and each.smiles
        }
        return replace(plain, parameters=plain.parameters | molecules)

    return replace(scenario, name=f"{scenario.name}-smiles", task=task)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, default="data", help="the folder of the tables")
    parser.add_argument("--optimisers", nargs="+", choices=[OURS, "baybe"], default=[OURS, "baybe"])
    add_cached_peers(parser)
    add_seeds(parser, 50)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)
    tables = [each for which in SETS for each in scenarios(which, args.data).values() if each.molecules]
    ours = [Traces(declared(each), OURS) for each in tables]
    rivals = {
        name: [Traces(each, optimiser) for each in tables]
        for name, optimiser in (("one-hot", OURS), ("BayBE", "baybe"))
        if optimiser in args.optimisers
    }
    everyone = [*ours, *(each for traces in rivals.values() for each in traces)]
    complete(store, [each for each in everyone if each.optimiser in args.optimisers], seeds)
    if OURS not in args.optimisers:  # in BayBE's own environment, which only makes its runs
        return

    def pair(*sides: Traces) -> Pair:
        """Of the seeds for which both sides have a curve."""
        runs = [side.runs(store, seeds) for side in sides]
        both = [seed for seed in seeds if all(seed in each and each[seed].curve for each in runs)]
        return Pair(*([each[seed].curve for seed in both] for each in runs), geometric=False)

    rows = []
    for rival, theirs in rivals.items():
        pairs = {table.name: pair(*sides) for table, *sides in zip(tables, ours, theirs, strict=True)}
        groups = {name: [each] for name, each in pairs.items()} | {"both": list(pairs.values())}
        for name, chosen in groups.items():
            if runs := min(len(each.ours) for each in chosen):
                rows.append([rival, name, runs, *map(str, score(chosen))])
    print_table(
        "`auto` with `descriptors: smiles`, by the mean shortfall from the best yield (95% intervals).",
        ["against", "table", "seeds", "times fewer evaluations", "times lower final regret"],
        rows,
    )
