"""The ESSI paper's comparison on CEC 2017 (Zhan et al. 2024)."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.store import Measurement, Store
from benchmarks.harness.tasks import synthetic

PACKAGES = ("minionpy",)
FUNCTIONS = [1, *range(3, 31)]  # the organisers withdrew the second
LEVEL = 0.05
INITIAL_PER_INPUT = 10
SEQUENTIAL = "sequential EI"
OURS = {"ESSI": "essi", "`auto`": "auto"}
RIVALS: dict[str, Any] = {
    SEQUENTIAL: "logei",
    "q-EI": {"name": "qlogei", "batch": "joint"},
    "Fq-EI": "fq-ei",
    "MSMR": "msmr",
    "MACE": "mace",
    "PEI": "pei",
    "EIMI": "eimi",
    "kriging believer": "kriging-believer",
}
PAPER_PROBLEMS = 58
PAPER_WINS = {  # of ESSI over each rival, by batch size
    4: [49, 55, 51, 54, 56, 51, 48, 47],
    16: [48, 56, 51, 53, 57, 52, 54, 50],
    128: [24, 53, 46, 47, 56, 46, 53, 48],
}


class Protocol(NamedTuple):
    functions: list[int]
    inputs: list[int]
    evaluations: int
    seeds: int


REDUCED = Protocol(FUNCTIONS[::3], [10], evaluations=128, seeds=7)
FULL = Protocol(FUNCTIONS, [10, 30], evaluations=512, seeds=30)


def final_regret(recipe: Any, function: int, inputs: int, batch: int, evaluations: int, seed: int) -> float:
    """Every method starts from the same Latin hypercube."""
    task = synthetic.cec2017(function, inputs)
    evaluate, study = task.evaluator(seed), bostrat.Study(task.problem, recipe, seed)
    cube = stats.qmc.LatinHypercube(inputs, rng=seed).random(INITIAL_PER_INPUT * inputs)
    study.add(params | evaluate(params) for params in task.decode(cube))
    for _ in range(evaluations // batch):
        for trial in study.ask(batch):
            study.tell(trial, evaluate(trial.params))
    if study.fallbacks:
        raise RuntimeError(f"{recipe} did not run as itself on {task.name}: {study.fallbacks[0][1]}")
    return task.regret([trial.params for trial in study.trials])


def verdict(ours: np.ndarray, theirs: np.ndarray) -> int:
    """1 for a significant win by Wilcoxon's signed-rank test, −1 for a loss, and otherwise 0."""
    if (ours == theirs).all() or stats.wilcoxon(ours, theirs).pvalue >= LEVEL:
        return 0
    return 1 if stats.wilcoxon(ours, theirs, alternative="less").pvalue < 0.5 else -1


def tallies(regrets: dict[str, np.ndarray], batch: int) -> Iterator[list[Cell]]:
    """`regrets` holds `seeds × problems` for each method."""
    for rival, wins in zip(RIVALS, PAPER_WINS[batch], strict=True):
        row: list[Cell] = [rival, f"{wins / PAPER_PROBLEMS:.0%}"]
        for name in OURS:
            verdicts = list(map(verdict, regrets[name].T, regrets[rival].T))
            won, tied, lost = map(verdicts.count, (1, 0, -1))
            ratio = stats.gmean(np.median(regrets[rival], axis=0) / np.median(regrets[name], axis=0))
            row += [f"{won / len(verdicts):.0%} ({won}/{tied}/{lost})", ratio]
        yield row


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--full", action="store_true", help="the paper's 58 problems and 30 seeds: weeks of CPU"
    )
    parser.add_argument("--batch", type=int, choices=PAPER_WINS, default=16)
    add_seeds(parser, None)


def report(args: Namespace, store: Store) -> None:
    protocol, methods = FULL if args.full else REDUCED, OURS | RIVALS
    seeds, problems = chosen_seeds(args, protocol.seeds), list(product(protocol.functions, protocol.inputs))
    found = store.results(
        Measurement.of(
            final_regret,
            recipe=recipe,
            function=function,
            inputs=inputs,
            batch=1 if name == SEQUENTIAL else args.batch,
            evaluations=protocol.evaluations,
            seed=seed,
        )
        for seed, (function, inputs), (name, recipe) in product(seeds, problems, methods.items())
    )
    table = np.reshape(found, (len(seeds), len(problems), len(methods)))
    regrets = dict(zip(methods, np.moveaxis(table, -1, 0), strict=True))
    print_table(
        f"{len(problems)} problems, batches of {args.batch}, {protocol.evaluations} evaluations after "
        f"{INITIAL_PER_INPUT} per input, {len(seeds)} seeds. The share of problems won (won/tied/lost), "
        "and how many times lower the median regret is, in geometric mean.",
        ["rival", "ESSI in the paper", *(title for name in OURS for title in (name, "regret ratio"))],
        tallies(regrets, args.batch),
    )
