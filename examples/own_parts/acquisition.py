"""An acquisition."""

from botorch.acquisition import UpperConfidenceBound
from pydantic import PositiveFloat

from bostrat import parts


class RandomizedUCB(parts.Acquisition):
    """An upper confidence bound, whose `beta` is drawn for each point from an exponential distribution."""

    mean_beta: PositiveFloat = 2.0

    def build(self, surrogate: parts.Surrogate, step: parts.Step) -> UpperConfidenceBound:
        return UpperConfidenceBound(surrogate.objectives, beta=step.rng.exponential(self.mean_beta))
