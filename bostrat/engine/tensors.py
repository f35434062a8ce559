"""Tensors as a job for the engine."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor

from bostrat.engine import propose as engine
from bostrat.engine.isolation import with_plugins
from bostrat.engine.job import Job
from bostrat.errors import BostratError, SpaceExhausted, logger, remedy
from bostrat.problem import Problem, Trial
from bostrat.problem.expression import Array
from bostrat.problem.rows import batch_size, whole_number
from bostrat.problem.trials import NOISE_SUFFIX, Status
from bostrat.strategy import Compute, Situation
from bostrat.strategy.tensor_api import TensorAPI

_STATE_KEYS = {"asks", "trials", "parts"}


@dataclass(frozen=True)
class TensorProblem:
    """The arguments of `Strategy.propose`."""

    X: Tensor
    Y: Tensor
    bounds: Tensor
    state: Mapping[str, Any] | None = None
    seed: int = 0
    Yvar: Tensor | None = None
    X_pending: Tensor | None = None
    C: Tensor | None = None
    Cvar: Tensor | None = None
    ref_point: Sequence[float] | Tensor | None = None
    target_fidelities: Mapping[int, float] | None = None
    cost: str | Tensor | None = None
    constraints: Sequence[str] = ()
    budget: int | None = None
    threads: int = 1

    @classmethod
    def of(cls, X: Tensor, Y: Tensor, bounds: Tensor, more: Mapping[str, Any]) -> Self:
        if unknown := sorted(more.keys() - (known := cls.__dataclass_fields__)):
            raise BostratError(f"there is no argument {unknown[0]!r}; {remedy(unknown[0], known)}")
        if (state := more.get("state")) and not (isinstance(state, Mapping) and state.keys() == _STATE_KEYS):
            raise BostratError("state must be the second value that propose returned, or None")
        return cls(X, Y, bounds, **{**more, "seed": whole_number(more.get("seed", 0), "seed")})

    def job(self, chooser: TensorAPI, q: int = 1) -> Job:
        strategy, last = chooser.choose(Situation(self.problem, q, self.trials)).strategy, self.state or {}
        compute = Compute(threads=self.threads, device=str(torch.as_tensor(self.X).device))
        states, asks = last.get("parts", {}), last.get("asks", 0)
        job = Job(self.problem, strategy, self.trials, states, self.seed, asks, compute)
        return with_plugins(job, trusted=True)

    @cached_property
    def problem(self) -> Problem:
        ranges: list[dict[str, Any]] = [{"type": "real", "bounds": each} for each in self._bounds.T.tolist()]
        for column, target in (self.target_fidelities or {}).items():
            if not -len(ranges) <= column < len(ranges):
                raise BostratError(f"target_fidelities names the column {column}, but X has {len(ranges)}")
            ranges[column]["fidelity"] = target
        names = list(self._columns("Y"))
        worst = [None] * len(names) if self.ref_point is None else self._array("ref_point", len(names))
        goals = [{"goal": "maximize", "reference": each} for each in worst]
        fields = {
            "parameters": {f"x{at}": each for at, each in enumerate(ranges)},
            "objectives": dict(zip(names, goals, strict=True)),
            "outcome_constraints": [f"{name} <= 0" for name in self._columns("C")],
            "cost": "cost" if "cost" in self._results else self.cost,
        }
        return Problem.from_dict(fields | {"constraints": self.constraints, "budget": self.budget})

    @cached_property
    def trials(self) -> list[Trial]:
        """In the order of earlier calls, whatever that of the rows, as the parts' states hold trials' ids."""
        space, known = self.problem.space, (self.state or {}).get("trials", [])
        pending = [] if self.X_pending is None else [self._array("X_pending", None, space.width)]
        if not np.isfinite(X := np.vstack([self._array("X", len(self.Y), space.width), *pending])).all():
            raise BostratError("X and X_pending must be finite")
        rows = _matched(np.reshape([x for x, _ in known], (-1, space.width)), X, np.ptp(self._bounds, axis=0))
        rows += sorted(set(range(len(X))) - set(rows))
        points = [known[at][0] if row < 0 else X[row].tolist() for at, row in enumerate(rows)]
        settings = space.accept_rows(dict(zip(space.parameters, x, strict=True)) for x in points)
        details = zip_longest(settings, rows, space.admits(settings), (tag for _, tag in known))
        return [
            Trial(at, params, *self._result(row), added=tag is None, admissible=inside, tag=tuple(tag or ()))
            for at, (params, row, inside, tag) in enumerate(details)
        ]

    def _result(self, row: int) -> tuple[Status, dict[str, float]]:
        if not 0 <= row < len(self.Y):
            return "cancelled" if row < 0 else "pending", {}
        values = {name: float(each[row]) for name, each in self._results.items() if np.isfinite(each[row])}
        return ("completed", values) if values.keys() >= {*self.problem.measured} else ("failed", {})

    @cached_property
    def _results(self) -> dict[str, Array]:
        results = self._columns("Y") | self._columns("C")
        for name in ("Y", "C"):
            if getattr(self, f"{name}var") is not None:
                outcomes = self._columns(name)
                if ((variances := self._array(f"{name}var", len(self.Y), len(outcomes))) < 0).any():
                    raise BostratError(f"{name}var cannot be negative")
                results |= zip((each + NOISE_SUFFIX for each in outcomes), np.sqrt(variances).T, strict=True)
        measured = not isinstance(self.cost, str | None)
        return results | ({"cost": self._array("cost", len(self.Y))} if measured else {})

    @cached_property
    def _bounds(self) -> Array:
        if not (np.diff(bounds := self._array("bounds", 2, None), axis=0) > 0).all():
            raise BostratError("each lower bound, in the first row of bounds, must be below its upper bound")
        return bounds

    def _columns(self, name: str) -> dict[str, Array]:
        """Those of `Y` or `C`, as y0, y1 and so on."""
        columns: Iterable[Array] = (
            [] if getattr(self, name) is None else self._array(name, len(self.Y), None).T
        )
        return {f"{name.lower()}{at}": each for at, each in enumerate(columns)}

    def _array(self, name: str, *shape: int | None) -> Array:
        """The argument `name`, which must have this `shape`. Any length suits `None`."""
        array = torch.as_tensor(getattr(self, name), dtype=torch.float64).numpy(force=True)
        lengths = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(wanted not in (None, got) for wanted, got in lengths):
            wanted = " × ".join("any" if each is None else str(each) for each in shape)
            raise BostratError(f"{name} must have the shape {wanted}, got {tuple(array.shape)}")
        return array


def _matched(earlier: Array, X: Array, ranges: Array) -> list[int]:
    """The row of `X` for each `earlier` point, or −1. One that was rounded or moved takes the nearest."""
    places = defaultdict[bytes, list[int]](list)
    for row, x in enumerate(X.astype(np.float32)):  # as the caller's tensors may be
        places[x.tobytes()].append(row)
    rows = np.array([(places[x.tobytes()] or [-1]).pop(0) for x in earlier.astype(np.float32)], dtype=int)
    lost, spare = np.flatnonzero(rows < 0), np.setdiff1d(np.arange(len(X)), rows)
    ids, matches = linear_sum_assignment(cdist(earlier[lost] / ranges, X[spare] / ranges))
    rows[lost[ids]] = spare[matches]
    return list(rows.tolist())


def propose(chooser: TensorAPI, given: TensorProblem, q: int) -> tuple[Tensor, dict[str, Any]]:
    proposal = engine.propose(job := given.job(chooser, q := batch_size(q, "q")), q)
    if not proposal.points:
        raise SpaceExhausted("no new point was found that meets the constraints")
    for note in proposal.fallbacks:
        logger.warning("%s", note)
    X, points = torch.as_tensor(given.X), [[*params.values()] for params in proposal.points]
    trials = [[[*trial.params.values()], None if trial.added else [*trial.tag]] for trial in job.trials]
    trials += [[x, [*tag]] for x, tag in zip(points, proposal.tags, strict=True)]
    state = {"asks": job.asks + 1, "trials": trials, "parts": proposal.state}
    return X.new_tensor(points, dtype=X.dtype if X.is_floating_point() else torch.float64), state
