"""Early stopping: the median rule (Golovin et al. 2017) and asynchronous halving (Li et al. 2020).

Both judge a trial by its best value so far. Its worker decides alone: the curves of ended trials come with
the task, and running trials share theirs through files. Departure: the median also counts running trials.
"""

import math
from array import array
from bisect import bisect_right
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

MAX_PEERS = 200
"""How many ended trials, and how many running ones, a trial is compared with."""

_MEDIAN_SPACING = 0.05
"""The median rule judges again once the steps so far have grown by this share."""
_NANS_BESIDE_PEER, _NANS_ALONE = 2, 10
"""So many NaNs in a row are a divergence. With no peer to show otherwise, a few may be usual."""


class PeerCurve(NamedTuple):
    steps: Sequence[float]
    best_so_far: Sequence[float]
    """As utilities, of which larger is better."""

    def best_by(self, step: float) -> float | None:
        """`None` at a step that it has not covered."""
        covered = self.steps and self.steps[0] <= step <= self.steps[-1]
        return self.best_so_far[bisect_right(self.steps, step) - 1] if covered else None


@dataclass(frozen=True)
class SharedCurves:
    """A folder with a file of steps and utilities per trial, each written by its own trial alone."""

    folder: Path
    own_id: int
    running: Collection[int]
    next_id: int
    """The peers are those that were running when this trial began, and those from this id on."""

    def clear(self) -> None:
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / str(self.own_id)).write_bytes(b"")

    def append(self, step: float, best: float) -> None:
        with suppress(OSError), (self.folder / str(self.own_id)).open("ab") as file:
            file.write(array("d", [step, best]))

    def peers(self) -> list[PeerCurve]:
        """As many as can be read: a slow or full disk must cost no trial its result."""
        found = []
        with suppress(OSError):
            ids = [int(file.name) for file in self.folder.iterdir() if file.name.isdigit()]
            ids = [each for each in ids if each in self.running or each >= self.next_id]
            for each in sorted(ids, key=lambda each: abs(each - self.own_id))[:MAX_PEERS]:
                content = (self.folder / str(each)).read_bytes()
                numbers = array("d", content[: len(content) // 16 * 16])  # its last pair may be half written
                found.append(PeerCurve(numbers[::2], numbers[1::2]))
        return [peer for peer in found if peer.steps]


@dataclass
class Pruner:
    """Decides whether to stop one attempt early. A rung is a step at which it is judged."""

    rule: Literal["median", "halving"]
    after: int
    grace: float
    eta: float
    sign: int
    target: float | None
    ended: Sequence[PeerCurve]
    shared: SharedCurves | None

    def __post_init__(self) -> None:
        self._best = -math.inf
        self._first_step: float | None = None
        self._next_rung = self.grace if self.rule == "median" else max(self.grace, math.ulp(0))
        self._unjudged: list[tuple[float, float]] = []
        """The rungs that could not be judged yet, each with the best value by then."""
        self._follows_rung = False
        self._nans = 0
        if self.shared:
            self.shared.clear()

    def has_diverged(self, step: float, value: float) -> bool:
        """Whether the values up to this one have stopped being finite."""
        self._nans = 0 if math.isfinite(value) else self._nans + 1
        if step < self.grace or self._nans < _NANS_BESIDE_PEER:
            return False
        return self._nans >= _NANS_ALONE or any(step in peer.steps for peer in self.ended)

    def should_prune(self, step: float, value: float) -> bool:
        """Take a finite value, and say whether the trial has fallen behind its peers."""
        utility = self.sign * value if self.target is None else -abs(value - self.target)
        self._best = max(self._best, utility)
        at_rung, follows_rung = step >= self._next_rung, self._follows_rung
        self._follows_rung = at_rung
        if at_rung:
            self._unjudged.append((step, self._best))
            self._advance(step)
        if self.shared and (at_rung or follows_rung):
            self.shared.append(step, self._best)
        return bool(self._unjudged) and (at_rung or follows_rung) and self._judge(step)

    def _advance(self, step: float) -> None:
        if self._first_step is None:
            self._first_step, self._next_rung = step, self.grace or step
        if self.rule == "median":
            self._next_rung = math.nextafter(step + _MEDIAN_SPACING * (step - self._first_step), math.inf)
        while self._next_rung <= step:
            self._next_rung *= self.eta

    def _judge(self, step: float) -> bool:
        """At the latest rung that enough peers have reached."""
        running = self.shared.peers() if self.shared else []
        peers = [*self.ended, *running]
        furthest = max([step, *(peer.steps[-1] for peer in peers)])
        for rung, own in reversed(self._unjudged):
            reached = [best for peer in peers if (best := peer.best_by(rung)) is not None]
            # Until someone has gone further, it may be the last step, where stopping would save nothing.
            if len(reached) >= self.after and rung < furthest:
                self._unjudged = [each for each in self._unjudged if each[0] > rung]
                if self.rule == "halving":
                    return own < _quantile(reached, 1 - 1 / self.eta)
                # Without those that were stopped on the way, each step would halve the field again.
                behind = [peer.best_so_far[-1] for peer in running if peer.steps[-1] < rung]
                return own < _quantile(reached + behind, 1 / 2)
        return False


def _quantile(values: list[float], share: float) -> float:
    """Interpolated as NumPy's is, which a worker does not load."""
    ordered, position = sorted(values), share * (len(values) - 1)
    low, high = ordered[math.floor(position)], ordered[math.ceil(position)]
    return low + (high - low) * (position % 1)
