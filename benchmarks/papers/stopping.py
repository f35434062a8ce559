"""The regret bound's stops are within ε as often as promised, and the other rules save evaluations."""

from argparse import ArgumentParser, Namespace

import numpy as np

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import print_table
from benchmarks.harness.store import Store
from benchmarks.harness.tasks import synthetic

EPSILON, BUDGET, NOISE = 0.1, 60, 0.01
TASKS = {
    "GP draws in 2": lambda seed: synthetic.gp_draw(2, 0.35, seed),
    "Hartmann-3": lambda seed: synthetic.hartmann(3),
}
RULES = [{"regret": EPSILON}, {"regret_gap": 0.01}, {"price": 0.001}]


def stops(name: str, seed: int) -> list[tuple[float, float]]:
    """When each rule stopped, and the regret there. Checks change no suggestion, so one run serves all."""
    task, rng = TASKS[name](seed), np.random.default_rng(seed)
    problem = task.problem | {"budget": BUDGET}
    study, found = bostrat.Study(problem, seed=seed), {}
    while len(found) < len(RULES):
        (trial,) = study.ask()
        study.tell(trial, task.evaluator(seed)(trial.params)["y"] + rng.normal(0, NOISE))
        for position in set(range(len(RULES))) - found.keys():
            study.amend(problem | {"stopping": RULES[position]})
            if ending := study.should_stop():
                early = ending.rule != "budget"
                found[position] = study.budget_used if early else np.nan, task.regret([study.best().params])
    return [found[position] for position in range(len(RULES))]


def add_arguments(parser: ArgumentParser) -> None:
    add_seeds(parser, 20)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)

    def rows():
        for name, runs in zip(TASKS, store.grid(stops, name=TASKS, seed=seeds), strict=True):
            for rule, (when, regret) in zip(RULES, runs.transpose(1, 2, 0), strict=True):
                ((option, value),), early = rule.items(), ~np.isnan(when)
                within = f"{(regret[early] <= EPSILON).sum()} of {early.sum()}"
                yield [name, f"`{option}: {value}`", np.median(np.nan_to_num(when, nan=BUDGET)), within]

    print_table(
        f"{len(seeds)} runs each of `auto`, with a budget of {BUDGET} and inferred noise of {NOISE}. "
        "The regret bound promises 95%; the other rules promise nothing.",
        ["task", "rule", "median evaluations", f"early stops within {EPSILON} of the optimum"],
        rows(),
    )
