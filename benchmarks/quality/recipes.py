"""Each recipe against Sobol search, and any rival that its paper names, on a task that it is meant for."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from operator import lt
from statistics import median
from typing import Any

import numpy as np

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.store import Measurement, Store
from benchmarks.harness.tasks import Outcomes, Params, Task, synthetic
from benchmarks.harness.tasks.variants import hidden, noisy, squeezed, with_outliers

BASELINES = {"sobol", "lhs", "random"}
ELSEWHERE = {
    "ei-per-cost",
    "pbgi",
    "safeopt",
    "stageopt",
    "eubo",
    "bope",
    "multitask",
    "desirability",
    "explore",
}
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
COVERED = sorted({match.recipe for match in MATCHES})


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


def sides(match: Match, seeds: range) -> list[list[Measurement]]:
    """The runs of the recipe, of Sobol search and of any rival. Matches on one task share the latter two."""
    setting = {"task": match.task.name, "budget": match.budget}
    setting |= {"batch_size": match.batch_size, "cost_budget": match.cost_budget}
    recipes = [{"name": match.recipe, **match.options}, "sobol", *filter(None, [match.rival])]
    return [
        [
            Measurement(setting | {"recipe": recipe, "seed": seed}, partial(run, match, recipe, seed))
            for seed in seeds
        ]
        for recipe in recipes
    ]


def row(match: Match, seeds: range, store: Store) -> list[Cell]:
    runs = sides(match, seeds)
    store.complete(chain(*runs))  # together, to keep every job busy
    ours, *others = map(store.results, runs)
    sobol, *rival = (f"{median(theirs):.3g} ({sum(map(lt, ours, theirs))})" for theirs in others)
    versus = f"`{match.rival}`: {rival[0]}" if rival else ""
    return [match.label, match.task.name, match.limits, median(ours), sobol, versus]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--recipes", nargs="+", choices=COVERED, default=COVERED, metavar="NAME")
    parser.add_argument("--except", dest="left_out", nargs="+", choices=COVERED, default=[], metavar="NAME")
    add_seeds(parser, 5)


def report(args: Namespace, store: Store) -> None:
    if missing := sorted(set(bostrat.list_recipes()) - BASELINES - ELSEWHERE - set(COVERED)):
        raise SystemExit(f"No task for {', '.join(missing)}: add one to MATCHES in {__file__}.")
    seeds, names = chosen_seeds(args), set(args.recipes) - set(args.left_out)
    print_table(
        f"Median final regret over {len(seeds)} seeds: in hypervolume for several objectives, and of the "
        "recommended point with noise or fidelities. In brackets, the seeds that the recipe won.",
        ["recipe", "task", "evaluations", "regret", "Sobol", "rival"],
        (row(match, seeds, store) for match in MATCHES if match.recipe in names),
    )
