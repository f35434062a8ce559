"""BoTorch's own optimiser, as a search and as the reference for the default one."""

import numpy as np
from botorch.optim import optimize_acqf

from bostrat.engine.domain import Box
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.problem.expression import Array
from bostrat.strategy.search import Search


def optimize(search: Search, score: Score, box: Box, step: Step) -> Array | None:
    """It knows nothing of levels and constraints, so its ends are projected, and compete with a sample."""
    ends, _ = optimize_acqf(
        score.function,  # type: ignore[arg-type]
        step.tensor(np.array([box.lower, box.upper])),
        q=1,
        num_restarts=search.restarts,
        raw_samples=max(search.raw_samples, search.restarts),
        options={"maxiter": search.iterations, "init_batch_limit": score.chunk},
        return_best_only=False,
    )
    X = step.domain.allowed_near(ends[:, 0].numpy(force=True), box)
    X = np.vstack([X, step.domain.sample(search.raw_samples, box)])
    X = X[step.candidates.is_new(X)]
    return X[score(step, X).argmax()] if len(X) else None
