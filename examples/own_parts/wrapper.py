"""An acquisition that wraps another."""

from pydantic import PositiveFloat
from torch import Tensor

from bostrat import Problem, parts


class PriorWeighted(parts.Acquisition):
    """`inner` times a Gaussian belief about where the optimum lies, which fades as results come in.

    Args:
        inner: Any acquisition.
        near: The believed value of some parameters, in their own units.
        width: The belief's standard deviation, as a share of each range.
        strength: The number of trials at which the belief has the power 1.
    """

    refuses = ()  # `inner` refuses for itself

    inner: parts.Acquisition
    near: dict[str, float]
    width: PositiveFloat = 0.25
    strength: PositiveFloat = 10.0

    def objection(self, problem: Problem) -> str | None:
        unknown = sorted(self.near.keys() - problem.parameters.keys())
        return f"it needs a parameter {unknown[0]!r}" if unknown else None

    def build(self, surrogate: parts.Surrogate, step: parts.Step) -> parts.Score:
        columns = step.space.mask(self.near)
        believed = step.space.encode([step.data.results[0].params | self.near])[0, columns]
        power = self.strength / step.trial_index

        def log_belief(X: Tensor) -> Tensor:
            return -power / 2 * ((X[..., columns] - step.tensor(believed)) / self.width).square().sum((1, 2))

        return self.inner.score(surrogate, step).weighted(log_belief)
