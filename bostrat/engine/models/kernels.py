"""GPyTorch kernels from an expression such as `rbf + periodic(hour) * linear`."""

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from botorch.utils.constraints import LogTransformedInterval
from gpytorch import kernels, priors
from gpytorch.kernels import Kernel
from torch import Tensor
from torch.nn import Parameter

from bostrat.engine.step import Step
from bostrat.errors import BostratError
from bostrat.problem.expression import Expression
from bostrat.strategy.model import KernelGP

_SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}
_LENGTHSCALES = (0.025, 1e3)


@dataclass(frozen=True)
class Builder:
    """Makes the kernels and priors of `part`, over `width` inputs and for a `batch` of GPs."""

    part: KernelGP
    step: Step
    width: int
    batch: torch.Size

    def kernel(self, expression: Expression) -> Kernel:
        """Each term of the sum has a variance of its own."""
        return functools.reduce(operator.add, map(self._scaled, expression.terms))

    def prior(self, prior: priors.Prior) -> priors.Prior | None:
        return prior if self.part.fit in ("map", "mcmc") else None

    def _scaled(self, term: Expression) -> Kernel:
        if isinstance(kernel := self._factor(term), Spherical):  # its paper gives it no scale
            return kernel
        return kernels.ScaleKernel(kernel, batch_shape=self.batch, **self._positive("outputscale", 1.0, 2.0))

    def _factor(self, factor: Expression) -> Kernel:
        if factor.operation == "+":
            return self.kernel(factor)
        if factor.operation == "*":
            return functools.reduce(operator.mul, map(self._factor, factor.operands))
        name, space = factor.value or factor.operation, self.step.space
        chosen = space.mask(factor.names) if factor.operands else np.ones(self.width, dtype=bool)
        if not chosen.any():
            raise BostratError(f"the kernel {name}({', '.join(factor.names)}) has no parameter that varies")
        if name != "fidelity":
            return self._base(name, np.flatnonzero(chosen).tolist())
        domain = self.step.domain
        columns = np.flatnonzero(domain.fidelity).tolist()
        others = np.flatnonzero(chosen & ~domain.fidelity).tolist()
        target = self.step.tensor(domain.target[columns])
        basis = FidelityBasis(target, batch_shape=self.batch, active_dims=columns)
        return basis * self._base("matern52", others) if others else basis

    def _base(self, name: str, columns: list[int]) -> Kernel:
        d = len(columns)
        shared: dict[str, Any] = {"batch_shape": self.batch, "active_dims": columns}
        match name:
            case "linear":
                return Centred(**shared, **self._positive("variance", 1 / d, 2.0))
            case "additive":
                return Additive(ard_num_dims=d, **shared, **self._lengthscale(1))
            case "mahalanobis":
                return Mahalanobis(d, self.prior(priors.NormalPrior(0.0, 3.0)), **shared)
            case "spherical":
                return Spherical(ard_num_dims=d, **shared, **self._lengthscale(1))
        shared |= {"ard_num_dims": d, **self._lengthscale(d)}
        if name == "periodic":
            return kernels.PeriodicKernel(**shared, **self._positive("period_length", 0.5, 1.0, reach=50))
        if name == "rbf":
            return kernels.RBFKernel(**shared)
        return kernels.MaternKernel(_SMOOTHNESS[name], **shared)

    def _lengthscale(self, d: int) -> dict[str, Any]:
        """Hvarfner et al. (2024), or the fixed prior that came before. It starts at the mode."""
        scaled = priors.LogNormalPrior(math.sqrt(2) + math.log(d) / 2, math.sqrt(3))
        prior = scaled if self.part.prior == "scaled" else priors.GammaPrior(2.4, 2.7)
        bounds = LogTransformedInterval(*_LENGTHSCALES, initial_value=float(prior.mode))
        return {"lengthscale_prior": self.prior(prior), "lengthscale_constraint": bounds}

    def _positive(self, name: str, median: float, spread: float, reach: float = 1e4) -> dict[str, Any]:
        prior = self.prior(priors.LogNormalPrior(math.log(median), spread))
        bounds = LogTransformedInterval(median / reach, median * reach, initial_value=median)
        return {f"{name}_prior": prior, f"{name}_constraint": bounds}


