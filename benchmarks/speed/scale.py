"""Time and memory of bostrat's asks on large problems, each in a process of its own."""

import resource
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from statistics import fmean

from benchmarks.harness.optimisers import Bostrat
from benchmarks.harness.processes import fresh_process
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.store import Store
from benchmarks.harness.tasks import synthetic
from benchmarks.speed.timing import Case, time_asks

CASES = {
    "1000-results": ("auto", Case(synthetic.levy(60), 1_000, batch=100)),
    "10000-results": ("auto", Case(synthetic.levy(60), 10_000, batch=100)),
    "1000-inputs": ("auto", Case(synthetic.hidden_hartmann(1_000), 200)),
    "two-objectives": ("auto", Case(synthetic.dtlz2(6, objectives=2), 40, batch=32)),
    **{
        f"four-objectives-{recipe}": (recipe, Case(synthetic.dtlz2(6, objectives=4), 40, batch=32))
        for recipe in ("auto", "ehvi", "nehvi", "parego")
    },
}


def measure(key: str, cap: float) -> tuple[list[float], float]:
    """Seconds for each ask, and the peak resident memory of this process in MB."""
    recipe, case = CASES[key]
    optimiser = Bostrat(case.task, seed=0, batch_size=case.batch, recipe=recipe)
    times = time_asks(optimiser, case, min_steps=3, cap=cap)
    unit = 1 if sys.platform == "darwin" else 1024
    return times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure_apart(case: str, cap: float) -> tuple[list[float], float]:
    with fresh_process() as call:
        return call(measure, case, cap)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--cases", nargs="+", choices=CASES, default=[*CASES])
    parser.add_argument("--cap", type=float, default=30.0, help="seconds of timed asks per case")


def report(args: Namespace, store: Store) -> None:
    seconds: dict[str, float] = {}

    def rows() -> Iterator[list[Cell]]:
        for key in args.cases:
            recipe, case = CASES[key]
            times, memory = store.result(measure_apart, case=key, cap=args.cap)
            seconds[key] = fmean(times)
            yield [case.label, f"`{recipe}`", seconds[key], len(times), memory]

    print_table(
        "Mean seconds for one ask in mid-run, and the peak resident memory of the whole process.",
        ["results × inputs", "recipe", "seconds per ask", "asks timed", "peak MB"],
        rows(),
    )
    if {"1000-results", "10000-results"} <= seconds.keys():
        ratio = seconds["10000-results"] / seconds["1000-results"]
        print(f"An ask at 10,000 results takes {ratio:.2f} times as long as at 1,000.\n")
