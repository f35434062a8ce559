"""Tensors as a job for the engine, and its models and acquisitions in the caller's units."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor

from bostrat.engine import propose as engine
from bostrat.engine.exposed import Acquisition, fitted_model
from bostrat.engine.isolation import with_plugins
from bostrat.engine.job import Job
from bostrat.engine.models.posterior import GaussianModel
from bostrat.errors import BostratError, SpaceExhausted, logger
from bostrat.problem import Problem, Trial
from bostrat.problem.expression import Array
from bostrat.problem.rows import batch_size
from bostrat.problem.trials import NOISE_SUFFIX
from bostrat.strategy import Compute, Situation
from bostrat.strategy.tensor_api import TensorAPI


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

    def job(self, chooser: TensorAPI, q: int) -> Job:
        choice = chooser.choose(Situation(self.problem, q, self.trials))
        last, compute = self.state or {}, Compute(threads=self.threads, device=str(self.X.device))
        job = Job(
            self.problem,
            choice.strategy,
            self.trials,
            last.get("parts", {}),
            self.seed,
            last.get("asks", 0),
            compute,
        )
        return with_plugins(job, trusted=True)

    @cached_property
    def problem(self) -> Problem:
        bounds, fidelities = self._array("bounds", 2, None), self.target_fidelities or {}
        parameters = {f"x{at}": {"type": "real", "bounds": each} for at, each in enumerate(bounds.T.tolist())}
        for column, target in fidelities.items():
            if not -len(parameters) <= column < len(parameters):
                raise BostratError(
                    f"target_fidelities names the column {column}, but X has {len(parameters)}"
                )
            parameters[f"x{range(len(parameters))[column]}"]["fidelity"] = target
        m = self._array("Y", None, None).shape[1]
        references = [None] * m if self.ref_point is None else self._array("ref_point", m).tolist()
        return Problem.from_dict(
            {
                "parameters": parameters,
                "objectives": {
                    f"y{at}": {"goal": "maximize", "reference": each} for at, each in enumerate(references)
                },
                "constraints": self.constraints,
                "outcome_constraints": [
                    f"{name} <= 0" for name in self._columns if name[0] == "c" and name[1:].isdigit()
                ],
                "cost": "cost" if "cost" in self._columns else self.cost,
                "budget": self.budget,
            }
        )

    @cached_property
    def trials(self) -> list[Trial]:
        """In the order of earlier calls, whatever that of the rows, as the parts' states hold trials' ids."""
        d, known = len(self.problem.parameters), (self.state or {}).get("trials", [])
        pending = np.empty((0, d)) if self.X_pending is None else self._array("X_pending", None, d)
        if not np.isfinite(X := np.vstack([self._array("X", len(self.Y), d), pending])).all():
            raise BostratError("X and X_pending must be finite")
        points = [self._params(x) for x in X.tolist()]
        rows = self._rows_of(known, X)
        rows += sorted(set(range(len(X))) - set(rows))
        admitted, trials = self.problem.space.admits(points), list[Trial]()
        for at, row in enumerate(rows):
            x, tag = known[at] if at < len(known) else ((), None)
            trial = Trial(
                at, self._params(x) if row < 0 else points[row], added=tag is None, tag=tuple(tag or ())
            )
            trials.append(
                replace(trial, status="cancelled")
                if row < 0
                else replace(trial, admissible=admitted[row], **self._result(row))
            )
        return trials

    def _rows_of(self, known: Sequence[Any], X: Array) -> list[int]:
        """Each known trial's row, or −1. One that was moved, say by rounding, takes the nearest."""
        earlier, places = (
            np.reshape([x for x, _ in known], (-1, X.shape[1])),
            defaultdict[bytes, list[int]](list),
        )
        for row, x in reversed(list(enumerate(X.astype(np.float32)))):  # as the caller's tensors may be
            places[x.tobytes()].append(row)
        rows = np.array([(places[x.tobytes()] or [-1]).pop() for x in earlier.astype(np.float32)], dtype=int)
        lost, spare = np.flatnonzero(rows < 0), np.setdiff1d(np.arange(len(X)), rows)
        ranges = np.ptp(self._array("bounds", 2, None), axis=0)
        ids, matches = linear_sum_assignment(cdist(earlier[lost] / ranges, X[spare] / ranges))
        rows[lost[ids]] = spare[matches]
        return list(rows.tolist())

    def _result(self, row: int) -> dict[str, Any]:
        if row >= len(self.Y):
            return {}
        values = {name: column[row] for name, column in self._columns.items() if np.isfinite(column[row])}
        return (
            {"status": "completed", "values": values}
            if values.keys() >= {*self.problem.outcomes}
            else {"status": "failed"}
        )

    def _params(self, x: Sequence[float]) -> dict[str, float]:
        return self.problem.space.accept(dict(zip(self.problem.parameters, x, strict=True)))

    @cached_property
    def _columns(self) -> dict[str, list[float]]:
        columns = {"cost": self._array("cost", len(self.Y)).tolist()} if isinstance(self.cost, Tensor) else {}
        for name in ("Y", "C")[: 1 if self.C is None else 2]:
            values = self._array(name, len(self.Y), None)
            columns |= {f"{name.lower()}{at}": each for at, each in enumerate(values.T.tolist())}
            if getattr(self, f"{name}var") is not None:
                if ((variances := self._array(f"{name}var", *values.shape)) < 0).any():
                    raise BostratError(f"{name}var cannot be negative")
                columns |= {
                    f"{name.lower()}{at}{NOISE_SUFFIX}": each
                    for at, each in enumerate(np.sqrt(variances).T.tolist())
                }
        return columns

    def _array(self, name: str, *shape: int | None) -> Array:
        """The argument `name`, which must have this `shape`. Any length suits `None`."""
        array = torch.as_tensor(getattr(self, name), dtype=torch.float64).numpy(force=True)
        if array.ndim != len(shape) or any(
            wanted not in (None, got) for wanted, got in zip(shape, array.shape, strict=True)
        ):
            wanted = " × ".join("any" if each is None else str(each) for each in shape)
            raise BostratError(f"{name} must have the shape {wanted}, got {tuple(array.shape)}")
        return array


def propose(chooser: TensorAPI, given: TensorProblem, q: int) -> tuple[Tensor, dict[str, Any]]:
    proposal = engine.propose(job := given.job(chooser, q := batch_size(q, "q")), q)
    if not proposal.points:
        raise SpaceExhausted("no new point was found that meets the constraints")
    for note in proposal.fallbacks:
        logger.warning("%s", note)
    points = [[*params.values()] for params in proposal.points]
    trials = [[[*trial.params.values()], None if trial.added else [*trial.tag]] for trial in job.trials]
    trials += [[x, [*tag]] for x, tag in zip(points, proposal.tags, strict=True)]
    dtype = given.X.dtype if given.X.is_floating_point() else torch.float64
    return given.X.new_tensor(points, dtype=dtype), {
        "asks": job.asks + 1,
        "trials": trials,
        "parts": proposal.state,
    }


def fit(chooser: TensorAPI, given: TensorProblem) -> GaussianModel:
    return fitted_model(given.job(chooser, 1))


def acquisition_function(chooser: TensorAPI, given: TensorProblem) -> AcquisitionFunction:
    return Acquisition(given.job(chooser, 1))
