"""Seconds for one ask in mid-run: bostrat beside its peers, on the same results."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from statistics import fmean, geometric_mean

from benchmarks.harness.optimisers import PEERS, TIMEABLE
from benchmarks.harness.processes import fresh_process
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.store import Measurement, Store
from benchmarks.harness.tasks import synthetic
from benchmarks.speed.timing import STEPS, Case, time_asks

GROUPS = {
    "sequential": {
        "50x6": Case(synthetic.hartmann(), 50),
        "200x20": Case(synthetic.levy(20), 200),
        "100x100": Case(synthetic.hidden_hartmann(100), 100),
        "1000x10": Case(synthetic.ackley(10), 1000),
    },
    "regimes": {
        "batch-16": Case(synthetic.ackley(10), 100, batch=16),
        "constraints": Case(synthetic.welded_beam(), 60),
        "two-objectives": Case(synthetic.dtlz2(5, objectives=2), 60),
        "three-objectives": Case(synthetic.dtlz2(5, objectives=3), 60),
    },
    "large-batch": {"batch-128": Case(synthetic.levy(30), 300, batch=128)},
}
CASES = {key: case for group in GROUPS.values() for key, case in group.items()}
# Each of these asks takes minutes, so they run only when `--optimisers` names them.
SLOW = {("ax", "batch-128"), ("botorch", "batch-128")}


def measure(name: str, key: str, cap: float) -> list[float]:
    """Seconds for each of one optimiser's asks on one case."""
    case = CASES[key]
    optimiser = TIMEABLE[name](case.task, seed=0, batch_size=case.batch)
    return time_asks(optimiser, case, min_steps=1 if name in PEERS else STEPS, cap=cap)


def mean_seconds(store: Store, name: str, keys: list[str], cap: float) -> dict[str, float]:
    """By case. Each optimiser has a process, so that no library's global settings reach another."""
    with fresh_process() as call:
        wanted = {
            key: Measurement({"case": key, "cap": cap}, partial(call, measure, name, key, cap), name)
            for key in keys
        }
        store.complete(wanted.values())
    return {key: fmean(times) for key, each in wanted.items() if (times := store.find(name, each.key))}


def rows(keys: list[str], seconds: dict[str, dict[str, float]]) -> Iterator[list[Cell]]:
    """A row per case, then the geometric mean of their ratios."""
    ratios, ours = [], seconds.get("bostrat", {})
    for key in keys:
        peers = [means[key] for name, means in seconds.items() if name in PEERS and key in means]
        ratio = min(peers) / ours[key] if peers and key in ours else None
        if ratio:
            ratios.append(ratio)
        yield [CASES[key].label, *(means.get(key) for means in seconds.values()), ratio]
    if len(ratios) > 1:
        yield ["geometric mean", *[""] * len(seconds), geometric_mean(ratios)]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--cases", nargs="+", choices=[*GROUPS, *CASES], default=[*GROUPS], help="or groups")
    parser.add_argument("--optimisers", nargs="+", choices=TIMEABLE)
    parser.add_argument("--cap", type=float, default=6.0, help="seconds of a peer's timed asks per case")


def report(args: Namespace, store: Store) -> None:
    selected = {key for choice in args.cases for key in GROUPS.get(choice, [choice])}
    skipped = set() if args.optimisers or args.stored else SLOW
    seconds = {}
    for name in args.optimisers or TIMEABLE:
        keys = [key for key in CASES if key in selected and (name, key) not in skipped]
        seconds[name] = mean_seconds(store, name, keys, args.cap)

    for group, cases in GROUPS.items():
        if keys := [key for key in cases if key in selected]:
            print_table(
                f"Seconds for one ask, {group}: the mean of {STEPS} in a row, or of fewer for a peer "
                f"that has used {args.cap:g} s.",
                ["results × inputs", *seconds, "fastest peer ÷ bostrat"],
                rows(keys, seconds),
            )
