"""Final regret on Hartmann-6 hidden among inputs that have no effect."""

import argparse
from itertools import product

import numpy as np

from benchmarks.harness.optimisers import OPTIMISERS
from benchmarks.harness.report import Cell, print_environment, print_table
from benchmarks.harness.runner import complete
from benchmarks.harness.suites import hidden_hartmann
from benchmarks.harness.traces import Traces
from benchmarks.quality.comparison import Entry


def quartiles(entry: Entry) -> list[Cell]:
    if entry.gap:
        return [entry.gap, None, None]
    return list(np.quantile([curve[-1] for curve in entry.curves.values()], [0.5, 0.25, 0.75]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--optimisers", nargs="+", choices=OPTIMISERS, default=["bostrat", "optuna"])
    parser.add_argument("--inputs", nargs="+", type=int, default=[20, 50])
    parser.add_argument("--seeds", type=int, default=20, help="how many, counted from 0")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    args = parser.parse_args()

    seeds = range(args.seeds)
    grid = {
        (dim, name): Traces(hidden_hartmann(dim), name) for dim, name in product(args.inputs, args.optimisers)
    }
    complete(list(grid.values()), seeds, args.jobs)
    budget = hidden_hartmann(args.inputs[0]).budget
    print_table(
        f"Regret on hidden Hartmann-6 after {budget} evaluations, seeds 0 to {args.seeds - 1}.",
        ["inputs", "optimiser", "median", "lower quartile", "upper quartile"],
        ([*key, *quartiles(Entry.read(traces, seeds))] for key, traces in grid.items()),
    )
    print_environment(*(OPTIMISERS[name].package for name in args.optimisers))


if __name__ == "__main__":
    main()
