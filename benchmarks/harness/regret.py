"""One whole run of an optimiser, as a curve: the regret after each evaluation, or each unit of cost."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from benchmarks.harness.optimisers import OPTIMISERS, Bostrat, Optimiser
from benchmarks.harness.processes import cpu_limit
from benchmarks.harness.suites import Scenario
from benchmarks.harness.tasks import Params, Task

Curve = list[float]  # infinite while nothing is feasible
History = Iterator[list[Params]]  # at each unit of cost, the points evaluated so far

RECOMMEND_EVERY = 5  # evaluations, with noise: a recommendation may cost a fit


def bostrat_curve(scenario: Scenario, seed: int, recipe: Any = "auto") -> Curve:
    return _curve(Bostrat, scenario.task(seed), scenario, seed, cap=None, recipe=recipe)


def peer_curve(name: str, scenario: Scenario, seed: int, cap: float | None = None) -> Curve:
    """Peers run at the target fidelity. Raises `OutOfTime` after `cap` seconds of CPU time."""
    return _curve(OPTIMISERS[name], scenario.task(seed).at_target(), scenario, seed, cap)


def _curve(
    kind: type[Optimiser], task: Task, scenario: Scenario, seed: int, cap: float | None, **options: Any
) -> Curve:
    task = replace(task, function=cache(task.function))  # scoring returns to every point many times
    batch_size = 1 if scenario.asynchronous else scenario.workers
    optimiser = kind(task, seed, budget=scenario.budget, batch_size=batch_size, **options)
    history = _simulate(optimiser, task, scenario, seed)
    if task.noise:
        regrets = _recommended(optimiser, task, history)
    elif task.fidelity:
        regrets = _confirmed(optimiser, task, history)
    else:
        regrets = map(task.regret, history)
    with cpu_limit(cap):
        # Peers' curves are rounded to keep them small, so all are: a tie must stay a tie.
        return [float(f"{regret:.4g}") for regret in regrets]


def _simulate(optimiser: Optimiser, task: Task, scenario: Scenario, seed: int) -> History:
    """Ask and tell on a simulated clock, pausing whenever the optimiser knows all that a unit has bought."""
    evaluate, durations = task.evaluator(seed), np.random.default_rng([seed, 2])
    running: list[tuple[float, int, Params]] = []
    points: list[Params] = []
    now = committed = spent = 0.0
    for unit in range(1, scenario.budget + 1):
        while spent < unit:
            free = min(scenario.workers - len(running), math.ceil(scenario.budget - committed))
            if free > 0 and (scenario.asynchronous or not running):
                for trial, params in optimiser.ask(free).items():
                    duration = durations.lognormal(sigma=0.75) if scenario.asynchronous else 1.0
                    heapq.heappush(running, (now + duration, trial, params))
                    committed += task.cost(params)
            if spent + task.cost(running[0][2]) > unit + 1e-9:
                break
            now, trial, params = heapq.heappop(running)
            outcomes = evaluate(params)
            if all(map(math.isfinite, outcomes.values())):
                optimiser.tell(trial, outcomes)
            else:
                optimiser.fail(trial)
            points.append(params)
            spent += task.cost(params)
        yield points


def _recommended(optimiser: Optimiser, task: Task, history: History) -> Iterator[float]:
    """With noise a user cannot see which point was best, so the optimiser's own choice is scored."""
    regret = math.inf
    for points in history:
        if len(points) == 1 or len(points) % RECOMMEND_EVERY == 0:
            regret = task.regret([optimiser.recommend()])
        yield regret


def _confirmed(optimiser: Optimiser, task: Task, history: History) -> Iterator[float]:
    """Only the target fidelity counts. What cheaper ones recommend counts after the unit it costs to try."""
    recommended: list[Params] = []
    for points in history:
        at_target = [point for point in points if task.cost(point) == 1]
        yield task.regret(at_target + recommended)
        if len(at_target) < len(points):
            recommended = [optimiser.recommend()]
