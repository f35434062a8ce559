"""How many times fewer evaluations bostrat needs than its peers."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.harness.arguments import add_cached_peers, add_seeds, chosen_seeds
from benchmarks.harness.optimisers import OPTIMISERS
from benchmarks.harness.report import progress
from benchmarks.harness.store import Store
from benchmarks.harness.suites import SETS, SUITES, Scenario, scenarios
from benchmarks.harness.traces import CAP, Traces, complete
from benchmarks.quality.comparison import Entry, print_comparison

# HEBO and SMAC run on the real tables only. bostrat's `logei` is a rival on multi-fidelity tasks.
NAMES = [*(name for name in OPTIMISERS if name not in ("hebo", "smac")), "logei"]
DEFAULTS = {"tuning": [name for name in NAMES if name not in ("ax", "botorch")], "test": NAMES}


def entrants(scenario: Scenario, names: Iterable[str], recipe: Any) -> dict[str, Traces]:
    """The traces of each optimiser that applies to the scenario."""
    traces = {name: Traces(scenario, name, recipe) for name in names}
    if "baybe" in traces and not scenario.molecules:
        del traces["baybe"]
    if traces.pop("logei", None) and scenario.suite == "multi-fidelity":
        traces["logei"] = Traces(scenario, "bostrat", "logei")
    return traces


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--set", choices=SETS, required=True)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--tasks", nargs="+", metavar="NAME")
    parser.add_argument("--optimisers", nargs="+", choices=NAMES, help="all; for tuning, not Ax or BoTorch")
    parser.add_argument("--recipe", type=_recipe, default="auto", help="bostrat's: a name, or JSON")
    add_seeds(parser, 5)
    parser.add_argument("--cap", type=float, default=CAP, help="CPU seconds for one run of a peer")
    add_cached_peers(parser)
    parser.add_argument("--data", type=Path, default="data", help="the folder of the tables")
    parser.add_argument("--plots", type=Path, help="a folder for regret plots")


def report(args: Namespace, store: Store) -> None:
    seeds, names = chosen_seeds(args), args.optimisers or DEFAULTS[args.set]
    grid = {scenario: entrants(scenario, names, args.recipe) for scenario in _select(args)}
    complete(store, [traces for row in grid.values() for traces in row.values()], seeds, args.cap)

    results = {
        each: {name: Entry.read(store, row[name], seeds) for name in row} for each, row in grid.items()
    }
    print(f"The {args.set} set, seeds {seeds[0]} to {seeds[-1]}, recipe `{json.dumps(args.recipe)}`.\n")
    print_comparison(results)
    if args.plots:
        from benchmarks.quality.plots import write_plots

        write_plots(results, args.plots)


def _recipe(text: str) -> Any:
    return json.loads(text) if text.lstrip().startswith(("{", '"')) else text


def _select(args: Namespace) -> list[Scenario]:
    known = {name: each for name, each in scenarios(args.set, args.data).items() if each.suite in args.suites}
    if unknown := [name for name in args.tasks or [] if name not in known]:
        raise SystemExit(f"No task {', '.join(unknown)} in this set and these suites: {', '.join(known)}.")
    selected = []
    for scenario in (known[name] for name in args.tasks or known):
        if scenario.table and not scenario.table.exists() and not args.stored:
            progress(f"Skipping {scenario.name}: there is no {scenario.table}. Name its folder with --data.")
        else:
            selected.append(scenario)
    return selected
