"""Borrowing from a related task beats a cold start, and an unrelated one does little harm."""

from argparse import ArgumentParser, Namespace

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import print_table
from benchmarks.harness.scores import Pair, score
from benchmarks.harness.store import Store
from benchmarks.harness.tasks import synthetic
from benchmarks.harness.tasks.variants import displaced

LENT, BUDGET = 40, 20
TASKS = [
    lambda seed: synthetic.branin(),
    lambda seed: synthetic.hartmann(),
    lambda seed: synthetic.ackley(4, seed),
    lambda seed: synthetic.levy(5, seed),
]
LENDERS = {
    "none": None,
    "the same function, displaced by up to 5%": lambda task, seed: displaced(task, 0.05, seed),
    "an unrelated function": lambda task, seed: synthetic.gp_draw(task.width, 0.5, seed),
}


def curve(lender: str, make: int, seed: int) -> list[float]:
    task = TASKS[make](seed)
    study, evaluate = bostrat.Study(task.problem, seed=seed), task.evaluator(seed)
    if LENDERS[lender]:
        other = LENDERS[lender](task, seed)
        earlier = bostrat.optimize(other.evaluator(seed), other.problem, seed=seed + 1000, budget=LENT).trials
        points = task.decode(other.encode(trial.params for trial in earlier))
        study.borrow([params | trial.values for params, trial in zip(points, earlier, strict=True)])
    for _ in range(BUDGET):
        (trial,) = study.ask()
        study.tell(trial, evaluate(trial.params))
    return [task.regret([trial.params for trial in study.trials[: n + 1]]) for n in range(BUDGET)]


def add_arguments(parser: ArgumentParser) -> None:
    add_seeds(parser, 5)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)
    cold, *warm = store.grid(curve, lender=LENDERS, make=range(len(TASKS)), seed=seeds)
    print_table(
        f"`auto` with the {LENT} results of an earlier study borrowed, against a cold start: {len(TASKS)} "
        f"functions, {len(seeds)} seeds, {BUDGET} evaluations (95% intervals).",
        ["the earlier study's function", "times fewer evaluations", "times lower final regret"],
        (
            [name, *map(str, score(list(map(Pair, ours, cold))))]
            for name, ours in zip(list(LENDERS)[1:], warm, strict=True)
        ),
    )
