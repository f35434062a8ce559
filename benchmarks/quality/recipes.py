"""Each recipe against Sobol search, and any rival that its paper names, on a task that it is meant for."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, product
from operator import lt
from statistics import median
from typing import Any

import numpy as np

import bostrat
from benchmarks.harness.processes import parallel
from benchmarks.harness.report import Cell, print_environment, print_table
from benchmarks.harness.tasks import Outcomes, Params, Task, synthetic
from benchmarks.harness.tasks.variants import hidden, noisy, squeezed, with_outliers

BASELINES = {"sobol", "lhs", "random"}
ELSEWHERE = {"ei-per-cost", "pbgi", "safeopt", "stageopt", "eubo", "bope", "multitask"}
"""These need more than a task, and are in `benchmarks.papers`."""


@dataclass(frozen=True)
class Match:
    """A recipe with its options, and the task and budget that it shares with Sobol search."""

    recipe: str
    task: Task
    budget: int
    batch_size: int = 1
    cost_budget: float | None = None
    options: dict[str, Any] = field(default_factory=dict)
    rival: str | None = None

    @property
    def label(self) -> str:
        return ", ".join([f"`{self.recipe}`", *(f"`{key}: {value}`" for key, value in self.options.items())])

    @property
    def limits(self) -> str:
        text = f"cost {self.cost_budget:g}, at most {self.budget}" if self.cost_budget else f"{self.budget}"
        return text if self.batch_size == 1 else f"{text} in batches of {self.batch_size}"


def each(recipes: str, task: Task, budget: int, **settings: Any) -> list[Match]:
    return [Match(recipe, task, budget, **settings) for recipe in recipes.split()]


MATCHES = [
    *each("auto logei aei ei pi ucb thompson", synthetic.hartmann(), 50),
    *each("kg mes gibbon pes jes", synthetic.branin(), 30),
    *each("lognei", noisy(synthetic.hartmann(), 0.2), 60),
    *each("qlogei qlognei kriging-believer constant-liar", synthetic.hartmann(), 64, batch_size=4),
    *each("local-penalization gp-bucb essi thompson", synthetic.hartmann(), 64, batch_size=4),
    *each("qlogei", synthetic.hartmann(), 64, batch_size=4, options={"batch": "joint"}),
    *each("constrained-ei scbo", synthetic.constrained_hartmann(), 60),
    *each("ehvi nehvi parego", synthetic.branin_currin(), 40),
    *each("turbo essi", synthetic.ackley(30), 200, batch_size=10),
    *each("turbo", synthetic.ackley(30), 200, batch_size=10, options={"regions": 3}),
    *each("map-saas saasbo", synthetic.hidden_hartmann(30), 60, batch_size=5),
    # Cheap evaluations are many, and each costs these two a slow ask, so their number is capped too.
    *each("mf-kg mf-mes", synthetic.multi_fidelity_hartmann(), 60, cost_budget=20),
    *each("hyperband bohb", synthetic.multi_fidelity_hartmann(), 300, cost_budget=20),
    *each("fabolas boca takg", synthetic.multi_fidelity_hartmann(), 60, cost_budget=20, rival="logei"),
    *each("es", synthetic.branin(), 30),
    *each("fq-ei msmr mace pei eimi", synthetic.hartmann(), 64, batch_size=4),
    *each("rembo alebo", hidden(synthetic.branin(), 100, seed=0), 40, rival="auto"),
    *each("linear", synthetic.levy(100), 150, batch_size=5, rival="logei"),
    *each("additive", synthetic.styblinski_tang(10), 80, batch_size=4, rival="kernel"),
    *each("kernel tpe forest", synthetic.hartmann(), 50),
    *each("mcmc", synthetic.branin(), 25, rival="kernel"),
    *each("kernel-search", synthetic.rastrigin(2), 40, batch_size=2, rival="kernel"),
    *each("input-warping hebo", squeezed(synthetic.branin()), 30, rival="kernel"),
    *each("robust", with_outliers(synthetic.hartmann(3), 0.1, 10), 40, batch_size=2, rival="logei"),
]


def run(match: Match, recipe: Any, seed: int) -> float:
    """The final regret of one side of a match."""
    task, evaluate = match.task, match.task.evaluator(seed)
    problem = task.problem | {"budget": match.budget, "batch_size": match.batch_size}
    problem["cost_budget"] = match.cost_budget

    def objective(params: Params, trial: bostrat.RunningTrial) -> Outcomes:
        if task.fidelity:  # as in training, a result passes through the lower fidelities
            for level in np.linspace(task.parameters[task.fidelity].low, params[task.fidelity], 7):
                trial.report(level, evaluate(params | {task.fidelity: level})["y"])
        return evaluate(params)

    study = bostrat.optimize(objective, problem, recipe, seed)
    # With noise or fidelities a user cannot see which point was best, so the recommendation is scored.
    blind = task.noise or task.outliers or task.fidelity
    return task.regret([study.best().params] if blind else [trial.params for trial in study.trials])


def rows(matches: list[Match], seeds: int, jobs: int) -> Iterator[list[Cell]]:
    sides = [
        [{"name": each.recipe, **each.options}, "sobol", *filter(None, [each.rival])] for each in matches
    ]
    calls = (
        (match, *rest)
        for match, names in zip(matches, sides, strict=True)
        for rest in product(names, range(seeds))
    )
    runs = parallel(run, calls, jobs)
    for match, names in zip(matches, sides, strict=True):
        ours, *others = (list(islice(runs, seeds)) for _ in names)
        sobol, *rival = (f"{median(theirs):.3g} ({sum(map(lt, ours, theirs))})" for theirs in others)
        versus = f"`{match.rival}`: {rival[0]}" if rival else ""
        yield [match.label, match.task.name, match.limits, median(ours), sobol, versus]


def main() -> None:
    covered = sorted({match.recipe for match in MATCHES})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipes", nargs="+", choices=covered, default=covered, metavar="NAME")
    parser.add_argument("--seeds", type=int, default=5, help="how many, counted from 0")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    args = parser.parse_args()
    if missing := sorted(set(bostrat.list_recipes()) - BASELINES - ELSEWHERE - set(covered)):
        raise SystemExit(
            f"No task for {', '.join(missing)}: add one to MATCHES in benchmarks/quality/recipes.py."
        )

    print_table(
        f"Median final regret over {args.seeds} seeds: in hypervolume for several objectives, and of the "
        "recommended point with noise or fidelities. In brackets, the seeds that the recipe won.",
        ["recipe", "task", "evaluations", "regret", "Sobol", "rival"],
        rows([match for match in MATCHES if match.recipe in args.recipes], args.seeds, args.jobs),
    )
    print_environment()


if __name__ == "__main__":
    main()
