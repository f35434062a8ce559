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
    """An ask that does not give the points that were recorded.

    Attributes:
        ask: Its number, counted from 0.
        first_id: Its first trial.
        recorded: The points that it gave then.
        recomputed: Those that it gives now.
        size: The largest gap in any parameter, as a share of its range.
        parameter: Where that gap is; `None` if the number of points differs.
    """

    ask: int
    first_id: int
    recorded: list[Params]
    recomputed: list[Params]
    size: float
    parameter: str | None

    def __str__(self) -> str:
        where = f"ask {self.ask} (trial {self.first_id})"
        if self.parameter is None:
            return f"{where} gave {len(self.recorded)} points and now gives {len(self.recomputed)}"
        return f"{where} differs by {self.size:.3g} of the range of {self.parameter}"


@dataclass(frozen=True)
class Replay:
    """Whether a record's suggestions can be reproduced. As text, it is the verdict.

    Attributes:
        asks: How many were recomputed.
        differences: Those that came out otherwise.
        changed: The versions and hardware that are not as recorded, each as (then, now).
    """

    asks: int
    differences: list[Difference]
    changed: dict[str, tuple[str, str]]

    @property
    def ok(self) -> bool:
        """Whether every ask gave exactly the recorded points."""
        return not self.differences

    def __str__(self) -> str:
        verdict = f"All {self.asks} asks replay exactly."
        if self.differences:
            verdict = f"{len(self.differences)} of {self.asks} asks differ. The first: {self.differences[0]}."
        changes = [f"{name} was {then} and is now {now}" for name, (then, now) in self.changed.items()]
        return "\n".join([verdict, *(changes or ["Versions and hardware are as recorded."])])


def replay(record: str | os.PathLike[str], *, trust: bool = False, device: str | None = None) -> Replay:
    """Recompute every ask of a record. Each starts from its recorded state, so one difference causes no more.

    Args:
        record: The file.
        trust: Whether to import the plug-ins that it names, which runs their code.
        device: Where torch runs. By default each ask runs where it did.
    """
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
            for each in (ask, engine.propose(ask.n, ask.context))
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
