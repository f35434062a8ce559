"""A related table's best setting as the defaults, or its worst, against a study with none."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import print_table
from benchmarks.harness.scores import Ratio
from benchmarks.harness.store import Measurement, Store
from benchmarks.harness.tasks.real import Table, protocol, ranked_settings, siblings, tables

BUDGET, LEAST_SIBLINGS, RESAMPLES = 30, 3, 1000
HUNCHES = {"good": 0, "bad": -1}


def rarities(table: Table, hunch: str | None, confidence: str | None, seed: int) -> NDArray[np.float64]:
    task, others = table.task(seed), siblings(table)
    problem, evaluate = task.problem | {"budget": BUDGET}, task.evaluator(seed)
    if hunch:
        rows = ranked_settings(others[seed % len(others)])
        defaults = dict(zip(task.parameters, rows[HUNCHES[hunch]], strict=True))
        for name, value in defaults.items():
            problem["parameters"][name] |= {"default": value, "confidence": confidence}
    study = bostrat.Study(problem, seed=seed)
    for _ in range(BUDGET):
        (trial,) = study.ask()
        study.tell(trial, evaluate(trial.params))
    return np.round(table.oracle.rarity([trial.values["y0"] for trial in study.trials]), 4)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, help="the folder of the tables")
    parser.add_argument(
        "--confidence", nargs="+", default=["unset"], choices=["unset", "none", "low", "medium", "high"]
    )
    add_seeds(parser, 5)


def report(args: Namespace, store: Store) -> None:
    chosen = [each for each in tables(args.data, "blind") if len(siblings(each)) >= LEAST_SIBLINGS]
    seeds, evaluations_ratio = chosen_seeds(args), protocol(args.data)["evaluations_ratio"]

    def runs(hunch: str | None, confidence: str | None) -> NDArray[np.float64]:
        """`tables × seeds × evaluations`."""
        key = {"hunch": hunch, "confidence": confidence}
        wanted = (
            Measurement(
                key | {"task": each.name, "seed": seed}, partial(rarities, each, hunch, confidence, seed)
            )
            for each in chosen
            for seed in seeds
        )
        return np.reshape(store.results(wanted), (len(chosen), len(seeds), BUDGET))

    def ratio(ours: NDArray[np.float64]) -> str:
        draws = np.random.default_rng(0).integers(len(chosen), size=(RESAMPLES, len(chosen)))
        value, *others = (
            evaluations_ratio(ours[rows].mean(1), blind[rows].mean(1))
            for rows in (np.arange(len(chosen)), *draws)
        )
        return str(Ratio(value, *np.quantile(others, [0.025, 0.975])))

    blind = runs(None, None)
    print_table(
        f"Times fewer evaluations than with no defaults: {len(chosen)} tables, {len(seeds)} seeds and "
        f"{BUDGET} evaluations, with 95% intervals over the tables.",
        ["confidence", "a good hunch", "a bad hunch"],
        (
            [level, *(ratio(runs(hunch, None if level == "unset" else level)) for hunch in HUNCHES)]
            for level in args.confidence
        ),
    )
