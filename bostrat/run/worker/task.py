"""What a worker is given, what it gives back, and what an objective sees meanwhile."""

import functools
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from bostrat.errors import BostratError
from bostrat.limits import MAX_CURVE_POINTS
from bostrat.run.worker.folder import Folder

Status = Literal["finished", "failed", "stopped", "lost"]
"""`lost` is an evaluation that was cut off from outside, and so says nothing yet about its settings."""

INTERRUPTED = "the run was interrupted"


class Bar(NamedTuple):
    """By `step`, a trial must have reported a value from `low` to `high`."""

    step: float
    low: float
    high: float


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str = ""
    result: Any = None
    curve: Sequence[tuple[float, float]] = ()
    worker: int | None = None
    started: float | None = None
    seconds: float | None = None

    @property
    def failed(self) -> bool:
        return self.status in ("failed", "lost")


class Work(Protocol):
    def evaluate(self, task: "Task") -> Outcome: ...


@dataclass(frozen=True)
class Task:
    id: int
    params: dict[str, Any]
    worker: int
    folder: Folder
    work: Work
    timeout: float | None
    bars: Sequence[Bar]
    inherited_checkpoint: Path | None

    def interruption(self, since: float) -> "Ended | None":
        """Why an evaluation that began at the monotonic time `since` must end now, if it must."""
        if self.timeout is not None and time.monotonic() - since > self.timeout:
            return Ended("failed", f"timed out after {self.timeout:g} s")
        return Ended("lost", INTERRUPTED) if self.folder.cancelled else None


class Ended(BaseException):
    """Ends an evaluation without a result. An objective's `except Exception` lets it pass."""

    def __init__(self, status: Status, reason: str = "") -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason


@dataclass
class Curve:
    """The intermediate values of one trial, and whether they have missed a bar."""

    bars: deque[Bar]
    points: list[tuple[float, float]] = field(default_factory=list)
    hopeless: bool = False

    def add(self, step: float, value: float) -> None:
        while self.points and self.points[-1][0] >= step:  # a step that is reported again
            self.points.pop()
        if math.isfinite(value):
            self.points.append((step, value))
        while self.points and self.bars and self.bars[0].step <= step:
            bar = self.bars.popleft()
            self.hopeless |= not any(bar.low <= seen <= bar.high for _, seen in reversed(self.points))

    def thinned(self) -> list[tuple[float, float]]:
        """Evenly spaced points, the last among them."""
        return self.points[:: -(math.ceil(len(self.points) / MAX_CURVE_POINTS) or 1)][::-1]


class RunningTrial:
    """What a function receives if it has a parameter named `trial`."""

    def __init__(self, task: Task, curve: Curve) -> None:
        self.id, self.worker, self.folder = task.id, task.worker, task.folder.path
        self._folder, self._curve = task.folder, curve

    @property
    def checkpoint(self) -> Path:
        """A folder to save in. It starts as a copy of the same settings' at the nearest lower fidelity."""
        return self._folder.make_checkpoint()

    def report(self, step: float, value: float) -> None:
        """Note the first objective's value so far. This does not return if the trial is hopeless."""
        if not math.isfinite(step):
            raise BostratError(f"a step must be a finite number, got {step}")
        self._curve.add(as_float(step), as_float(value))
        if self._curve.hopeless:
            raise Ended("stopped")
        if self._folder.cancelled:
            raise Ended("lost", INTERRUPTED)


def as_float(value: Any) -> float:
    """A number, or an array or tensor of one. NumPy's masked value, whose `item()` is 0, is NaN."""
    masks = sys.modules.get("numpy.ma")
    if masks and masks.is_masked(value):
        return math.nan
    return float(value.item() if hasattr(value, "item") else value)


def measure(task: Task, evaluate: Callable[[Curve, Callable[[], object]], Any]) -> Outcome:
    """Time `evaluate`, which returns a result or raises `Ended`. Its second argument stops the clock."""
    curve, started, clock = Curve(deque(task.bars)), time.time(), time.monotonic()
    stop_clock = functools.cache(time.monotonic)
    status: Status
    try:
        status, reason, result = "finished", "", evaluate(curve, stop_clock)
    except Ended as ended:
        status, reason, result = ended.status, ended.reason, None
    return Outcome(status, reason, result, curve.thinned(), task.worker, started, stop_clock() - clock)
