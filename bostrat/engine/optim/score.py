"""What is maximised, and the one way in to a search."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from botorch.utils.safe_math import log_fatplus
from torch import Tensor

from bostrat.engine.domain import Box
from bostrat.engine.optim.gradient import Function
from bostrat.engine.step import Step
from bostrat.problem.expression import Array

MAX_LISTED = 100_000


@dataclass(frozen=True)
class Score:
    """An acquisition, ready to be maximised.

    Args:
        function: Scores `b × q × d` sets of points in the unit cube, giving `b` values. Usually `q` is 1.
        log: Whether those are logarithms. If not, they are positive where a point is worthwhile.
        constrained: Whether they already allow for the outcome constraints.
        any_fidelity: Whether the search is to choose the fidelity too.
        chunk: How many points may be scored at once.
        screen: A cheap stand-in, which chooses the one chunk that is worth scoring.
        refine: A last, dearer improvement of the winner within its box.
        instead: Where to measure in order to learn about the winner, if not at the winner itself.
    """

    function: Function
    log: bool = True
    constrained: bool = False
    any_fidelity: bool = False
    chunk: int = 512
    screen: Function | None = None
    refine: Callable[[Array, Box], Array] | None = None
    instead: Callable[[Array], Array] | None = None

    def weighted(self, log_weight: Function) -> Score:
        """This score times a weight, as a logarithm.

        Args:
            log_weight: Gives the weight's logarithm for each of `b × q × d` sets of points.
        """

        def function(X: Tensor) -> Tensor:
            # The fat tail keeps the order, and a gradient, where the score is negative.
            return (self.function(X) if self.log else log_fatplus(self.function(X), tau=1e-9)) + log_weight(X)

        return replace(self, function=function, log=True, refine=None)

    def __call__(self, step: Step, X: Array) -> Array:
        """The values as an array, without gradients. An undefined one ranks last.

        Args:
            step: The ask in progress.
            X: `b × d` points, or `b × q × d` sets of them.
        """
        if self.screen and len(X) > self.chunk:
            order = np.argsort(-Score(self.screen)(step, X), kind="stable")
            values = -1e100 * (1 + np.argsort(order))  # the rest keep their order, behind the shortlist
            values[order[: self.chunk]] = self(step, X[order[: self.chunk]])
            return values
        if not len(X):
            return np.empty(0)
        with torch.no_grad():
            chunks = step.tensor(X if X.ndim == 3 else X[:, None]).split(self.chunk)
            scores = torch.cat([self.function(chunk) for chunk in chunks])
        return scores.nan_to_num(nan=-1e300, neginf=-1e300).numpy(force=True)


def maximize(step: Step, score: Score, box: Box, starts: Array, scale: Array) -> list[Array | None]:
    """For each box of a stack, the best new allowed point, or `None` where it has no room.

    A list of the allowed points is scored whole. Otherwise the strategy's search looks for it.
    """
    box, listed = step.search_bounds(box, any_fidelity=score.any_fidelity), step.domain.listed
    if listed is None:
        return step.strategy.search.optimize(score, box, starts, scale, step)
    lower, upper = np.atleast_2d(box.lower, box.upper)
    X = listed[Box(lower.min(axis=0), upper.max(axis=0)).contains(listed)]
    X = step.rng.permutation(X[step.candidates.is_new(X)])[:MAX_LISTED]  # so that ties favour no level
    X = X[np.argsort(-score(step, X), kind="stable")]
    return [next(iter(X[each.contains(X)]), None) for each in box.unstacked]
