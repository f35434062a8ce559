"""A function to optimise, and the regret of points on it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import moocore
import numpy as np
import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from benchmarks.harness.tasks.parameters import Parameter, Range, Value

Params = dict[str, Value]
Outcomes = dict[str, float]
Result = tuple[Params, Outcomes]
Row = tuple[Value, ...]  # a value for each parameter, in order


@dataclass(frozen=True)
class Task:
    """A function, its inputs, and the best that can be reached on it."""

    name: str
    parameters: dict[str, Parameter]
    function: Callable[[Row], Sequence[float]]  # the outcomes without noise; NaN for a crash
    optimum: float  # the least feasible value or a bound on it, or the greatest hypervolume
    objectives: tuple[str, ...] = ("y",)
    constraints: tuple[str, ...] = ()
    reference: tuple[float, ...] = ()  # of the hypervolume, for several objectives
    noise: float = 0.0  # standard deviation; optimisers are not told it
    outliers: tuple[float, float] | None = None  # how often a result is far off, and by what deviation
    fidelity: str | None = None  # the last input, which is also the cost; its target is 1
    candidates: tuple[Params, ...] = ()  # the rows of a table, for optimisers that can take them

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.objectives + self.constraints

    @property
    def width(self) -> int:
        """The dimension of the unit cube that encodes the inputs."""
        return sum(parameter.width for parameter in self.parameters.values())

    @property
    def problem(self) -> dict[str, Any]:
        """The task as `bostrat.Problem.from_dict` takes it."""
        problem: dict[str, Any] = {
            "parameters": {name: parameter.spec for name, parameter in self.parameters.items()},
            "objectives": dict.fromkeys(self.objectives, "minimize"),
        }
        for name, reference in zip(self.objectives, self.reference, strict=False):
            problem["objectives"][name] = {"goal": "minimize", "reference": reference}
        if self.constraints:
            problem["outcome_constraints"] = [f"{name} <= 0" for name in self.constraints]
        if self.fidelity:
            problem["parameters"][self.fidelity]["fidelity"] = 1.0
            problem["cost"] = self.fidelity
        if self.candidates:
            problem["candidates"] = list(self.candidates)
        return problem

    def at_target(self) -> Self:
        """The task without its cheaper fidelities."""
        if not self.fidelity:
            return self
        inputs = {name: each for name, each in self.parameters.items() if name != self.fidelity}
        return replace(
            self, parameters=inputs, function=lambda row: self.function((*row, 1.0)), fidelity=None
        )

    def cost(self, params: Params) -> float:
        return float(params[self.fidelity]) if self.fidelity else 1.0

    def encode(self, points: Iterable[Params]) -> Tensor:
        items = self.parameters.items()
        rows = [[x for name, each in items for x in each.encode(point[name])] for point in points]
        return torch.tensor(rows, dtype=torch.float64)

    def decode(self, X: Tensor | np.ndarray) -> list[Params]:
        edges = accumulate((each.width for each in self.parameters.values()), initial=0)
        columns = list(zip(self.parameters.items(), pairwise(edges), strict=True))
        return [{name: each.decode(x[a:b]) for (name, each), (a, b) in columns} for x in X.tolist()]

    def evaluator(self, seed: int) -> Callable[[Params], Outcomes]:
        """The function as an optimiser sees it, with seeded noise."""
        rng = np.random.default_rng(seed)

        def evaluate(params: Params) -> Outcomes:
            noise = self.outliers[1] if self.outliers and rng.random() < self.outliers[0] else self.noise
            return dict(zip(self.outcomes, rng.normal(self._true(params), noise).tolist(), strict=True))

        return evaluate

    def sample(self, n: int, seed: int) -> list[Result]:
        """Results at `n` Sobol points."""
        evaluate = self.evaluator(seed)
        X = SobolEngine(self.width, scramble=True, seed=seed).draw(n, dtype=torch.float64)
        return [(params, evaluate(params)) for params in self.decode(X)]

    def regret(self, points: Sequence[Params]) -> float:
        """How far the best of `points` falls short of the optimum, noise-free and at the target fidelity."""
        target = {self.fidelity: 1.0} if self.fidelity else {}
        values = np.reshape([self._true(point | target) for point in points], (-1, len(self.outcomes)))
        objectives, constraints = np.hsplit(values, [len(self.objectives)])
        feasible = objectives[(constraints <= 0).all(axis=1) & np.isfinite(values).all(axis=1)]
        if self.reference:
            return self.optimum - float(moocore.hypervolume(feasible, ref=self.reference))
        return float(feasible.min(initial=math.inf)) - self.optimum

    def _true(self, params: Params) -> Sequence[float]:
        return self.function(tuple(params[name] for name in self.parameters))


def box(bounds: Iterable[Sequence[float]]) -> dict[str, Parameter]:
    """Real inputs named x0, x1 and so on."""
    return {f"x{i}": Range(low, high) for i, (low, high) in enumerate(bounds)}
