"""Optimisers' runs on the scenarios: making those that the store lacks, and reading them back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product
from time import process_time
from typing import Any, Self

from benchmarks.harness.files import Key
from benchmarks.harness.origins import OURS
from benchmarks.harness.processes import OutOfTime
from benchmarks.harness.regret import Curve, bostrat_curve, peer_curve
from benchmarks.harness.store import Measurement, Store
from benchmarks.harness.suites import Scenario

CAP = 180.0  # seconds of CPU time for one run of a peer
TIMED_OUT, CRASHED = "timed out", "crashed"


@dataclass(frozen=True)
class Run:
    """A curve, or why there is none."""

    seconds: float | None = None  # of CPU time
    curve: Curve | None = None
    failure: str | None = None
    error: str | None = None

    @property
    def verdict(self) -> str:
        return f"{TIMED_OUT} at {self.seconds:g} s" if self.failure == TIMED_OUT else self.failure or ""

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if value is not None}
        if self.curve:  # as steps of [length, regret]
            fields["curve"] = [[len(list(step)), regret] for regret, step in groupby(self.curve)]
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        curve = [regret for length, regret in fields.get("curve", []) for _ in range(length)]
        return cls(**fields | {"curve": curve or None})


@dataclass(frozen=True)
class Traces:
    """One optimiser's runs on one scenario."""

    scenario: Scenario
    optimiser: str
    recipe: Any = "auto"  # for bostrat

    def key(self, seed: int) -> Key:
        recipe = {"recipe": self.recipe} if self.optimiser == OURS else {}
        return {"task": self.scenario.name, "budget": self.scenario.budget, **recipe, "seed": seed}

    def runs(self, store: Store, seeds: Iterable[int]) -> dict[int, Run]:
        found = {seed: store.find(self.optimiser, self.key(seed)) for seed in seeds}
        return {seed: Run.from_json(fields) for seed, fields in found.items() if fields}


def complete(store: Store, wanted: Sequence[Traces], seeds: Iterable[int], cap: float = CAP) -> None:
    """Make the runs that `wanted` lacks: seed by seed, so that an interrupted benchmark covers every task."""
    measurements = (
        Measurement(traces.key(seed), partial(_attempt, traces, seed, cap), traces.optimiser)
        for seed, traces in product(seeds, wanted)
    )
    store.complete(measurements, partial(_lacks, store, cap))


def _lacks(store: Store, cap: float, wanted: Measurement) -> bool:
    """Whether to make this run. One time-out under the same cap stands for the remaining seeds."""
    seed = wanted.key["seed"]
    runs = {
        row.key["seed"]: Run.from_json(row.result)
        for row in store.rows(wanted.optimiser)
        if row.key | {"seed": seed} == wanted.key
    }
    if any(run.failure == TIMED_OUT and (run.seconds or 0) >= cap for run in runs.values()):
        return False
    return seed not in runs or runs[seed].failure == TIMED_OUT


def _attempt(traces: Traces, seed: int, cap: float) -> dict[str, Any]:
    start = process_time()
    try:
        if traces.optimiser == OURS:
            curve = bostrat_curve(traces.scenario, seed, traces.recipe)
        else:
            curve = peer_curve(traces.optimiser, traces.scenario, seed, cap)
        run = Run(round(process_time() - start, 1), curve)
    except OutOfTime:
        run = Run(cap, failure=TIMED_OUT)
    except (ImportError, OSError):
        raise  # the fault of this machine, not of the optimiser
    except Exception as error:
        run = Run(round(process_time() - start, 1), failure=CRASHED, error=f"{error!r:.200}")
    return run.to_json()
