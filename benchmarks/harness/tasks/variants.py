"""Harder tasks made from plain ones, with the same optimum."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from benchmarks.harness.tasks.parameters import Range
from benchmarks.harness.tasks.task import Row, Task, box


def noisy(task: Task, noise: float) -> Task:
    return replace(task, name=f"{task.name}, noise {noise}", noise=noise)


def with_outliers(task: Task, share: float, size: float) -> Task:
    return replace(task, name=f"{task.name}, {share:.0%} outliers", outliers=(share, size))


def squeezed(task: Task) -> Task:
    """Each input as if it needed a log scale: most of the function lies near the lower bound."""

    def function(row: Row) -> Sequence[float]:
        (params,) = task.decode(np.array([row]) ** 0.25)
        return task.function(tuple(params.values()))

    inputs = box([(0.0, 1.0)] * task.width)
    return replace(task, name=f"{task.name}, squeezed", parameters=inputs, function=function)


def displaced(task: Task, by: float, seed: int) -> Task:
    """A related task, whose optimum is not known: each input is moved by up to this share of its range."""
    error = torch.from_numpy(np.random.default_rng([seed, 2]).uniform(-by, by, size=task.width))

    def function(row: Row) -> Sequence[float]:
        (params,) = task.decode(task.encode([dict(zip(task.parameters, row, strict=True))]) + error)
        return task.function(tuple(params.values()))

    return replace(task, function=function, optimum=math.nan)


def hidden(task: Task, dim: int, seed: int) -> Task:
    """The task on inputs drawn from `dim`; the others have no effect."""
    active = np.random.default_rng(seed).choice(dim, size=len(task.parameters), replace=False).tolist()
    inputs = box([(0.0, 1.0)] * dim)
    inputs |= {f"x{i}": each for i, each in zip(active, task.parameters.values(), strict=True)}
    return replace(
        task,
        name=f"{task.name} in {dim}",
        parameters=inputs,
        function=lambda row: task.function(tuple(row[i] for i in active)),
    )


def in_ball(task: Task, centre: float, radius: float) -> Task:
    """Feasible within `radius` of the point with every input at `centre`. That must include the optimum."""
    return replace(
        task,
        name=f"{task.name} in a ball",
        function=lambda row: [*task.function(row), sum((x - centre) ** 2 for x in row) - radius**2],
        constraints=("c0",),
    )


def crashing(task: Task, where: Callable[[Row], bool]) -> Task:
    """No result at all in a region, which must not include the optimum."""
    return replace(
        task,
        name=f"{task.name}, crashing",
        function=lambda row: [math.nan] if where(row) else task.function(row),
    )


def coarsened(task: Task, seed: int) -> Task:
    """Add a fidelity. Cheaper models are more displaced, by up to a tenth of each input's range."""
    error = torch.from_numpy(np.random.default_rng([seed, 1]).uniform(-0.1, 0.1, size=task.width))

    def function(row: Row) -> Sequence[float]:
        *inputs, fidelity = row
        X = task.encode([dict(zip(task.parameters, inputs, strict=True))])
        (displaced,) = task.decode(X + (1 - fidelity) * error)
        return task.function(tuple(displaced.values()))

    inputs = task.parameters | {"s": Range(0.1, 1.0)}
    return replace(task, name=f"{task.name}, coarsened", parameters=inputs, function=function, fidelity="s")
