"""Recompute every ask of a record from the events before it."""

import os
from dataclasses import dataclass
from itertools import islice

import numpy as np

from bostrat.problem import Params, Space
from bostrat.record.events import Ask, Transaction
from bostrat.record.journal import Journal
from bostrat.record.state import StudyState
from bostrat.record.store import Store
from bostrat.strategy import Compute, Environment
from bostrat.study.client import EngineClient


@dataclass(frozen=True)
class Difference:
    ask: int
    """Counted from 0."""
    first_id: int
    recorded: list[Params]
    recomputed: list[Params]
    size: float
    """The largest gap in any parameter, as a share of its range."""
    parameter: str | None
    """Where that gap is; `None` if the number of points differs."""

    def __str__(self) -> str:
        where = f"ask {self.ask} (trial {self.first_id})"
        if self.parameter is None:
            return f"{where} gave {len(self.recorded)} points and now gives {len(self.recomputed)}"
        return f"{where} differs by {self.size:.3g} of the range of {self.parameter}"


@dataclass(frozen=True)
class Replay:
    asks: int
    differences: list[Difference]
    changed: dict[str, tuple[str, str]]
    """Versions and hardware that are not as recorded: (then, now)."""

    @property
    def ok(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        verdict = f"All {self.asks} asks replay exactly."
        if self.differences:
            verdict = f"{len(self.differences)} of {self.asks} asks differ. The first: {self.differences[0]}."
        changes = [f"{name} was {then} and is now {now}" for name, (then, now) in self.changed.items()]
        return "\n".join([verdict, *(changes or ["Versions and hardware are as recorded."])])


def replay(record: str | os.PathLike[str], *, trust: bool = False, device: str | None = None) -> Replay:
    """Each ask starts from its recorded state, so one difference does not cause the next."""
    with Store(record).reading() as whole:  # reports any damage before the slow part
        lines = Journal(record).read()
        flat = (each for line in lines for each in (line.events if isinstance(line, Transaction) else [line]))
        events = list(islice(flat, whole.events))
    state, differences, changed = StudyState(whole.header), [], dict[str, tuple[str, str]]()
    for ask in (event for event in events if isinstance(event, Ask)):
        while state.events < ask.seen:
            state.apply(events[state.events])
        then = ask.environment or state.environment
        compute = Compute(threads=then.compute.threads, device=device or then.compute.device)
        strategy = (ask.choice or state.choice).strategy
        engine = EngineClient.of(state, strategy, compute, trust is True)
        recorded, points = (
            [*each.points, *(state.trials[repeat.id].params for repeat in each.repeats)]
            for each in (ask, engine.propose(ask.n))
        )
        changed |= then.changes_to(Environment.current(compute, engine.loaded.strategy.import_paths))
        if points != recorded:
            size, parameter = _largest_gap(state.problem.space, recorded, points)
            differences.append(Difference(state.asks, ask.first_id, recorded, points, size, parameter))
    return Replay(whole.asks, differences, changed)


def _largest_gap(space: Space, recorded: list[Params], recomputed: list[Params]) -> tuple[float, str | None]:
    if len(recorded) != len(recomputed):
        return 1.0, None
    gaps = np.abs(space.encode(space.accept_rows(recorded)) - space.encode(recomputed))
    return max((float(gaps[:, space.blocks[name]].max()), name) for name in space.free)
