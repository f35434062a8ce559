"""Gradient ascent from many starts at once."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import torch
from botorch.optim.batched_lbfgs_b import fmin_l_bfgs_b_batched
from scipy.linalg import block_diag
from scipy.optimize import minimize
from torch import Tensor

from bostrat.engine.domain import Box
from bostrat.engine.optim.repair import DUST, linearise, smooth, sparsify
from bostrat.engine.step import Step
from bostrat.problem.expression import Array

Function = Callable[[Tensor], Tensor]
"""Scores `b × q × d` sets of points, giving `b`."""
type _Loss = Callable[[Array, list[int]], tuple[Array, Array]]
"""The values and gradients at some positions, given the starts that they belong to."""
type Bounds = list[tuple[float, float]]

lbfgsb = partial(fmin_l_bfgs_b_batched, factr=None, pass_batch_indices=True)
"""L-BFGS-B from each row at once. The loss is also given the rows that are still moving."""


def gen_candidates(
    step: Step, function: Function, starts: Array, box: Box, columns: Array, scale: Array
) -> Array:
    """Climb from each of the `b × q × d` starts, moving only `columns`. The ends may lie between levels.

    `box` broadcasts against `starts`, and `scale` is a typical step in each column.
    """
    flat = starts.reshape(-1, starts.shape[-1])
    movable = np.broadcast_to(columns & ~box.fixed, starts.shape)
    _, movable = sparsify(step.space, flat, movable.reshape(flat.shape))
    if not (movable.any() and step.strategy.search.iterations and step.strategy.smooth):
        return starts
    # Each start's own box becomes one shared box, in which held columns have no gradient.
    movable = movable.reshape(starts.shape)
    origin, extent = np.where(movable, box.lower, starts), np.where(movable, box.upper - box.lower, 0.0)
    top = np.broadcast_to((extent.max(axis=0) / scale).clip(min=1), starts.shape[1:])
    stretch = extent / top
    offsets = np.where(movable, (starts - origin) / np.where(movable, stretch, 1), 0)
    initial = offsets.clip(0, top).reshape(len(starts), -1)

    def loss(z: Array, batch_indices: list[int]) -> tuple[Array, Array]:
        scales = stretch[batch_indices]
        X = step.tensor(origin[batch_indices] + scales * z.reshape(-1, *top.shape)).requires_grad_()
        value = function(X)
        (gradient,) = torch.autograd.grad(value.sum(), X)
        slope = (gradient.numpy(force=True) * scales).reshape(z.shape)
        return np.fmin(-value.numpy(force=True), 1e100), np.where(np.isfinite(slope), -slope, 0)

    bounds, iterations = [(0.0, end) for end in top.ravel().tolist()], step.strategy.search.iterations
    if smooth(step.space.constraints):
        rows = range(len(starts))
        ends = np.array([_slsqp(step, loss, at, initial[at], bounds, origin[at], stretch[at]) for at in rows])
    else:
        ends = lbfgsb(loss, initial, bounds, ftol=1e-4, pgtol=1e-4, maxiter=iterations)[0]
    ends = ends.reshape(starts.shape)
    return np.where(movable & (ends >= top - DUST), box.upper, origin + stretch * ends * (ends > DUST))


def _slsqp(
    step: Step, loss: _Loss, row: int, initial: Array, bounds: Bounds, origin: Array, stretch: Array
) -> Array:
    """SLSQP on the movable columns of one start."""
    free, constraints = np.flatnonzero(stretch.ravel()), smooth(step.space.constraints)
    if not len(free):
        return initial

    def filled(z: Array) -> Array:
        whole = initial.copy()
        whole[free] = z
        return whole

    @lru_cache(maxsize=1)
    def slack(z: bytes) -> tuple[Array, Array]:
        X = origin + stretch * filled(np.frombuffer(z)).reshape(origin.shape)
        residual, gradient = linearise(step.space, constraints, X)
        return -residual.ravel(), -block_diag(*(gradient * stretch[:, None, :]))[:, free]

    def objective(z: Array) -> tuple[float, Array]:
        value, slope = loss(filled(z)[None], [row])
        return value[0], slope[0, free]

    def constraint(kind: str, rows: Array) -> dict[str, object]:
        return {
            "type": kind,
            "fun": lambda z: slack(z.tobytes())[0][rows],
            "jac": lambda z: slack(z.tobytes())[1][rows],
        }

    equality = np.tile([each.is_equality for each in constraints], len(origin))
    relevant = slack(initial[free].tobytes())[1].any(axis=1)  # one on held columns alone would be singular
    result = minimize(
        objective,
        initial[free],
        jac=True,
        method="SLSQP",
        bounds=[bounds[column] for column in free],
        constraints=[constraint("eq", equality & relevant), constraint("ineq", ~equality & relevant)],
        options={"maxiter": step.strategy.search.iterations, "ftol": 1e-4},
    )
    return filled(result.x) if np.isfinite(result.x).all() else initial
