"""Uniform points under linear constraints, by hit-and-run.

BoTorch's `sample_polytope` runs one chain in isotropic directions, which needs far too many steps in a
narrow polytope such as that of 30 ordered settings. Here many chains run at once, along the polytope's edges.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space, qr
from scipy.optimize import linprog

from bostrat.problem.expression import Array

_STEPS_PER_DIMENSION = 40
_NEWTON_STEPS = 100
_FLAT = 1e-9
"""A polytope that holds no ball of this radius has no inside."""


@dataclass(frozen=True)
class Polytope:
    """The points of the unit cube with `A x <= b` in some rows, and `A x == b` in the `equal` ones."""

    A: Array
    b: Array
    equal: Array

    def contains(self, X: Array) -> Array:
        """Which rows meet the bounds and the inequalities."""
        within = (self.b[~self.equal] >= X @ self.A[~self.equal].T).all(axis=1)
        return np.asarray(within & ((X >= 0) & (X <= 1)).all(axis=1))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """`count` uniform points; none if the polytope is empty."""
        X, linked = rng.random((count, self.A.shape[1])), self.A.any(axis=0)
        if not linked.any():
            return X
        identity = np.eye(linked.sum())
        A = np.vstack([self.A[:, linked], identity, -identity])
        b = np.concatenate([self.b, np.ones(len(identity)), np.zeros(len(identity))])
        inside = _sample(A, b, np.pad(self.equal, (0, 2 * len(identity))), count, rng)
        if not len(inside):
            return X[:0]
        X[:, linked] = inside
        return X.clip(0, 1)


def _sample(A: Array, b: Array, equal: Array, count: int, rng: np.random.Generator) -> Array:
    """As `Polytope.sample`, where the rows include the cube's faces."""
    origin = np.linalg.lstsq(A[equal], b[equal])[0]
    basis = null_space(A[equal]) if equal.any() else np.eye(A.shape[1])
    norms = np.linalg.norm(A @ basis, axis=1)
    if not len(rows := np.flatnonzero(norms > _FLAT)):  # the others are parallel to the equalities
        return np.tile(origin, (count, 1))
    faces, room = (A @ basis)[rows] / norms[rows, None], (b - A @ origin)[rows] / norms[rows]
    radius = np.eye(faces.shape[1] + 1)[-1]
    ball = linprog(-radius, np.column_stack([faces, np.ones(len(faces))]), room, bounds=(None, None))
    if not ball.success or ball.x[-1] < -_FLAT:
        return A[:0]
    if (room - faces @ ball.x[:-1]).min() < _FLAT:  # the faces that pinch the largest ball are equalities
        pinching = rows[ball.ineqlin.marginals < -_FLAT]
        return _sample(A, b, equal | np.isin(np.arange(len(A)), pinching), count, rng)
    centre = _analytic_centre(faces, room, ball.x[:-1])
    scaled = faces / (room - faces @ centre)[:, None]
    return np.asarray(origin + (centre + _hit_and_run(scaled, count, rng)) @ basis.T)


def _analytic_centre(faces: Array, room: Array, centre: Array) -> Array:
    """The point of `faces @ z <= room` with the largest product of slacks, from a `centre` inside."""
    for _ in range(_NEWTON_STEPS):
        scaled = faces / (room - faces @ centre)[:, None]
        step = np.linalg.lstsq(scaled, np.ones(len(faces)))[0]
        decrement = np.linalg.norm(scaled @ step)
        centre = centre - step / (1 + decrement)
        if decrement < 0.01:
            break
    return centre


def _hit_and_run(faces: Array, count: int, rng: np.random.Generator) -> Array:
    """The ends of `count` chains in `faces @ z <= 1`, which start at 0.

    The slacks of the nearest independent faces serve as coordinates. A step changes one or trades two.
    """
    dimensions = faces.shape[1]
    nearest = qr(faces.T, mode="r", pivoting=True)[1][:dimensions]
    edges = np.linalg.inv(faces[nearest])
    rates = np.vstack([(faces @ edges).T, np.zeros(len(faces))])
    slack = np.ones((len(faces), count))
    for step in range(_STEPS_PER_DIMENSION * dimensions):
        first = step % dimensions
        second = rng.integers(dimensions) if step // dimensions % 2 else first
        rate = rates[first] - rates[-1 if second == first else second]
        moved = np.flatnonzero(np.abs(rate) > 1e-12)
        nearness = rate[moved, None] / slack[moved]
        length = rng.uniform(1 / nearness.min(axis=0), 1 / nearness.max(axis=0))
        slack[moved] = (slack[moved] - rate[moved, None] * length).clip(min=1e-300)
    return np.asarray((edges @ (1 - slack[nearest])).T)
