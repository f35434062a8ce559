"""Cost-aware recipes reach a level more cheaply than LogEI."""

from argparse import ArgumentParser, Namespace

import numpy as np

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import print_table
from benchmarks.harness.scores import Pair, score
from benchmarks.harness.store import Store
from benchmarks.harness.tasks import synthetic

SPREAD, BUDGET = 30, 250
TASKS = [
    lambda seed: synthetic.ackley(4, seed),
    lambda seed: synthetic.hartmann(),
    lambda seed: synthetic.levy(5, seed),
    lambda seed: synthetic.bbob(8, 4, seed),
]
BLIND = "`auto`, not told the cost"
RECIPES = {
    "`logei`": "logei",
    BLIND: "auto",
    "`auto`, which takes `pbgi`": "auto",
    "`aei`, cooled": {"name": "aei", "per_cost": "cooled", "initial": 3, "spreads": [1, 0.3], "edge_cost": 1},
    "`ei-per-cost`": "ei-per-cost",
}


def curve(name: str, make: int, seed: int) -> list[float]:
    """The regret after each unit of cost. As with a model's size, one input drives it, up or down."""
    task, rng = TASKS[make](seed), np.random.default_rng([seed, make])
    driver, cheap_end, evaluate = rng.integers(task.width), rng.integers(2), task.evaluator(seed)
    fields = {} if name == BLIND else {"cost": "paid", "cost_budget": BUDGET}
    study, spent, regrets = bostrat.Study(task.problem | fields, RECIPES[name], seed), 0.0, []
    while spent < BUDGET:
        before = task.regret([trial.params for trial in study.trials])
        (trial,) = study.ask()
        paid = SPREAD ** abs(task.encode([trial.params])[0, driver].item() - cheap_end)
        study.tell(trial, evaluate(trial.params) | {"paid": paid})
        spent += paid
        regrets += [before] * (int(min(spent, BUDGET)) - len(regrets))
    return regrets


def add_arguments(parser: ArgumentParser) -> None:
    add_seeds(parser, 5)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)
    grid = store.grid(curve, name=RECIPES, make=range(len(TASKS)), seed=seeds)
    curves = dict(zip(RECIPES, grid, strict=True))
    print_table(
        f"Times less cost to reach the rival's final level (95% interval), over {len(TASKS)} functions "
        f"and {len(seeds)} seeds. Trials cost from 1 to {SPREAD}, which is learned; the budget is {BUDGET}.",
        ["recipe", "against `logei`", f"against {BLIND}"],
        (
            [
                name,
                *(
                    str(score(list(map(Pair, curves[name], curves[rival]))).evaluations)
                    for rival in list(RECIPES)[:2]
                ),
            ]
            for name in list(RECIPES)[2:]
        ),
    )
