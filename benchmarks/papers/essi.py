"""The ESSI paper's comparison on CEC 2017 (Zhan et al. 2024). Finished runs are kept, so it resumes."""

import argparse
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import stats

import bostrat
from benchmarks.harness.processes import parallel
from benchmarks.harness.report import Cell, print_environment, print_table, progress
from benchmarks.harness.tasks import synthetic
from benchmarks.harness.traces import our_folder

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--full", action="store_true", help="the paper's 58 problems and 30 seeds: weeks of CPU"
    )
    parser.add_argument("--batch", type=int, choices=PAPER_WINS, default=16)
    parser.add_argument("--seeds", type=int, help="how many, in place of the protocol's")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    args = parser.parse_args()
    protocol, methods = FULL if args.full else REDUCED, OURS | RIVALS
    protocol = protocol._replace(seeds=args.seeds or protocol.seeds)
    problems = list(product(protocol.functions, protocol.inputs))
    grid = list(product(range(protocol.seeds), problems, methods))
    calls = (
        (methods[name], *problem, 1 if name == SEQUENTIAL else args.batch, protocol.evaluations, seed)
        for seed, problem, name in grid
    )
    found = []
    for run, regret in zip(grid, parallel(_kept, calls, args.jobs), strict=True):
        found.append(regret)
        progress(f"seed {run[0]}, function {run[1]}, {run[2]}: {regret:g}")
    table = np.reshape(found, (protocol.seeds, len(problems), len(methods)))
    regrets = dict(zip(methods, np.moveaxis(table, -1, 0), strict=True))
    print_table(
        f"{len(problems)} problems, batches of {args.batch}, {protocol.evaluations} evaluations after "
        f"{INITIAL_PER_INPUT} per input, {protocol.seeds} seeds. The share of problems won (won/tied/lost), "
        "and how many times lower the median regret is, in geometric mean.",
        ["rival", "ESSI in the paper", *(title for name in OURS for title in (name, "regret ratio"))],
        tallies(regrets, args.batch),
    )
    print_environment("minionpy")


def _kept(*arguments: Any) -> float:
    return joblib.Memory(our_folder("essi"), verbose=0).eval(final_regret, *arguments)


if __name__ == "__main__":
    main()
