"""Timing asks in the middle of a run."""

import gc
from dataclasses import dataclass
from time import perf_counter

from benchmarks.harness.optimisers import Timeable
from benchmarks.harness.tasks import Task

STEPS = 10


@dataclass(frozen=True)
class Case:
    """A task, how many results are known, and how many points each ask is for."""

    task: Task
    results: int
    batch: int = 1

    @property
    def label(self) -> str:
        counts = {"{} objectives": len(self.task.objectives), "{} constraints": len(self.task.constraints)}
        counts["batch of {}"] = self.batch
        details = [text.format(count) for text, count in counts.items() if count > 1]
        return ", ".join([f"{self.results:,} × {len(self.task.parameters):,}", *details])


def time_asks(optimiser: Timeable, case: Case, *, min_steps: int, cap: float) -> list[float]:
    """Seconds for each of `STEPS` consecutive asks, or of as few as `min_steps` once they total `cap`.

    Average these: a median would hide the occasional cold fit among the warm ones.
    """
    optimiser.add(case.task.sample(case.results, seed=0))
    evaluate = case.task.evaluator(seed=1)

    def step() -> float:
        start = perf_counter()
        trials = optimiser.ask(case.batch)
        seconds = perf_counter() - start
        if len(trials) != case.batch:
            raise RuntimeError(f"{case.label}: asked for {case.batch} points and got {len(trials)}.")
        # Keep one result a step. Ten whole batches would leave the case far larger than its label.
        kept, *dropped = trials
        optimiser.tell(kept, evaluate(trials[kept]))
        for trial in dropped:
            optimiser.drop(trial)
        return seconds

    step()  # pays for imports and compilation
    gc.collect()  # or the first full collection after those imports would land on one ask
    times: list[float] = []
    while len(times) < min_steps or (len(times) < STEPS and sum(times) < cap):
        times.append(step())
    if not optimiser.used_model():
        raise RuntimeError(f"{case.label}: {type(optimiser).__name__} proposed points without its model.")
    return times
