"""Comparisons find what a simulated judge likes sooner than a search that is not steered by them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

import numpy as np

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import print_table
from benchmarks.harness.store import Store
from benchmarks.harness.tasks import synthetic

COMPARISONS, BUDGET = 25, 30


def judge(study: bostrat.Study, loss: Callable[[bostrat.Trial], float], rng: np.random.Generator) -> None:
    """One comparison, by a judge whose every look is off by 2% of the spread between the trials."""
    pair = study.pair()
    blur = 0.02 * np.std([loss(trial) for trial in study.trials])
    study.compare(*sorted(pair, key=lambda trial: rng.normal(loss(trial), blur)))


def by_comparison_alone(recipe: str, seed: int) -> float:
    task, rng = synthetic.hartmann(3), np.random.default_rng(seed)
    study = bostrat.Study(task.problem | {"objectives": {"y": "compare"}}, recipe, seed)
    for _ in range(COMPARISONS):
        judge(study, lambda trial: task.regret([trial.params]), rng)
    return task.regret([study.best().params])


def among_objectives(recipe: str, seed: int) -> float:
    """The judge wants the outcomes near a random point of DTLZ2's front. The best trial's distance counts."""
    task, rng = synthetic.dtlz2(6, objectives=3, seed=seed), np.random.default_rng(seed)
    study, evaluate, ideal = (
        bostrat.Study(task.problem, recipe, seed),
        task.evaluator(seed),
        rng.random(3) + 0.2,
    )

    def distance(trial: bostrat.Trial) -> float:
        return float(
            np.linalg.norm([trial.values[name] for name in task.objectives] - ideal / np.linalg.norm(ideal))
        )

    for step in range(BUDGET):
        (trial,) = study.ask()
        study.tell(trial, evaluate(trial.params))
        if recipe == "bope" and step >= 9:
            judge(study, distance, rng)
    return min(map(distance, study.trials))


def regret(judged: str, recipe: str, seed: int) -> float:
    return {"points": by_comparison_alone, "outcomes": among_objectives}[judged](recipe, seed)


def add_arguments(parser: ArgumentParser) -> None:
    add_seeds(parser, 10)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)
    matches = [
        (f"Hartmann-3, by {COMPARISONS} comparisons alone", "points", ["eubo", "sobol"]),
        (
            f"DTLZ2 with 3 objectives, {BUDGET} trials, {BUDGET - 9} comparisons",
            "outcomes",
            ["bope", "ehvi"],
        ),
    ]

    def rows():
        for name, judged, recipes in matches:
            ours, theirs = regrets = store.grid(regret, judged=[judged], recipe=recipes, seed=seeds)[0]
            medians = (
                f"`{recipe}`: {each:.3g}"
                for recipe, each in zip(recipes, np.median(regrets, axis=1), strict=True)
            )
            yield [name, *medians, f"{(ours < theirs).sum()} of {len(seeds)}"]

    print_table("Median regret with a simulated judge.", ["task", "recipe", "rival", "seeds won"], rows())
