"""One GP over this task and the borrowed ones (Swersky et al. 2013).

Departures: each related task is a further input of the default GP, which is 1 in its rows, so that its
lengthscale sets how far the tasks correlate. Its objectives are first moved to this task's mean and spread,
as its own GP predicts them at this task's points. BoTorch's `MultiTaskGP` cannot share a warp between tasks.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.models.dense import DenseGP
from bostrat.engine.models.fitting import Series, fit_dense, thin
from bostrat.engine.models.gaps import fit_with_gaps
from bostrat.engine.models.posterior import GaussianModel, LazyPosterior
from bostrat.engine.models.warps import Warp
from bostrat.engine.plan import Plan
from bostrat.engine.related import Related, related_tasks
from bostrat.problem.expression import Array
from bostrat.strategy import parts

_LEAST_SPREAD = 0.1
"""Of a task's usual range, so that a flat prediction cannot blow its values up."""


def fit_across_tasks(
    part: parts.MultitaskModel, plan: Plan, key: str, X: Array, series: list[Series]
) -> tuple[DenseGP, list[Warp], GaussianModel]:
    """As `fit_with_gaps`, for this task's rows alone, and then the model that has seen them all."""
    inputs, pooled = pooled_with_tasks(part, plan, X, dict(enumerate(series)))
    gp, warps = fit_with_gaps(plan, key, inputs, pooled)
    (n, d), hyper = X.shape, gp.hyper
    alone = DenseGP(
        gp.X[:n, :d], gp.Y[:n], gp.Y_noise[:n], replace(hyper, lengthscale=hyper.lengthscale[:, :d]), gp.noise
    )
    return alone, warps, OwnTask(gp, inputs.shape[1] - d)


def pooled_with_tasks(
    part: parts.MultitaskModel, plan: Plan, X: Array, series: dict[int, Series]
) -> tuple[Array, list[Series]]:
    """This task's rows, and then the borrowed ones. `series` are by position, the objectives first."""
    tasks = related_tasks(plan)
    tasks = [
        Related(*(each[thin(len(each), part.borrowed_rows // len(tasks))] for each in task)) for task in tasks
    ]
    labels = np.repeat(np.eye(len(tasks) + 1)[:, 1:], [len(X), *(len(task.X) for task in tasks)], axis=0)
    inputs = np.hstack([np.vstack([X, *(task.X for task in tasks)]), labels])
    pooled = []
    for column, own in series.items():
        lent = [_aligned(plan, f"task {at} {column}", task, column, X, own) for at, task in enumerate(tasks)]
        values, blank = np.concatenate([own.values, *lent]), (0, len(inputs) - len(X))
        projected = None if own.projected is None else np.pad(own.projected, blank)
        pooled.append(
            Series(values, np.pad(own.deviation, blank, constant_values=np.nan), own.role, projected)
        )
    return inputs, pooled


def _aligned(plan: Plan, key: str, task: Related, column: int, X: Array, own: Series) -> Array:
    """The task's values on this one's scale; NaN where it has none, or there is nothing to scale them by."""
    values = task.Y[:, column] if column < task.Y.shape[1] else np.full(len(task.X), np.nan)
    if min((present := ~np.isnan(values)).sum(), own.present.sum()) < 2:
        return np.full(len(values), np.nan)
    series = replace(Series.inferred(values[present]), role=own.role)
    gp, (warp,) = fit_dense(plan, key, task.X[present], [series])
    with torch.no_grad():
        theirs = warp.inverse(gp.marginals(plan.tensor(X[own.present]))[0][:, 0].numpy(force=True))
    ours = own.values[own.present].clip(*own[own.present].warps(X[own.present], allowed=False)[0].clip)
    spread = max(theirs.std(), _LEAST_SPREAD * warp.unit)
    return np.asarray(ours.mean() + (values.clip(*warp.clip) - theirs.mean()) * ours.std() / spread)


class OwnTask(GaussianModel):
    """A GP over several tasks, seen from the study's own."""

    def __init__(self, gp: GaussianModel, others: int) -> None:
        super().__init__(gp.noise)
        self.gp, self._others = gp, others

    def latent(self, X: Tensor) -> LazyPosterior:
        return self.gp.latent(self._labelled(X))

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return self.gp.marginals(self._labelled(X))

    def extended(self, X: Tensor, Y: Tensor, noise: Tensor) -> OwnTask:
        return OwnTask(self.gp.extended(self._labelled(X), Y, noise), self._others)

    def subset_output(self, idcs: list[int]) -> OwnTask:
        return OwnTask(self.gp.subset_output(idcs), self._others)

    def _labelled(self, X: Tensor) -> Tensor:
        return torch.nn.functional.pad(X, (0, self._others))
