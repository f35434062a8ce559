"""The default kernel: a smooth trend, plus rough detail on a finer scale.

With one scale, ripples near the best point shorten every lengthscale, the trend is forgotten, and the search
crawls. Here the detail takes the ripples; on a smooth function it fades, and the RBF converges fast.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from botorch.sampling.pathwise import gen_kernel_features
from botorch.sampling.pathwise.features import FeatureMap
from botorch.sampling.pathwise.features.generators import GenKernelFeatures
from gpytorch.kernels import AdditiveKernel, Kernel, MaternKernel, RBFKernel, ScaleKernel
from torch import Tensor


class Terms(NamedTuple):
    """The kernel at squared distances r², and the pieces that its derivatives need."""

    covariance: Tensor
    trend: Tensor
    """The RBF term, which is also −2 times its slope in r²."""
    detail_slope: Tensor
    """−2 times the Matérn term's slope in r²."""


@dataclass(frozen=True)
class Hyperparameters:
    """Of `m` outputs. The kernel is `trend`·RBF(r) + `detail`·Matérn-5/2(`lengthscale_ratio`·r)."""

    lengthscale: Tensor
    """`m × d`; the other fields are `m`."""
    lengthscale_ratio: Tensor
    detail: Tensor
    trend: Tensor
    mean: Tensor

    @property
    def variance(self) -> Tensor:
        return self.trend + self.detail

    def scaled(self, X: Tensor) -> Tensor:
        """`… × d` rows as `m × N × d`, in lengthscales."""
        return (X.reshape(1, -1, X.shape[-1]) - 0.5) / self.lengthscale[:, None, :]

    def terms(self, squared: Tensor) -> Terms:
        """`squared` is `m × … × …`. Written in place, as memory traffic is most of the cost."""
        stretch = 5 * self.lengthscale_ratio.square()[:, None, None]
        detail, trend = self.detail[:, None, None], self.trend[:, None, None]
        fine = squared.clamp_min(0).mul_(stretch)
        r = fine.sqrt()
        decay = r.neg().exp_().mul_(detail)
        slope = r.add_(1).mul_(decay)
        smooth = squared.mul(-0.5).exp_().mul_(trend)
        return Terms(fine.mul_(decay).div_(3).add_(slope).add_(smooth), smooth, slope.mul_(stretch / 3))

    def covariance(self, squared: Tensor) -> Tensor:
        return _covariance(squared, self)

    def correlation(self, left: Tensor, right: Tensor) -> Tensor:
        """The prior's, `m × len(left) × len(right)`."""
        squared = squared_distance(self.scaled(left), self.scaled(right))
        return self.covariance(squared) / self.variance[:, None, None]

    def to_gpytorch(self, output: int) -> Kernel:
        lengthscale = self.lengthscale[output]
        trend = ScaleKernel(RBFKernel(ard_num_dims=len(lengthscale))).to(lengthscale)
        detail = ScaleKernel(MaternKernel(ard_num_dims=len(lengthscale))).to(lengthscale)
        trend.base_kernel.lengthscale, trend.outputscale = lengthscale, self.trend[output]
        detail.base_kernel.lengthscale = lengthscale / self.lengthscale_ratio[output]
        detail.outputscale = self.detail[output]
        return _Sum(trend, detail)


def squared_distance(left: Tensor, right: Tensor) -> Tensor:
    norms = left.square().sum(-1, keepdim=True) + right.square().sum(-1).unsqueeze(-2)
    return norms.baddbmm_(left, right.mT, alpha=-2)


class _Covariance(torch.autograd.Function):
    """The kernel as one step of autograd: faster, and exact at r = 0."""

    @staticmethod
    def forward(ctx: Any, squared: Tensor, hyper: Hyperparameters) -> Tensor:
        covariance, ctx.trend, ctx.detail_slope = hyper.terms(squared)
        return covariance

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.add(ctx.trend, ctx.detail_slope).mul_(gradient).div_(-2), None


_covariance: Callable[[Tensor, Hyperparameters], Tensor] = _Covariance.apply


class _Sum(AdditiveKernel):  # type: ignore[misc]
    """A class of our own, so that registering its features changes nothing for the host's kernels."""


@GenKernelFeatures.register(_Sum)
class _SumFeatures(FeatureMap):
    """Random features of a sum of kernels, which BoTorch lacks: those of its terms, side by side."""

    def __init__(self, kernel: AdditiveKernel, num_inputs: int, num_outputs: int) -> None:
        super().__init__()
        each = num_outputs // len(kernel.kernels)
        self.maps = [gen_kernel_features(term, num_inputs, each) for term in kernel.kernels]
        self.num_outputs, self.batch_shape = num_outputs, kernel.batch_shape

    def forward(self, X: Tensor) -> Tensor:
        return torch.cat([features(X) for features in self.maps], dim=-1)
