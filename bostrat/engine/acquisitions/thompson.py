"""Functions drawn from the posterior."""

import torch
from botorch.sampling.pathwise import draw_matheron_paths, gen_kernel_features
from botorch.sampling.pathwise.features import FeatureMap
from botorch.sampling.pathwise.features.generators import GenKernelFeatures
from botorch.utils.transforms import is_ensemble
from gpytorch.kernels import AdditiveKernel
from torch import Tensor

from bostrat.engine.acquisitions.base import build
from bostrat.engine.models.dense import DenseGP
from bostrat.engine.models.posterior import GaussianModel
from bostrat.engine.plan import Plan
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy import parts

MAX_JOINT = 1000
"""The most points for an exact joint draw, whose cost is cubic."""


def has_paths(model: GaussianModel) -> bool:
    return isinstance(model, DenseGP)


@build.register
def sample_path(part: parts.Thompson, surrogate: Surrogate, plan: Plan, pending: Tensor | None) -> Score:
    """One path by Matheron's rule (Wilson et al. 2020)."""
    assert isinstance(surrogate.objectives, DenseGP)
    path, best = draw_matheron_paths(surrogate.objectives.to_gpytorch(), torch.Size()), surrogate.incumbent
    return Score(lambda X: surrogate.utility(path(X[:, 0])[:, None])[:, 0] - best, log=False)


@torch.no_grad()
def draw(model: GaussianModel, X: Tensor, count: int) -> Tensor:
    """`count × len(X) × m` joint draws: exact on a small set, and from sample paths on a large one."""
    if isinstance(model, DenseGP) and len(X) > MAX_JOINT:
        paths = [
            draw_matheron_paths(model.to_gpytorch(output), torch.Size([count]))
            for output in range(model.num_outputs)
        ]
        return torch.stack(
            [torch.cat([path(chunk) for chunk in X.split(500)], dim=-1) for path in paths], dim=-1
        )
    outputs = [
        model.posterior(X, output_indices=[output]).rsample(torch.Size([count]))
        for output in range(model.num_outputs)
    ]
    draws = torch.cat(outputs, dim=-1)
    return (
        draws[torch.arange(count), torch.randint(draws.shape[1], (count,))] if is_ensemble(model) else draws
    )


@GenKernelFeatures.register(AdditiveKernel)
class _SumFeatures(FeatureMap):
    """Random features of a sum of kernels, which BoTorch lacks: those of its terms, side by side."""

    def __init__(self, kernel: AdditiveKernel, num_inputs: int, num_outputs: int) -> None:
        super().__init__()
        each = num_outputs // len(kernel.kernels)
        self.maps = [gen_kernel_features(term, num_inputs, each) for term in kernel.kernels]
        self.num_outputs, self.batch_shape = num_outputs, kernel.batch_shape

    def forward(self, X: Tensor) -> Tensor:
        return torch.cat([features(X) for features in self.maps], dim=-1)
