"""What is wanted, on the scale of a fitted model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.models.scales import Scale
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.step import Step


@dataclass(frozen=True)
class Goal:
    """A model's outputs are the objectives, signed so that larger is better, and then the constraints.

    Attributes:
        targets: Per objective, the value to hit, or NaN.
        limits: Per constraint, the largest feasible value.
        ceilings: Per objective, the best possible value, or infinity.
    """

    targets: Tensor
    limits: Tensor
    ceilings: Tensor

    @classmethod
    def of(cls, step: Step, transforms: list[OutcomeTransform]) -> Self:
        """The problem's, for a model that sees each output through one of `transforms`."""
        targets = [
            np.nan if each.target is None else float(transform(each.target))
            for each, transform in zip(step.problem.objectives.values(), transforms, strict=False)
        ]
        limits = [float(each(0.0)) for each in transforms[len(targets) :]]
        ends = (
            Scale.of(step.problem.all_outcomes[name], each.sign)
            for name, each in step.problem.objectives.items()
        )
        ceilings = [
            float(transform(each.limits[1])) if np.isfinite(each.limits[1]) and not each.link else np.inf
            for each, transform in zip(ends, transforms, strict=False)
        ]
        return cls(step.tensor(targets), step.tensor(limits), step.tensor(ceilings))

    @property
    def num_objectives(self) -> int:
        """How many of the outputs are objectives."""
        return len(self.targets)

    @cached_property
    def has_target(self) -> bool:
        """Whether any objective is to hit a value."""
        return not self.targets.isnan().all()

    def utility(self, outputs: Tensor, X: Tensor | None = None) -> Tensor:
        """`… × num_objectives`, where larger is better. It takes `X` as BoTorch's objectives do."""
        values = outputs[..., : self.num_objectives]
        if not self.has_target:
            return values
        return torch.where(self.targets.isnan(), values, -(values - self.targets.nan_to_num()).abs())

    def violation(self, outputs: Tensor) -> Tensor:
        """How far `… × outputs` values lie past the limits, in all."""
        return (outputs[..., self.num_objectives :] - self.limits).clamp_min(0).sum(-1)
