"""A `permutation` against random orders, on routing, scheduling and assignment."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import bostrat
from benchmarks.harness.arguments import add_seeds, chosen_seeds
from benchmarks.harness.report import print_table
from benchmarks.harness.scores import Pair, score
from benchmarks.harness.store import Store

BUDGET, SHUFFLES = 60, 200

Array = NDArray[np.float64]
Cost = Callable[[NDArray[np.int64]], Array]  # of each row, which has the items from first to last


def tour(items: int, rng: np.random.Generator) -> Cost:
    """The length of a round trip through cities in a square."""
    distances = _distances(items, rng)
    return lambda orders: distances[orders, np.roll(orders, 1, axis=1)].sum(axis=1)


def flow_shop(items: int, rng: np.random.Generator) -> Cost:
    """When the last job leaves the last of five machines."""
    times = rng.uniform(1, 99, (5, items))

    def makespan(orders: NDArray[np.int64]) -> Array:
        done = np.zeros(orders.shape)
        for machine in times:
            busy = machine[orders].cumsum(axis=1)
            done = busy + np.maximum.accumulate(done - busy + machine[orders], axis=1)
        return done[:, -1]

    return makespan


def tardiness(items: int, rng: np.random.Generator) -> Cost:
    """The weighted time by which the jobs of one machine miss their dates."""
    times, weights = rng.uniform(1, 100, items), rng.uniform(1, 10, items)
    due = rng.uniform(0.1, 0.7, items) * times.sum()
    return lambda orders: (weights[orders] * (times[orders].cumsum(axis=1) - due[orders]).clip(0)).sum(axis=1)


def assignment(items: int, rng: np.random.Generator) -> Cost:
    """Flow times distance, with facilities at sites in a square. The sites' order means nothing."""
    distances, flows = _distances(items, rng), rng.exponential(size=(items, items))
    flows *= rng.random((items, items)) < 0.4
    return lambda orders: (flows[orders[:, :, None], orders[:, None, :]] * distances).sum(axis=(1, 2))


def _distances(items: int, rng: np.random.Generator) -> Array:
    places = rng.random((items, 2))
    return np.linalg.norm(places[:, None] - places, axis=2)


TASKS = {
    "tour of 10": (tour, 10),
    "tour of 20": (tour, 20),
    "flow shop of 10": (flow_shop, 10),
    "tardiness of 15": (tardiness, 15),
    "tardiness of 30": (tardiness, 30),
    "assignment of 8": (assignment, 8),
}


def curves(task: str, recipe: str, seed: int) -> Array:
    """The least cost so far, of the recipe and on average of random orders, over a random order's mean."""
    (make, items), rng = TASKS[task], np.random.default_rng(seed)
    cost = make(items, rng)
    parameters = {"order": {"type": "permutation", "values": list(range(items))}}
    study = bostrat.Study({"parameters": parameters, "objectives": {"cost": "minimize"}}, recipe, seed)
    for _ in range(BUDGET):
        (trial,) = study.ask()
        study.tell(trial, cost(np.array([trial.params["order"]])).item())
    ours = np.minimum.accumulate([trial.values["cost"] for trial in study.trials])
    shuffled = cost(rng.random((SHUFFLES * BUDGET, items)).argsort()).reshape(SHUFFLES, BUDGET)
    return np.round([ours, np.minimum.accumulate(shuffled, axis=1).mean(axis=0)] / shuffled.mean(), 5)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--recipe", default="auto")
    add_seeds(parser, 10)


def report(args: Namespace, store: Store) -> None:
    seeds = chosen_seeds(args)
    runs = store.grid(curves, task=TASKS, recipe=[args.recipe], seed=seeds)[:, 0]
    pairs = [Pair(each[:, 0], each[:, 1], geometric=False) for each in runs]
    print_table(
        f"`{args.recipe}` against random orders: {BUDGET} evaluations on {len(seeds)} instances of each task "
        "(95% intervals).",
        ["task", "times fewer evaluations", "times lower final cost"],
        (
            [name, *map(str, score(chosen))]
            for name, chosen in [*zip(TASKS, ([pair] for pair in pairs), strict=True), ("all", pairs)]
        ),
    )
