"""The tasks of the evaluations benchmark. Decide on the tuning set; run the test set only to publish it.

The sets share no function, nor a rotated or rescaled form of one. A scenario's name and budget are the
key to its kept traces, so rename any that you change.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.harness.tasks import Task, learners, synthetic, tables
from benchmarks.harness.tasks.variants import coarsened, crashing, hidden, in_ball, noisy

SETS = ("tuning", "test")
SUITES = (
    "plain",
    "noisy",
    "high-dimensional",
    "batch",
    "constrained",
    "multi-objective",
    "multi-fidelity",
    "real",
)


@dataclass(frozen=True)
class Scenario:
    """A task, and how its evaluations are spent."""

    suite: str
    name: str
    task: Callable[[int], Task]  # by seed, which may move the optimum
    budget: int  # in evaluations at the target fidelity
    workers: int = 1
    asynchronous: bool = False  # a worker starts again without waiting for the rest of its batch
    table: Path | None = None  # the file that the task reads
    molecules: bool = False  # the table has some

    @property
    def geometric(self) -> bool:
        """How seeds are averaged: regret geometrically, hypervolume and feasible value arithmetically."""
        return self.suite not in ("constrained", "multi-objective")


def scenarios(which: str, data: Path | str = "data") -> dict[str, Scenario]:
    """The scenarios of a set by name. `data` is the folder of the tables."""
    listed = {"tuning": _tuning, "test": _test}[which](Path(data))
    return {scenario.name: scenario for scenario in listed}


def hidden_hartmann(dim: int) -> Scenario:
    return Scenario("high-dimensional", f"hartmann-6-in-{dim}", partial(synthetic.hidden_hartmann, dim), 80)


def _tuning(data: Path) -> Iterator[Scenario]:
    for number, dim in [(2, 4), (6, 5), (7, 5), (8, 4), (13, 6), (15, 3), (17, 8), (21, 4)]:
        yield _bbob(number, dim, 50)
    plain = partial(Scenario, "plain")
    yield plain("branin", lambda _: synthetic.branin(), 30)
    yield plain("hartmann-6", lambda _: synthetic.hartmann(), 50)
    yield plain("levy-10", partial(synthetic.levy, 10), 60)
    yield plain("michalewicz-5", lambda _: synthetic.michalewicz(5), 50)
    yield plain("styblinski-tang-4", lambda _: synthetic.styblinski_tang(4), 50)

    noise = partial(Scenario, "noisy")
    yield noise("branin-noisy", lambda _: noisy(synthetic.branin(), 3.0), 40)
    yield noise("hartmann-6-noisy", lambda _: noisy(synthetic.hartmann(), 0.15), 60)
    yield noise("ackley-4-noisy", lambda seed: noisy(synthetic.ackley(4, seed), 0.5), 50)
    yield noise("levy-5-noisy", lambda seed: noisy(synthetic.levy(5, seed), 2.0), 50)

    high = partial(Scenario, "high-dimensional")
    yield hidden_hartmann(20)
    yield hidden_hartmann(50)
    yield high("branin-in-100", lambda seed: hidden(synthetic.branin(), 100, seed), 60)
    yield high("levy-30", partial(synthetic.levy, 30), 60)

    batch = partial(Scenario, "batch")
    yield batch("hartmann-6-batch-4", lambda _: synthetic.hartmann(), 48, workers=4)
    yield batch("levy-6-batch-16", partial(synthetic.levy, 6), 64, workers=16)
    yield batch("ackley-8-batch-128", partial(synthetic.ackley, 8), 384, workers=128)
    yield batch("bbob-8-in-4-async-4", partial(synthetic.bbob, 8, 4), 40, workers=4, asynchronous=True)

    limited = partial(Scenario, "constrained")
    yield limited("hartmann-6-constrained", lambda _: synthetic.constrained_hartmann(), 40)
    yield limited("welded-beam", lambda _: synthetic.welded_beam(), 40)
    yield limited("ackley-5-in-ball", lambda seed: in_ball(synthetic.ackley(5, seed), 1.5, 4.0), 40)
    yield limited(
        "hartmann-6-crashing", lambda _: crashing(synthetic.hartmann(), lambda x: x[2] + x[5] > 1.2), 50
    )

    several = partial(Scenario, "multi-objective")
    yield several("branin-currin", lambda _: synthetic.branin_currin(), 30)
    yield several("dtlz2-6-objectives-2", partial(synthetic.dtlz2, 6, 2), 40)
    yield several("dtlz2-5-objectives-3", partial(synthetic.dtlz2, 5, 3), 40)
    yield several("dtlz2-6-objectives-4", partial(synthetic.dtlz2, 6, 4), 30)

    fidelity = partial(Scenario, "multi-fidelity", budget=30)
    yield fidelity("hartmann-6-augmented", lambda _: synthetic.multi_fidelity_hartmann())
    yield fidelity("branin-augmented", lambda _: synthetic.multi_fidelity_branin())
    yield fidelity("levy-5-coarsened", lambda seed: coarsened(synthetic.levy(5, seed), seed))

    yield _table("direct-arylation", tables.DIRECT_ARYLATION, data, 40)
    yield _table("crossed-barrel", tables.CROSSED_BARREL, data, 40)
    yield Scenario("real", "svr-diabetes", learners.svr, 40)
    yield Scenario("real", "tree-digits", learners.tree, 40)


def _test(data: Path) -> Iterator[Scenario]:
    for number, dim in [(12, 5), (14, 10), (16, 3), (20, 4)]:
        yield _bbob(number, dim, 40)
    plain = partial(Scenario, "plain")
    yield plain("camel", synthetic.camel, 30)
    yield plain("shekel", synthetic.shekel, 40)

    noise = partial(Scenario, "noisy")
    yield noise("camel-noisy", lambda seed: noisy(synthetic.camel(seed), 0.3), 30)
    yield noise("griewank-6-noisy", lambda seed: noisy(synthetic.griewank(6, seed), 10.0), 40)
    yield noise("bbob-14-in-4-noisy", lambda seed: noisy(synthetic.bbob(14, 4, seed), 1.0), 40)

    high = partial(Scenario, "high-dimensional", budget=60)
    yield high("griewank-20", partial(synthetic.griewank, 20))
    yield high("powell-4-in-30", lambda seed: hidden(synthetic.powell(4, seed), 30, seed))
    yield high("camel-in-100", lambda seed: hidden(synthetic.camel(seed), 100, seed))

    batch = partial(Scenario, "batch")
    yield batch("bbob-11-in-4-batch-4", partial(synthetic.bbob, 11, 4), 32, workers=4)
    yield batch("bbob-24-in-5-batch-16", partial(synthetic.bbob, 24, 5), 48, workers=16)
    yield batch("dixon-price-8-batch-128", partial(synthetic.dixon_price, 8), 384, workers=128)
    yield batch("griewank-5-async-4", partial(synthetic.griewank, 5), 32, workers=4, asynchronous=True)

    limited = partial(Scenario, "constrained", budget=30)
    yield limited("gramacy", lambda _: synthetic.gramacy())
    yield limited("spring", lambda _: synthetic.spring())
    yield limited(
        "griewank-4-crashing", lambda seed: crashing(synthetic.griewank(4, seed), lambda x: sum(x) > 100)
    )

    several = partial(Scenario, "multi-objective", budget=30)
    yield several("zdt3-4", lambda _: synthetic.zdt3(4))
    yield several("vehicle-safety", lambda _: synthetic.vehicle_safety())
    yield several("car-side-impact", lambda _: synthetic.car_side_impact())

    fidelity = partial(Scenario, "multi-fidelity", budget=30)
    yield fidelity("griewank-8-coarsened", lambda seed: coarsened(synthetic.griewank(8, seed), seed))
    yield fidelity("dixon-price-4-coarsened", lambda seed: coarsened(synthetic.dixon_price(4, seed), seed))
    yield fidelity("bbob-14-in-5-coarsened", lambda seed: coarsened(synthetic.bbob(14, 5, seed), seed))

    yield _table("buchwald-hartwig", tables.BUCHWALD_HARTWIG, data, 30)
    yield _table("silver-nanoparticles", tables.SILVER_NANOPARTICLES, data, 30)
    yield Scenario("real", "mlp-digits", learners.mlp, 30)
    yield Scenario("real", "boosting-breast-cancer", learners.boosting, 30)


def _bbob(number: int, dim: int, budget: int) -> Scenario:
    return Scenario("plain", f"bbob-{number}-in-{dim}", partial(synthetic.bbob, number, dim), budget)


def _table(name: str, table: tables.Table, data: Path, budget: int) -> Scenario:
    return Scenario(
        "real",
        name,
        lambda _: tables.look_up(table, data),
        budget,
        table=data / table.file,
        molecules=table.molecules,
    )
