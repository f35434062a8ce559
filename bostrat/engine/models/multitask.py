"""One GP over this task and the borrowed ones (Swersky et al. 2013).

Departures: each related task is a further input of the default GP, which is 1 in its rows, so that its
lengthscale sets how far the tasks correlate. Its objectives are first moved to this task's mean and spread,
as its own GP predicts them at this task's points. BoTorch's `MultiTaskGP` cannot share an outcome
transform between tasks.
"""

from dataclasses import replace

import numpy as np
import torch

from bostrat.engine.models.dense.fit import fit_dense
from bostrat.engine.models.dense.missing import fit_with_missing
from bostrat.engine.models.fitted import FittedModel, estimates, fit_default
from bostrat.engine.models.posterior import Rescaled
from bostrat.engine.models.related import Related, related_tasks
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData, TrainingData, thin
from bostrat.problem.expression import Array
from bostrat.strategy.model import MultitaskGP

_LEAST_SPREAD = 0.1
"""Of a task's usual range, so that a flat prediction cannot blow its values up."""


def fit(part: MultitaskGP, data: TrainingData, step: Step) -> FittedModel:
    if not step.data.borrowed:
        return fit_default(part, data, step)
    inputs, pooled = pooled_with_tasks(part, step, data.X, dict(enumerate(data.outcomes)))
    gp, transforms = fit_with_missing(part, TrainingData(data.key, inputs, pooled), step)
    n, d = data.X.shape
    own = Rescaled(gp, lambda X: torch.nn.functional.pad(X, (0, inputs.shape[1] - d)))
    with torch.no_grad():
        values = estimates(part, gp.Y[:n], gp.Y_noise[:n], own.marginals(gp.X[:n, :d])[0])
    return FittedModel(own, transforms, replace(gp.hyper, lengthscale=gp.hyper.lengthscale[:, :d]), values)


def pooled_with_tasks(
    part: MultitaskGP, step: Step, X: Array, outcomes: dict[int, OutcomeData]
) -> tuple[Array, list[OutcomeData]]:
    """This task's rows, and then the borrowed ones. `outcomes` are by position, the objectives first."""
    tasks = related_tasks(step)
    limit = part.borrowed_rows // max(len(tasks), 1)
    tasks = [Related(*(each[thin(len(each), limit)] for each in task)) for task in tasks]
    labels = np.repeat(np.eye(len(tasks) + 1)[:, 1:], [len(X), *(len(task.X) for task in tasks)], axis=0)
    inputs = np.hstack([np.vstack([X, *(task.X for task in tasks)]), labels])
    pooled = []
    for column, own in outcomes.items():
        lent = [
            _aligned(part, step, f"task {i} {column}", each, column, X, own) for i, each in enumerate(tasks)
        ]
        values, blank = np.concatenate([own.values, *lent]), (0, len(inputs) - len(X))
        projected = None if own.projected is None else np.pad(own.projected, blank)
        std = np.pad(own.std, blank, constant_values=np.nan)
        pooled.append(replace(own, values=values, std=std, projected=projected, sides=None))
    return inputs, pooled


def _aligned(
    part: MultitaskGP, step: Step, key: str, task: Related, column: int, X: Array, own: OutcomeData
) -> Array:
    """The task's values on this one's scale; NaN where it has none, or there is nothing to scale them by."""
    values = task.Y[:, column] if column < task.Y.shape[1] else np.full(len(task.X), np.nan)
    if min((present := ~np.isnan(values)).sum(), own.present.sum()) < 2:
        return np.full(len(values), np.nan)
    if (link := own.scale.link) and not own.scale.is_binary:  # aligned on that scale, they stay in its range
        linked = Related(task.X, np.where(present, link(values), np.nan)[:, None])
        return link.inverse(_aligned(part, step, key, linked, 0, X, OutcomeData.inferred(link(own.values))))
    outcome = OutcomeData.inferred(values[present], own.role)
    gp, (transform,) = fit_dense(part, TrainingData(key, task.X[present], [outcome]), step)
    with torch.no_grad():
        theirs = transform.inverse(gp.marginals(step.tensor(X[own.present]))[0][:, 0].numpy(force=True))
    ours = own.values[own.present].clip(*own[own.present].transforms(X[own.present], allowed=False)[0].clip)
    spread = max(theirs.std(), _LEAST_SPREAD * transform.unit)
    return np.asarray(ours.mean() + (values.clip(*transform.clip) - theirs.mean()) * ours.std() / spread)
