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
        """`count` uniform points; none if the polytope is empty, or its inequalities leave no room."""
        width = self.A.shape[1]
        X, linked = rng.random((count, width)), self.A.any(axis=0)
        if not linked.any():
            return X
        A, identity = self.A[:, linked], np.eye(linked.sum())
        origin = np.linalg.lstsq(A[self.equal], self.b[self.equal])[0]
        basis = null_space(A[self.equal]) if self.equal.any() else identity
        faces = np.vstack([A[~self.equal], identity, -identity])
        room = np.concatenate([self.b[~self.equal], np.ones(len(identity)), np.zeros(len(identity))])
        faces, room = faces @ basis, room - faces @ origin
        norms = np.linalg.norm(faces, axis=1)
        bounding = norms > _FLAT  # the others are parallel to the equalities
        faces, room = faces[bounding] / norms[bounding, None], room[bounding] / norms[bounding]
        if not len(faces):
            X[:, linked] = origin
        elif (centre := _analytic_centre(faces, room)) is not None:
            scaled = faces / (room - faces @ centre)[:, None]
            X[:, linked] = origin + (centre + _hit_and_run(scaled, count, rng)) @ basis.T
        else:
            return X[:0]
        return X.clip(0, 1)


def _analytic_centre(faces: Array, room: Array) -> Array | None:
    """The point of `faces @ z <= room` with the largest product of slacks, from the largest ball's centre."""
    radius = np.eye(faces.shape[1] + 1)[-1]
    ball = linprog(-radius, np.column_stack([faces, np.ones(len(faces))]), room, bounds=(None, None))
    if not ball.success or (room - faces @ ball.x[:-1]).min() < _FLAT:
        return None
    centre: Array = ball.x[:-1]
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
