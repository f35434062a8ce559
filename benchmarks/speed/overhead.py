"""What bostrat costs apart from modelling: starting up, and writing and reading a record."""

import subprocess
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from timeit import repeat, timeit

import bostrat
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.store import Store
from benchmarks.harness.tasks import synthetic

REPEATS = 5
TELLS = 50


def command_seconds(*command: str | Path) -> float:
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    return median(repeat(run, number=1, repeat=REPEATS))


def startup_seconds(statement: str) -> float:
    return command_seconds(sys.executable, "-c", statement)


def record_row(results: int) -> list[Cell]:
    task = synthetic.hartmann()
    evaluate = task.evaluator(seed=0)
    # Not the system's temporary folder, which may be in memory and so sync for free.
    with TemporaryDirectory(dir=Path.cwd()) as folder:
        record = Path(folder) / "record.jsonl"
        study = bostrat.Study(bostrat.Problem.from_dict(task.problem), recipe="random", seed=0, record=record)
        study.add([params | outcomes for params, outcomes in task.sample(results, seed=0)])
        tells = [partial(study.tell, trial, evaluate(dict(trial.params))) for trial in study.ask(TELLS)]
        return [
            results,
            fmean(timeit(tell, number=1) for tell in tells),
            median(repeat(partial(bostrat.Study.load, record), "gc.enable()", number=1, repeat=REPEATS)),
            command_seconds("bostrat", "status", record),
        ]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--results", nargs="+", type=int, default=[100, 10_000, 100_000])


def report(args: Namespace, store: Store) -> None:
    print_table(
        f"Seconds for a fresh Python process, the median of {REPEATS}.",
        ["statement", "seconds"],
        ([f"`{code}`", store.result(startup_seconds, statement=code)] for code in ("pass", "import bostrat")),
    )
    print_table(
        f"Seconds with a record on disk, filled by `add`: the mean of {TELLS} tells, and otherwise "
        f"the median of {REPEATS}. The command runs in a fresh process.",
        ["results", "`tell`", "`Study.load`", "`bostrat status`"],
        (store.result(record_row, results=count) for count in args.results),
    )
