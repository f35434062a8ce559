"""Each declaration on a task that it is meant for, against the same study without it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.spatial.distance import cdist

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import print_table
from benchmarks.harness.store import Store
from benchmarks.harness.tasks import Params, synthetic

Array = NDArray[np.float64]
UNIT = {"type": "real", "bounds": [0, 1]}


def cube(dim: int, **options: Any) -> dict[str, Any]:
    return {f"x{i}": UNIT | options for i in range(dim)}


def row(params: Params, dim: int) -> Array:
    return np.array([params[f"x{i}"] for i in range(dim)])


def rows(X: Array) -> list[Params]:
    return [{f"x{i}": value for i, value in enumerate(x)} for x in X.tolist()]


@cache
def spread(dim: int) -> Array:
    return stats.qmc.Sobol(dim, rng=np.random.default_rng(0)).random(1024)


def surface(dim: int, seed: int, lengthscale: float = 0.4) -> tuple[Callable[[Array], Array], float]:
    """A random function of `… × dim` points, and its least value."""
    task = synthetic.gp_draw(dim, lengthscale, seed)
    return (lambda X: np.asarray(task.function(X)[0])), task.optimum  # type: ignore[arg-type]


def run(
    problem: dict[str, Any], measure: Callable[[Params], Any], budget: int, seed: int, recipe: str = "auto"
) -> bostrat.Study:
    study = bostrat.Study(problem | {"budget": budget}, recipe, seed)
    for _ in range(budget):
        (trial,) = study.ask()
        study.tell(trial, measure(trial.params))
    return study


def _yields(seed: int) -> Callable[[Array], Array]:
    """Seven settings in ten give nothing, and the best give 98%."""
    f, least = surface(4, seed)
    edge = np.quantile(f(spread(4)), 0.3)
    return lambda X: 98 * ((edge - f(X)) / (edge - least)).clip(0, 1)


def _of_yields(declared: bool, seed: int) -> tuple[dict[str, Any], Callable[[Params], float]]:
    truth, rng = _yields(seed), np.random.default_rng(seed)

    def measure(params: Params) -> float:
        value = truth(row(params, 4))
        return float(np.clip(value + rng.normal(0, 2), 0, 100)) if value else 0.0

    problem = {"parameters": cube(4), "objectives": {"y": "maximize"}}
    return problem | {"outcomes": {"y": {"bounds": [0, 100]}} if declared else {}}, measure


def bounded_search(declared: bool, seed: int) -> list[float]:
    study, truth = run(*_of_yields(declared, seed), 30, seed), _yields(seed)
    best = np.maximum.accumulate([truth(row(trial.params, 4)) for trial in study.trials])
    return [98 - best[10:].mean()]


def bounded_predictions(declared: bool, seed: int) -> list[float]:
    """From the same 50 results of a design."""
    table = run(*_of_yields(declared, seed), 50, seed, "sobol").predict(rows(spread(4)[:200]))
    return [
        np.abs(table["y"] - _yields(seed)(spread(4)[:200])).mean(),
        (table["y_high"] - table["y_low"]).mean(),
    ]


def censoring(declared: bool, seed: int) -> list[float]:
    """An impurity whose lowest fifth is below the limit of detection, which is otherwise its value."""
    (f, least), rng = surface(3, seed), np.random.default_rng(seed)
    limit = float(np.quantile(f(spread(3)), 0.2))

    def measure(params: Params) -> float | str:
        value = float(f(row(params, 3)) + rng.normal(0, 0.02))
        return value if value > limit else f"<{limit!r}" if declared else limit

    study = run({"parameters": cube(3), "objectives": {"y": "minimize"}}, measure, 25, seed)
    return [f(row(study.best().params, 3)) - least]


def binary(declared: bool, seed: int) -> list[float]:
    """Half the space fails a test, whose result is otherwise 0 or 1."""
    (f, _), (g, _) = surface(3, seed), surface(3, seed + 10_000, 0.6)
    edge = np.median(g(spread(3)))
    problem = {
        "parameters": cube(3),
        "objectives": {"y": "minimize"},
        "outcome_constraints": ["clear >= 0.5"],
    }
    problem |= {"outcomes": {"clear": {"type": "binary"}}} if declared else {}
    study = run(problem, lambda p: {"y": f(row(p, 3)), "clear": g(row(p, 3)) < edge}, 30, seed)
    passed = [trial.values["y"] for trial in study.trials if trial.values["clear"]]
    allowed = f(spread(3))[g(spread(3)) < edge]
    return [min(passed, default=allowed.max()) - allowed.min(), 1 - len(passed) / 30]


def formula(declared: bool, seed: int) -> list[float]:
    """The squared misfit of three responses, which is otherwise measured as one number."""
    parts = {name: surface(4, seed + 10_000 * at, 0.7)[0] for at, name in enumerate("abc")}
    goals = {name: float(f(spread(4)[seed])) for name, f in parts.items()}

    def measure(params: Params) -> dict[str, float]:
        values = {name: float(f(row(params, 4))) for name, f in parts.items()}
        return values | {"misfit": sum((values[name] - goals[name]) ** 2 for name in parts)}

    text = " + ".join(f"({name} - {goal!r}) ** 2" for name, goal in goals.items())
    problem = {"parameters": cube(4), "objectives": {"misfit": "minimize"}}
    study = run(problem | {"outcomes": {"misfit": {"formula": text}} if declared else {}}, measure, 25, seed)
    return [min(trial.values["misfit"] for trial in study.trials) ** 0.5]


def context(declared: bool, seed: int) -> list[float]:
    """The humidity is drawn anew for each trial, and is otherwise left out."""
    (f, _), rng = surface(3, seed, 0.5), np.random.default_rng(seed)
    parameters = cube(2) | ({"x2": UNIT | {"context": True}} if declared else {})
    study = bostrat.Study({"parameters": parameters, "objectives": {"y": "minimize"}}, seed=seed)
    for humidity in rng.random(30).tolist():
        (trial,) = study.ask(context={"x2": humidity} if declared else None)
        study.tell(trial, f(row(trial.params | {"x2": humidity}, 3)))

    def regret(humidity: float) -> float:
        best = study.best(context={"x2": humidity} if declared else None).params
        others = np.column_stack([spread(2), np.full(len(spread(2)), humidity)])
        return float(f(row(best | {"x2": humidity}, 3)) - f(others).min())

    return [np.mean([regret(each) for each in (0.1, 0.3, 0.5, 0.7, 0.9)])]


def lots(declared: bool, seed: int) -> list[float]:
    """Each of five plates has its own lot, which shifts every result, and is otherwise left out."""
    (f, least), rng = surface(3, seed), np.random.default_rng(seed)
    shifts = dict(zip("ABCDE", rng.normal(0, 1, 5).tolist(), strict=True))
    lot = {"lot": {"type": "categorical", "values": list(shifts), "context": True}} if declared else {}
    study = bostrat.Study({"parameters": cube(3) | lot, "objectives": {"y": "minimize"}}, seed=seed)
    for name, shift in shifts.items():
        for trial in study.ask(6, context={"lot": name} if declared else None):
            study.tell(trial, f(row(trial.params, 3)) + shift + rng.normal(0, 0.05))
    return [f(row(study.best().params, 3)) - least]


def tolerance(declared: bool, seed: int) -> list[float]:
    """A spike of 95 and a plateau of 85, held to 0.05. It starts from a design and a result on the spike."""
    rng = np.random.default_rng(seed)
    turn = rng.uniform(0, 2 * np.pi)
    spike, plateau = 0.5 + np.outer([0.25, -0.25], [np.cos(turn), np.sin(turn)])

    def truth(X: Array) -> Array:
        to_spike, to_plateau = (np.linalg.norm(X - each, axis=-1) for each in (spike, plateau))
        peak = 45 * np.exp(-(to_spike**2) / 0.18) + 50 * np.exp(-(to_spike**2) / 0.005)
        return np.asarray(np.maximum(peak, 85 * np.exp(-((to_plateau / 0.25) ** 4))))

    parameters = cube(2, tolerance=0.05) if declared else cube(2)
    study = bostrat.Study({"parameters": parameters, "objectives": {"y": "maximize"}}, seed=seed)
    earlier = np.vstack([spike + rng.normal(0, 0.03, 2), stats.qmc.Sobol(2, rng=rng).random(16)])
    study.add(params | {"y": y} for params, y in zip(rows(earlier), truth(earlier), strict=True))
    for _ in range(15):
        (trial,) = study.ask()
        study.tell(trial, truth(row(trial.params, 2)))
    errors = rng.normal(0, 0.05, (2000, 2))
    held = [truth((x + errors).clip(0, 1)).mean() for x in (plateau, row(study.best().params, 2))]
    return [held[0] - held[1]]


def weights(declared: bool, seed: int) -> list[float]:
    """One objective that matters most, and two that need only be among the best three in ten.

    Without weights and ideals, the search is for the whole front beyond the same references.
    """
    parts = {name: surface(4, seed + 10_000 * at, 0.6) for at, name in enumerate("abc")}
    goals = {}
    for name, (f, least) in parts.items():
        good, worst = np.quantile(f(spread(4)), [0.3, 0.8]).tolist()
        goals[name] = {"reference": worst} | (
            {"ideal": least, "weight": 4} if name == "a" else {"ideal": good, "weight": 1}
        )

    def desirability(X: Array) -> Array:
        shares = [
            ((parts[name][0](X) - each["reference"]) / (each["ideal"] - each["reference"])).clip(0, 1)
            ** (each["weight"] / 6)
            for name, each in goals.items()
        ]
        return np.asarray(np.prod(shares, axis=0))

    objectives = {
        name: {"goal": "minimize"} | (each if declared else {"reference": each["reference"]})
        for name, each in goals.items()
    }
    problem = {"parameters": cube(4), "objectives": objectives}
    study = run(problem, lambda p: {name: f(row(p, 4)) for name, (f, _) in parts.items()}, 25, seed)
    return [1 - desirability(np.array([row(trial.params, 4) for trial in study.trials])).max()]


def explore(declared: bool, seed: int) -> list[float]:
    """Four functions in turn, against Sobol's design."""
    makers = (
        synthetic.branin,
        lambda: synthetic.hartmann(3),
        lambda: synthetic.dixon_price(4, seed),
        lambda: synthetic.gp_draw(4, 0.6, seed),
    )
    task = makers[seed % len(makers)]()
    problem = task.problem | {"objectives": {"y": "explore"}}
    study = run(problem, task.evaluator(seed), 10 * task.width, seed, "auto" if declared else "sobol")
    points, truth = zip(*((params, each["y"]) for params, each in task.sample(300, 10_000)), strict=True)
    return [np.log10(np.sqrt(np.mean((study.predict(points)["y"] - truth) ** 2)) / np.std(truth))]


