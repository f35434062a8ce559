"""One optimiser's runs on tables of real results. The store keeps each run's results in order."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any

from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.optimisers import OPTIMISERS
from benchmarks.harness.report import print_table
from benchmarks.harness.store import Measurement, Store
from benchmarks.harness.tasks.real import BUDGET, OBJECTIVES, Table, tables


def run(table: Table, name: str, seed: int) -> dict[str, Any]:
    """One run's results in order. One that crashes keeps those so far, with its error."""
    task, values, error = table.task(seed), [], None
    evaluate, start = task.evaluator(seed), process_time()
    optimiser = OPTIMISERS[name](task, seed, budget=BUDGET)
    try:
        for _ in range(BUDGET):
            ((trial, params),) = optimiser.ask(1).items()
            optimiser.tell(trial, outcomes := evaluate(params))
            values.append(list(outcomes.values()))
    except Exception as raised:
        error = f"{raised!r:.200}"
    return {"seconds": round(process_time() - start, 1), "error": error, "values": values}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("optimiser", choices=OPTIMISERS)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the tables")
    parser.add_argument("--track", choices=OBJECTIVES, default="blind")
    parser.add_argument("--domain", help="only the tables of this domain")
    add_seeds(parser, 1)


def report(args: Namespace, store: Store) -> None:
    chosen = [table for table in tables(args.data, args.track) if args.domain in (None, table.domain)]
    if not chosen:
        raise SystemExit(f"The {args.track} track has no table of the domain {args.domain}.")
    runs = store.results(
        Measurement(
            {"track": args.track, "task": table.name, "seed": seed},
            partial(run, table, args.optimiser, seed),
            args.optimiser,
        )
        for seed in chosen_seeds(args)
        for table in chosen
    )
    crashed, seconds = sum(bool(each["error"]) for each in runs), median(each["seconds"] for each in runs)
    print_table(
        f"Runs of {BUDGET} trials on the {args.track} track.",
        ["optimiser", "tables", "runs", "crashed", "median CPU seconds"],
        [[args.optimiser, len(chosen), len(runs), crashed, seconds]],
    )
