"""On functions drawn from its prior, a safe recipe breaks the limit no more often than its stated risk."""

from argparse import ArgumentParser, Namespace
from itertools import count

import numpy as np

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import print_table
from benchmarks.harness.store import Store
from benchmarks.harness.tasks import synthetic

LENGTHSCALE, NOISE, BUDGET = 0.3, 0.05, 30
START = {"x0": 0.5, "x1": 0.5}
SETTINGS = [("safeopt", 0.001), ("safeopt", 0.05), ("stageopt", 0.001), ("constrained-ei", None)]


def run(setting: tuple[str, float | None], seed: int) -> tuple[int, int, float]:
    """The unsafe trials, all trials, and how much better the recommendation is than the start."""
    recipe, risk = setting
    loss = synthetic.gp_draw(2, LENGTHSCALE, seed).evaluator(seed)
    draws = (synthetic.gp_draw(2, LENGTHSCALE, 1000 * (seed + 1) + each).evaluator(seed) for each in count())
    harm, rng = next(each for each in draws if each(START)["y"] < -0.5), np.random.default_rng(seed)
    belief = {"deviation": 1, "lengthscale": LENGTHSCALE, "mean": 0}
    problem = {
        "parameters": {name: {"type": "real", "bounds": [0, 1]} for name in START},
        "objectives": {"y": "minimize"},
        "outcome_constraints": ["harm <= 0"],
        "noise": NOISE,
        "safety": risk and {"start": [START], "prior": {"y": belief, "harm": belief}, "risk": risk},
    }

    def measure(params: dict[str, float]) -> dict[str, float]:
        return {"y": rng.normal(loss(params)["y"], NOISE), "harm": rng.normal(harm(params)["y"], NOISE)}

    study = bostrat.optimize(measure, problem, recipe, seed, budget=BUDGET)
    unsafe = sum(harm(trial.params)["y"] > 0 for trial in study.trials)
    return unsafe, len(study.trials), loss(START)["y"] - loss(study.best().params)["y"]


def add_arguments(parser: ArgumentParser) -> None:
    add_seeds(parser, 30)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)
    totals = store.grid(run, setting=SETTINGS, seed=seeds).sum(axis=1)
    print_table(
        f"{len(seeds)} runs of up to {BUDGET} trials in 2 inputs. Both outcomes are drawn "
        "from the declared prior, given a safe start. The gain is over the start, in prior deviations.",
        ["recipe", "risk per trial", "unsafe trials", "share", "mean gain"],
        (
            [f"`{recipe}`", risk, f"{unsafe:.0f} of {trials:,.0f}", unsafe / trials, gain / len(seeds)]
            for (recipe, risk), (unsafe, trials, gain) in zip(SETTINGS, totals, strict=True)
        ),
    )
