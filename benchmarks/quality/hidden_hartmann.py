"""Final regret on Hartmann-6 hidden among inputs that have no effect."""

from argparse import ArgumentParser, Namespace
from itertools import product

import numpy as np

from benchmarks.harness.arguments import add_cached_peers, add_seeds, chosen_seeds
from benchmarks.harness.optimisers import OPTIMISERS
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.store import Store
from benchmarks.harness.suites import hidden_hartmann
from benchmarks.harness.traces import Traces, complete
from benchmarks.quality.comparison import Entry


def quartiles(entry: Entry) -> list[Cell]:
    if entry.gap:
        return [entry.gap, None, None]
    return list(np.quantile([curve[-1] for curve in entry.curves.values()], [0.5, 0.25, 0.75]))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--optimisers", nargs="+", choices=OPTIMISERS, default=["bostrat", "optuna"])
    parser.add_argument("--inputs", nargs="+", type=int, default=[20, 50])
    add_seeds(parser, 20)
    add_cached_peers(parser)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)
    grid = {
        (dim, name): Traces(hidden_hartmann(dim), name) for dim, name in product(args.inputs, args.optimisers)
    }
    complete(store, list(grid.values()), seeds)
    budget = hidden_hartmann(args.inputs[0]).budget
    print_table(
        f"Regret on hidden Hartmann-6 after {budget} evaluations, seeds {seeds[0]} to {seeds[-1]}.",
        ["inputs", "optimiser", "median", "lower quartile", "upper quartile"],
        ([*key, *quartiles(Entry.read(store, traces, seeds))] for key, traces in grid.items()),
    )
