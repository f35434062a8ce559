"""Every recipe timed through Python and through `bostrat run`, on a small and a large problem."""

import json
import logging
import math
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import bostrat
from benchmarks.harness.processes import OutOfTime, cpu_limit
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.store import Store

ASKS = 2


class Size(NamedTuple):
    results: int
    reals: int
    batch: int


SIZES = {"small": Size(20, 2, 1), "large": Size(400, 28, 4)}


def objective(params: dict[str, Any]) -> dict[str, float]:
    """A function that no default was chosen on."""
    x = [value for name, value in params.items() if name.startswith("x")]
    loss = sum(math.sin(3 * a + b) * a / (1 + i) for i, (a, b) in enumerate(zip(x, x[::-1], strict=True)))
    loss += abs(params["layers"] - 3) / 8 + (params["kind"] == "b") * x[0] + 1 / params.get("epochs", 27)
    return {"loss": loss, "gain": sum(x) / len(x) + loss / 2}


def problem_for(recipe: str, size: Size) -> dict[str, Any]:
    """The plainest problem that the recipe serves."""
    parameters = {f"x{i}": {"type": "real", "bounds": [0, 1]} for i in range(size.reals)} | {
        "layers": {"type": "integer", "bounds": [1, 8]},
        "kind": {"type": "categorical", "values": ["a", "b", "c"]},
    }
    plain = {"parameters": parameters, "objectives": {"loss": "minimize"}}
    plain |= {"batch_size": size.batch, "budget": ASKS * size.batch}
    several = plain | {"objectives": {"loss": "minimize", "gain": "maximize"}}
    epochs = {"epochs": {"type": "integer", "bounds": [1, 27], "fidelity": 27}}
    staged = plain | {"parameters": parameters | epochs, "cost": "epochs"}
    belief = {"deviation": 1, "lengthscale": 2, "mean": 0}
    safety = {"start": [], "prior": {"loss": belief, "gain": belief}}
    safe = plain | {"outcome_constraints": ["gain <= 2"], "noise": 0.05, "safety": safety}
    kinds = (
        plain,
        several,
        staged,
        plain | {"cost": "layers"},
        safe,
        plain | {"objectives": {"loss": "compare"}},
        plain | {"objectives": {"loss": {"goal": "minimize", "weight": 2}, "gain": "maximize"}},
        plain | {"objectives": {"loss": "explore"}},
    )
    return next(each for each in kinds if serves(recipe, each))


def serves(recipe: str, problem: dict[str, Any]) -> bool:
    try:
        bostrat.Study(problem, recipe)
    except bostrat.SpecError:
        return False
    return True


def prepare(recipe: str, size: Size, record: Path) -> None:
    """A record with earlier results, and whatever else the recipe learns from."""
    problem = problem_for(recipe, size)
    study = bostrat.Study(problem | {"budget": None}, "random" if recipe == "eubo" else recipe, 0, record)
    if recipe == "eubo":
        trials = study.ask(size.results)
    else:
        earlier = bostrat.Study(problem | {"safety": None}, "random", seed=1).ask(size.results)
        trials = study.add([trial.params | objective(trial.params) for trial in earlier])
    for pair in pairwise(trials) if recipe in ("eubo", "bope") else ():
        study.compare(*sorted(pair, key=lambda trial: objective(trial.params)["loss"]))
    if recipe == "multitask":
        study.borrow([trial.params | {"loss": trial.values["gain"]} for trial in trials])


def measure(recipe: str, size_name: str, cap: float) -> list[Cell]:
    """Seconds for the same run in this process, which has loaded the engine, and as a command."""
    size = SIZES[size_name]
    problem = problem_for(recipe, size) | ({"budget": None} if recipe == "eubo" else {})
    with TemporaryDirectory() as folder:
        config, record, copy = (Path(folder, name) for name in ("run.yaml", "run.jsonl", "copy.jsonl"))
        prepare(recipe, size, record)
        study = bostrat.Study(problem, recipe, record=record)
        shutil.copy(record, copy)
        start = perf_counter()
        try:
            with cpu_limit(cap):
                if study.problem.compared:
                    study = bostrat.Study.load(copy)
                    for _ in range(ASKS):
                        study.compare(*study.pair())
                else:
                    study = bostrat.optimize(objective, problem, recipe, record=copy)
        except OutOfTime:
            return [f"over {cap:g}", None]
        in_python = perf_counter() - start
        if study.fallbacks or study.budget_used < ASKS:
            raise RuntimeError(f"{recipe} did not do its work: {study.fallbacks or study.ending}")
        evaluate = {"function": "benchmarks.speed.interfaces:objective"}
        settings = {"problem": problem, "recipe": recipe, "evaluate": evaluate, "record": record.name}
        config.write_text(json.dumps(settings))
        words = ["compare", "-n", str(ASKS)] if study.problem.compared else ["run"]
        start = perf_counter()
        subprocess.run(
            [sys.executable, "-m", "bostrat", *words, config],
            input=b"1\n" * ASKS,
            check=True,
            capture_output=True,
        )
        return [in_python, perf_counter() - start]


def add_arguments(parser: ArgumentParser) -> None:
    names = bostrat.list_recipes()
    usual = [name for name in names if name != "saasbo"]  # the cap crashes JAX; name it with a large --cap
    parser.add_argument("--recipes", nargs="+", choices=names, default=usual, metavar="NAME")
    parser.add_argument("--cap", type=float, default=30.0, help="CPU seconds for one run")


def report(args: Namespace, store: Store) -> None:
    logging.disable(logging.WARNING)  # of each amendment
    if not args.stored:
        bostrat.optimize(objective, problem_for("auto", SIZES["small"]), budget=7)  # loads the engine

    def row(recipe: str) -> list[Cell]:
        times = (store.result(measure, recipe=recipe, size_name=size, cap=args.cap) for size in SIZES)
        return [f"`{recipe}`", *chain.from_iterable(times)]

    sizes = " and ".join(f"{s.results} × {s.reals + 2} in batches of {s.batch}" for s in SIZES.values())
    print_table(
        f"Seconds to resume a record and make {ASKS} asks, at {sizes} (results × mixed inputs). "
        "The command also starts Python, imports torch, recommends a point and checks the model.",
        ["recipe", *(f"{size}, {way}" for size in SIZES for way in ("Python", "command"))],
        map(row, args.recipes),
    )
