"""Functions drawn from the posterior."""

import torch
from botorch.sampling.pathwise import draw_matheron_paths
from botorch.utils.transforms import is_ensemble
from torch import Tensor

from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.posterior import GaussianModel
from bostrat.engine.optim.score import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.errors import BostratError

MAX_JOINT = 1000
"""The most points for an exact joint draw, whose cost is cubic."""


def has_paths(model: GaussianModel) -> bool:
    return isinstance(model, DenseGP)


def sample_path(surrogate: Surrogate) -> Score:
    """One path by Matheron's rule (Wilson et al. 2020)."""
    if not isinstance(surrogate.objectives, DenseGP):
        raise BostratError("only the model 'gp' has sample paths, so there is no acquisition function")
    path, best = draw_matheron_paths(surrogate.objectives.to_gpytorch(), torch.Size()), surrogate.incumbent
    return Score(lambda X: surrogate.goal.utility(path(X[:, 0])[:, None])[:, 0] - best, log=False)


@torch.no_grad()
def draw(model: GaussianModel, X: Tensor, count: int) -> Tensor:
    """`count × len(X) × m` joint draws: exact on a small set, and from sample paths on a large one."""
    shape, outputs = torch.Size([count]), range(model.num_outputs)
    if isinstance(model, DenseGP) and len(X) > MAX_JOINT:
        paths = [draw_matheron_paths(model.to_gpytorch(output), shape) for output in outputs]
        return torch.stack([torch.cat(list(map(path, X.split(500))), dim=-1) for path in paths], dim=-1)
    draws = torch.cat([model.posterior(X, [output]).rsample(shape) for output in outputs], dim=-1)
    if is_ensemble(model):
        return draws[torch.arange(count), torch.randint(draws.shape[1], (count,))]
    return draws
