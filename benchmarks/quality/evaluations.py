"""How many times fewer evaluations bostrat needs than its peers. Finished runs are kept, so it resumes."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from typing import Any

from benchmarks.harness.optimisers import OPTIMISERS
from benchmarks.harness.report import print_environment, progress
from benchmarks.harness.runner import CAP, complete
from benchmarks.harness.suites import SETS, SUITES, Scenario, scenarios
from benchmarks.harness.traces import Traces
from benchmarks.quality.comparison import Entry, print_comparison

# HEBO and SMAC run on the real tables only. bostrat's `logei` is a rival on multi-fidelity tasks.
NAMES = [*(name for name in OPTIMISERS if name not in ("hebo", "smac")), "logei"]
DEFAULTS = {"tuning": [name for name in NAMES if name not in ("ax", "botorch")], "test": NAMES}


def entrants(scenario: Scenario, names: Iterable[str], recipe: Any) -> dict[str, Traces]:
    """The traces of each optimiser that applies to the scenario."""
    traces = {name: Traces(scenario, name, recipe) for name in names}
    if "baybe" in traces and not (scenario.table and scenario.task(0).has_molecules):
        del traces["baybe"]
    if traces.pop("logei", None) and scenario.suite == "multi-fidelity":
        traces["logei"] = Traces(scenario, "bostrat", "logei")
    return traces


def main() -> None:
    args = _parser().parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    names = args.optimisers or DEFAULTS[args.set]
    grid = {scenario: entrants(scenario, names, args.recipe) for scenario in _select(args)}
    wanted = [traces for row in grid.values() for traces in row.values()]

    try:
        runnable = [traces for traces in wanted if traces.optimiser == "bostrat" or not args.cached_peers]
        complete(runnable, seeds, args.jobs, args.cap)
    except PackageNotFoundError as error:
        raise SystemExit(f"Install {error.name}, or pass --cached-peers.") from None

    results = {each: {name: Entry.read(row[name], seeds) for name in row} for each, row in grid.items()}
    print(f"The {args.set} set, seeds {seeds[0]} to {seeds[-1]}, recipe `{json.dumps(args.recipe)}`.\n")
    print_comparison(results)
    _print_versions(wanted)
    if args.plots:
        from benchmarks.quality.plots import write_plots

        write_plots(results, args.plots)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, required=True)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--tasks", nargs="+", metavar="NAME")
    parser.add_argument("--optimisers", nargs="+", choices=NAMES, help="all; for tuning, not Ax or BoTorch")
    parser.add_argument("--recipe", type=_recipe, default="auto", help="bostrat's: a name, or JSON")
    parser.add_argument("--seeds", type=_positive, default=5, help="how many")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=_positive, default=1, help="runs at a time")
    parser.add_argument("--cap", type=float, default=CAP, help="CPU seconds for one run of a peer")
    parser.add_argument("--cached-peers", action="store_true", help="run no peer; mark what is missing")
    parser.add_argument("--data", type=Path, default="data", help="the folder of the tables")
    parser.add_argument("--plots", type=Path, help="a folder for regret plots")
    return parser


def _recipe(text: str) -> Any:
    return json.loads(text) if text.lstrip().startswith(("{", '"')) else text


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _select(args: argparse.Namespace) -> list[Scenario]:
    known = {name: each for name, each in scenarios(args.set, args.data).items() if each.suite in args.suites}
    if unknown := [name for name in args.tasks or [] if name not in known]:
        raise SystemExit(f"No task {', '.join(unknown)} in this set and these suites: {', '.join(known)}.")
    selected = []
    for scenario in (known[name] for name in args.tasks or known):
        if scenario.table and not scenario.table.exists():
            progress(f"Skipping {scenario.name}: there is no {scenario.table}. Name its folder with --data.")
        else:
            selected.append(scenario)
    return selected


def _print_versions(wanted: Iterable[Traces]) -> None:
    """Those that the peers' traces were made with, which need not be installed now."""
    used = defaultdict(set)
    for traces in wanted:
        for package, number in traces.versions().items() if traces.optimiser != "bostrat" else ():
            used[package].add(number)
    if used:
        listed = ", ".join(f"{package} {' and '.join(sorted(used[package]))}" for package in sorted(used))
        print(f"Peers ran on {listed}.\n")
    print_environment()


if __name__ == "__main__":
    main()