class Centred(kernels.LinearKernel):  # type: ignore[misc]
    """Linear about the middle of the space, so that no corner is known in advance."""

    def forward(self, x1: Tensor, x2: Tensor, **options: Any) -> Any:
        return super().forward(2 * x1 - 1, 2 * x2 - 1, **options)


class Additive(Kernel):  # type: ignore[misc]
    """The mean of a Matérn-5/2 on each column. BoTorch's orthogonal one cannot join a sum or a product."""

    has_lengthscale = True

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **_: Any) -> Tensor:
        left, right = (each * (math.sqrt(5) / self.lengthscale) for each in (x1, x2))
        r: Tensor = (left - right if diag else left.unsqueeze(-2) - right.unsqueeze(-3)).abs()
        return ((1 + r + r.square() / 3) * r.neg().exp()).mean(-1)


class _OfFeatures(Kernel):  # type: ignore[misc]
    """The inner product of some features."""

    def features(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **_: Any) -> Tensor:
        left, right = self.features(x1), self.features(x2)
        return (left * right).sum(-1) if diag else left @ right.mT

    def _learn(self, name: str, initial: Tensor) -> None:
        self.register_parameter(name, Parameter(initial.expand(*self.batch_shape, *initial.shape).clone()))
        self.register_prior(f"{name}_prior", priors.NormalPrior(0.0, 3.0), name)


class Spherical(_OfFeatures):
    """Doumont et al. (2026): linear in the inputs' inverse stereographic projection onto a sphere."""

    has_lengthscale = True

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._learn("logits", torch.zeros(1, 2))
        self._learn("radius", torch.zeros(1, 1))

    def features(self, x: Tensor) -> Tensor:
        squared_scale = self.radius.sigmoid() * (2 * self.lengthscale).pow(-2).sum(-1, keepdim=True)
        z = (x - 0.5) / (self.lengthscale * squared_scale.sqrt())
        norm = z.square().sum(-1, keepdim=True)
        constant, linear = self.logits.softmax(-1).sqrt().split(1, -1)
        projected = torch.cat([2 * z, norm - 1], dim=-1) / (norm + 1)
        return torch.cat([constant.expand_as(norm), linear * projected], dim=-1)


class FidelityBasis(_OfFeatures):
    """Klein et al. (2017): Bayesian regression on 1 and the squared distance from the target fidelity."""

    def __init__(self, target: Tensor, **options: Any) -> None:
        super().__init__(**options)
        self.register_buffer("target", target)
        self._learn("bias", torch.tensor([[0.0, 0.5]]))

    def features(self, x: Tensor) -> Tensor:
        shared, own = ((x - self.target).square().mean(-1, keepdim=True) * self.bias).split(1, -1)
        return torch.cat([1 + shared, own], dim=-1)


class Mahalanobis(Kernel):  # type: ignore[misc]
    """Letham et al. (2020): exp(−½‖U(z − z′)‖²), with U triangular."""

    def __init__(self, d: int, prior: priors.Prior | None, **options: Any) -> None:
        super().__init__(**options)
        self.d, (rows, columns) = d, torch.triu_indices(d, d)
        initial = (rows == columns) * 3 / math.sqrt(d)
        self.register_parameter("entries", Parameter(initial.expand(*self.batch_shape, -1).clone()))
        if prior:
            self.register_prior("entries_prior", prior, "entries")

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **_: Any) -> Tensor:
        rows, columns = torch.triu_indices(self.d, self.d)
        U = self.entries.new_zeros(*self.entries.shape[:-1], self.d, self.d)
        U[..., rows, columns] = self.entries
        squared: Tensor = self.covar_dist(x1 @ U.mT, x2 @ U.mT, diag=diag, square_dist=True)
        return squared.mul(-0.5).exp()
