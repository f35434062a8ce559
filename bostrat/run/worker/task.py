"""What a worker is given, what it gives back, and what an objective sees meanwhile."""

import functools
import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Protocol

from bostrat.errors import BostratError
from bostrat.limits import MAX_CURVE_POINTS
from bostrat.run.worker.folder import TrialFolder
from bostrat.run.worker.pruner import Pruner

AttemptStatus = Literal["finished", "failed", "stopped", "killed", "lost"]
"""A `lost` attempt was cut off from outside. A `killed` one may have been, or may have run out of memory."""

REPORT_ORDER = "the order is report(step, value)"

_INTERRUPTED = "the run was interrupted"
_KILL_SIGNALS = (1, 2, 9, 15)
"""SIGHUP, SIGINT, SIGKILL and SIGTERM, which a scheduler or an operator may have sent."""
_SWAP_CHECK_REPORTS = 3


@dataclass(frozen=True)
class Attempt:
    """How one attempt at a trial ended."""

    status: AttemptStatus
    reason: str = ""
    result: Any = None
    curve: Sequence[tuple[float, float]] = ()
    worker: int | None = None
    started: float | None = None
    seconds: float | None = None
    swapped: bool = False
    """Whether its steps and values seem to have been reported in each other's place."""
    timeout: float | None = None
    """The time limit, if that is what ended it."""

    @classmethod
    def interrupted(cls) -> Attempt:
        return cls("lost", _INTERRUPTED)

    @property
    def cut_off(self) -> bool:
        return self.status in ("killed", "lost")

    @property
    def failed(self) -> bool:
        return self.status == "failed" or self.cut_off


class Work(Protocol):
    """A function's call or a program."""

    def evaluate(self, task: Task) -> Attempt: ...


@dataclass(frozen=True)
class Task:
    """All that a worker needs to evaluate one trial."""

    id: int
    params: dict[str, Any]
    worker: int
    folder: TrialFolder
    work: Work
    timeout: float | None
    new_pruner: Callable[[], Pruner] | None
    inherited_checkpoint: Path | None
    key: str
    """A saved outcome counts only under the key of the task that made it."""
    attempt_id: str = ""
    """Differs for each submission, which shows when an executor runs one a second time."""

    def abort_if_due(self, since: float) -> None:
        """End an evaluation that began at the monotonic time `since`, if it is too late or cancelled."""
        if self.timeout is not None and time.monotonic() - since > self.timeout:
            raise Abort("failed", f"timed out after {self.timeout:g} s", self.timeout)
        if self.folder.cancelled:
            raise Abort("lost", _INTERRUPTED)


class Abort(BaseException):
    """Ends an evaluation without a result. An objective's `except Exception` lets it pass."""

    def __init__(self, status: AttemptStatus, reason: str = "", timeout: float | None = None) -> None:
        super().__init__(status, reason, timeout)
        self.status, self.reason, self.timeout = status, reason, timeout


def exit_status(code: object) -> AttemptStatus:
    """What a non-zero exit code means. Shells and containers report a signal as 128 plus its number."""
    return "killed" if any(code in (-number, 128 + number) for number in _KILL_SIGNALS) else "failed"


class Curve:
    """The intermediate values of one attempt, and whether they end it."""

    def __init__(self, pruner: Pruner | None) -> None:
        self._pruner = pruner
        self._points: list[tuple[float, float]] = []
        self._first_reports: list[tuple[float, float]] = []
        self.ending: Abort | None = None

    @property
    def swapped(self) -> bool:
        return len(self._first_reports) == _SWAP_CHECK_REPORTS and self._may_be_swapped()

    def add(self, step: float, value: float) -> None:
        if len(self._first_reports) < _SWAP_CHECK_REPORTS:
            self._first_reports.append((step, value))
        while self._points and self._points[-1][0] >= step:  # a step that is reported again
            self._points.pop()
        if math.isfinite(value):
            self._points.append((step, value))
        if self._pruner is None or self.ending or self._may_be_swapped():
            return
        if self._pruner.has_diverged(step, value):  # as at its end, so that the model avoids the place
            self.ending = Abort("failed", f"it was stopped on reporting {value} at step {step:g}")
        elif math.isfinite(value) and self._pruner.should_prune(step, value):
            self.ending = Abort("stopped")

    def thinned(self) -> list[tuple[float, float]]:
        """Evenly spaced points, the last among them."""
        points = [] if self.swapped else self._points
        return points[:: -(math.ceil(len(points) / MAX_CURVE_POINTS) or 1)][::-1]

    def _may_be_swapped(self) -> bool:
        """Whether the values count up as steps would, beside steps that are fractions."""
        steps, values = zip(*self._first_reports, strict=True)
        strides = {later - earlier for earlier, later in pairwise(values)}
        rise_evenly = len(strides) <= 1 and min(strides, default=1) > 0
        return rise_evenly and all(map(float.is_integer, values)) and not all(map(float.is_integer, steps))


class RunningTrial:
    """The trial that is being evaluated, which a function receives if it has a parameter named `trial`.

    Attributes:
        id: The trial's id.
        worker: The number of the worker, from 0. Trials that run at once have different ones.
        folder: The trial's own folder, which holds its settings and logs.
    """

    def __init__(self, task: Task, curve: Curve) -> None:
        self.id, self.worker, self.folder = task.id, task.worker, task.folder.path
        self._folder, self._curve = task.folder, curve

    @property
    def checkpoint(self) -> Path:
        """A folder to save checkpoints in.

        It starts as a copy of that of the completed trial with the same settings and the nearest lower
        fidelity, or else empty.
        """
        return self._folder.make_checkpoint()

    def report(self, step: float, value: float) -> None:
        """Report an intermediate value. If the trial is stopped early, this call does not return.

        Args:
            step: How far the trial has come, such as the epoch.
            value: The first objective's value at that step.
        """
        if not math.isfinite(step):
            raise BostratError(f"a step must be a finite number, got {step}; {REPORT_ORDER}")
        self._curve.add(as_float(step), as_float(value))
        if self._curve.ending:
            raise self._curve.ending
        if self._folder.cancelled:
            raise Abort("lost", _INTERRUPTED)


def as_float(value: Any) -> float:
    """A number, or an array or tensor of one. NumPy's masked value, whose `item()` is 0, is NaN."""
    masks = sys.modules.get("numpy.ma")
    if masks and masks.is_masked(value):
        return math.nan
    return float(value.item() if hasattr(value, "item") else value)


def measure(task: Task, evaluate: Callable[[Curve, Callable[[], object]], Any]) -> Attempt:
    """Time `evaluate`, which returns a result or raises `Abort`. Its second argument stops the clock."""
    curve = Curve(task.new_pruner() if task.new_pruner else None)
    started, clock, stop_clock = time.time(), time.monotonic(), functools.cache(time.monotonic)
    try:
        attempt = Attempt("finished", result=evaluate(curve, stop_clock))
    except Abort as ended:
        attempt = Attempt(ended.status, ended.reason, timeout=ended.timeout)
    seconds = stop_clock() - clock
    return replace(
        attempt,
        curve=curve.thinned(),
        worker=task.worker,
        started=started,
        seconds=seconds,
        swapped=curve.swapped,
    )
