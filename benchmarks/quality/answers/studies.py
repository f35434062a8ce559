"""Studies whose truth is known, each drawn from a seed."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

import bostrat
from benchmarks.harness.suites import SETS
from benchmarks.quality.answers.functions import RUGGED, SMOOTH, Function, learning_curve

EPOCHS = 30


@dataclass(frozen=True)
class Case:
    problem: dict[str, Any]
    truth: Function
    measure: Callable[[np.ndarray], float]
    rng: np.random.Generator
    searched: bool = True
    """Whether `auto` chooses the trials; if not, they are earlier results at random points."""

    def study(self) -> bostrat.Study:
        seed = int(self.rng.integers(2**32))
        if self.searched:
            return bostrat.optimize(lambda params: self.measure(self.row(params)), self.problem, seed=seed)
        study = bostrat.Study(self.problem, seed=seed)
        study.add(each | {"y": self.measure(self.row(each))} for each in self.points(self.problem["budget"]))
        return study

    def row(self, params: dict[str, float]) -> np.ndarray:
        return np.array([params[name] for name in self.problem["parameters"]])

    def points(self, n: int) -> list[dict[str, float]]:
        draws = {
            name: self.rng.integers(1, EPOCHS + 1, n) if name == "epochs" else self.rng.random(n)
            for name in self.problem["parameters"]
        }
        return [{name: column[at].item() for name, column in draws.items()} for at in range(n)]


def draw(kind: str, set_name: str, seed: int) -> Case:
    """Families and numbers of inputs take turns, so that each is met equally often."""
    rng = np.random.default_rng([SETS.index(set_name), [*KINDS].index(kind), seed])
    return KINDS[kind](set_name, seed, rng)


def _problem(d: int, rng: np.random.Generator, least: int = 15, most: int = 50) -> dict[str, Any]:
    return {
        "parameters": {f"x{i}": {"type": "real", "bounds": [0, 1]} for i in range(d)},
        "objectives": {"y": "minimize"},
        "budget": int(rng.integers(least, most + 1)),
        "batch_size": int(rng.choice([1, 1, 4])),
    }


def _standard(
    families: tuple[Any, ...], seed: int, most: int, rng: np.random.Generator
) -> tuple[int, Function]:
    """A function with a deviation of 1 over its inputs."""
    d = 1 + seed // len(families) % most
    function = families[seed % len(families)](d, rng)
    spread = function(rng.random((1000, d))).std()
    return d, lambda X: function(X) / spread


def _noisy(truth: Function, deviation: Function | float, rng: np.random.Generator) -> Callable[..., float]:
    return lambda x: float(truth(x) + rng.normal(0, deviation(x) if callable(deviation) else deviation))


def _rugged(set_name: str, seed: int, rng: np.random.Generator) -> Case:
    d, truth = _standard(RUGGED[set_name], seed, 6, rng)
    return Case(_problem(d, rng), truth, _noisy(truth, 0, rng), rng)


def _smooth(set_name: str, seed: int, rng: np.random.Generator) -> Case:
    d, truth = _standard(SMOOTH[set_name], seed, 6, rng)
    return Case(_problem(d, rng), truth, _noisy(truth, 0, rng), rng)


def _even(set_name: str, seed: int, rng: np.random.Generator) -> Case:
    d, truth = _standard(SMOOTH[set_name], seed, 10, rng)
    return Case(_problem(d, rng), truth, _noisy(truth, rng.uniform(0.1, 0.7), rng), rng, rng.random() < 0.5)


def _uneven(set_name: str, seed: int, rng: np.random.Generator) -> Case:
    """The noise grows tenfold along an input, or with the value itself."""
    d, truth = _standard(SMOOTH[set_name], seed, 10, rng)
    top, least, by_value = rng.uniform(0.4, 1.2), truth(rng.random((1000, d))).min(), rng.random() < 0.3

    def deviation(x: np.ndarray) -> np.ndarray:
        return top * (0.1 + 0.9 * (np.clip((truth(x) - least) / 4, 0, 1) if by_value else x[0]))

    return Case(_problem(d, rng), truth, _noisy(truth, deviation, rng), rng, rng.random() < 0.5)


def _fidelities(set_name: str, seed: int, rng: np.random.Generator) -> Case:
    (d, final), curve = _standard(SMOOTH[set_name], seed, 5, rng), learning_curve(set_name, rng)
    height, tilt, problem = rng.uniform(0.5, 4), rng.uniform(0, 1), _problem(d, rng)
    problem["parameters"]["epochs"] = {"type": "integer", "bounds": [1, EPOCHS], "fidelity": EPOCHS}
    problem |= {
        "cost": "epochs",
        "cost_budget": EPOCHS * int(rng.integers(6, 13)),
        "budget": 50,
        "batch_size": 1,
    }

    def truth(X: np.ndarray) -> np.ndarray:
        return final(X[..., :-1]) + height * curve(X[..., -1] / EPOCHS) * (1 + tilt * (X[..., 0] - 0.5))

    return Case(problem, truth, _noisy(truth, rng.uniform(0.02, 0.3), rng), rng)


def _nothing(set_name: str, seed: int, rng: np.random.Generator) -> Case:
    def truth(X: np.ndarray) -> np.ndarray:
        return np.zeros(X.shape[:-1])

    return Case(_problem(1 + seed % 10, rng), truth, _noisy(truth, 1, rng), rng, rng.random() < 0.5)


def _drift(set_name: str, seed: int, rng: np.random.Generator) -> Case:
    """Results depend on time alone, and move by 4 to 25 deviations of the noise."""
    problem, size, clock = _problem(1 + seed % 10, rng), rng.uniform(4, 25) * rng.choice([-1, 1]), count()
    shapes = {"tuning": (lambda t: t, lambda t: t**2), "test": (np.sqrt, lambda t: np.tanh(4 * t - 2) / 2)}
    shape = shapes[set_name][seed // 10 % 2]

    def measure(_: np.ndarray) -> float:
        return float(size * shape(next(clock) / problem["budget"]) + rng.normal())

    return Case(problem, lambda X: np.zeros(X.shape[:-1]), measure, rng, rng.random() < 0.75)


def _learnable(set_name: str, seed: int, rng: np.random.Generator) -> Case:
    d, truth = _standard(SMOOTH[set_name], seed, 4, rng)
    problem = _problem(d, rng, 10 + 8 * d, 30 + 8 * d)
    return Case(problem, truth, _noisy(truth, rng.uniform(0.1, 0.5), rng), rng, rng.random() < 0.5)


KINDS = {
    "rugged": _rugged,
    "smooth": _smooth,
    "even noise": _even,
    "uneven noise": _uneven,
    "fidelities": _fidelities,
    "pure noise": _nothing,
    "drift": _drift,
    "learnable": _learnable,
}