def feasible(declared: bool, seed: int) -> list[float]:
    """A twentieth of the space meets a specification, against Sobol's design."""
    f, _ = surface(3, seed)
    limit = float(np.quantile(f(spread(3)), 0.05))
    problem = {"parameters": cube(3), "outcome_constraints": [f"y <= {limit!r}"]}
    study = run(problem, lambda p: f(row(p, 3)), 40, seed, "auto" if declared else "sobol")
    found = np.reshape(
        [row(trial.params, 3) for trial in study.trials if trial.values["y"] <= limit], (-1, 3)
    )
    gaps = cdist(spread(3)[f(spread(3)) <= limit], found).min(axis=1, initial=1.0)
    return [1 - len(found) / 40, gaps.mean()]


class Claim(NamedTuple):
    losses: Callable[[bool, int], list[float]]
    measures: tuple[str, ...]  # a name for each loss


CLAIMS = {
    "bounds": Claim(bounded_search, ("points short of the best yield, over trials 11 to 30",)),
    "predictions": Claim(bounded_predictions, ("error of predicted yields", "width of their intervals")),
    "censoring": Claim(censoring, ("regret of the answer",)),
    "binary": Claim(binary, ("regret of the best pass", "share of trials that fail")),
    "formula": Claim(formula, ("root of the least misfit",)),
    "context": Claim(context, ("regret of the answer for a humidity",)),
    "lots": Claim(lots, ("regret of the answer",)),
    "tolerance": Claim(tolerance, ("points lost by the answer, as held",)),
    "weights": Claim(weights, ("1 − the best desirability",)),
    "explore": Claim(explore, ("log₁₀ of the error of predictions",)),
    "feasible": Claim(feasible, ("share of trials that miss", "distance to the nearest hit")),
}


def losses(claim: str, declared: bool, seed: int) -> list[float]:
    return [float(each) for each in CLAIMS[claim].losses(declared, seed)]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--claims", nargs="+", choices=CLAIMS, default=list(CLAIMS))
    add_seeds(parser, 30)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)

    def table() -> Any:
        for name in args.claims:
            ((without, declared),) = store.grid(losses, claim=[name], declared=[False, True], seed=seeds)
            for measure, plain, ours in zip(CLAIMS[name].measures, without.T, declared.T, strict=True):
                gain = f"{np.mean(plain - ours):.3g} ± {stats.sem(plain - ours):.2g}"
                yield [name, measure, plain.mean(), ours.mean(), gain]

    print_table(
        f"Means over {len(seeds)} seeds, where less is better, and the paired gain with its standard error.",
        ["task", "measure", "without", "declared", "gain"],
        table(),
    )
