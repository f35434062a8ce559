"""Hamiltonian Monte Carlo over the hyperparameters of any batch of GPs, a chain per member.

BoTorch samples only its own fixed models, and needs JAX to do it.
"""

from collections.abc import Callable
from typing import Any

import torch
from botorch.optim.utils import get_parameters_and_bounds
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.models import ExactGP
from torch import Tensor

Density = Callable[[Tensor], tuple[Tensor, Tensor]]
"""For `chains × size` positions, the log density and its gradient."""

_LEAPS = 5
_FIRST_STEP = 0.1
_ACCEPTANCE = 0.75


def sample_hyperparameters(model: ExactGP, steps: int) -> None:
    """Move each member from where it stands to a draw from the posterior."""
    mll, (chains,) = ExactMarginalLogLikelihood(model.likelihood, model), model.batch_shape
    parameters, bounds = get_parameters_and_bounds(model)
    sizes = [each[0].numel() for each in parameters.values()]

    def density(position: Tensor) -> tuple[Tensor, Tensor]:
        total = position.new_zeros(chains)
        for (name, raw), values in zip(parameters.items(), position.split(sizes, dim=1), strict=True):
            low, high = bounds.get(name, (-torch.inf, torch.inf))
            raw.data = values.clamp(low, high).view_as(raw).clone()
            total = total.masked_fill(((values < low) | (values > high)).any(dim=1), -torch.inf)
            if (constraint := model.constraint_for_parameter_name(name)) and constraint.enforced:
                # The priors are on the constrained values, and the chains move the raw ones.
                (slope,) = torch.autograd.grad(constraint.transform(raw).sum(), raw, create_graph=True)
                total = total + slope.log().view(chains, -1).sum(1)
        total = total + mll(model(*model.train_inputs), model.train_targets) * model.train_targets.shape[-1]
        gradients = torch.autograd.grad(total.sum(), list(parameters.values()))
        return total.detach(), torch.cat([each.reshape(chains, -1) for each in gradients], dim=1)

    start = torch.cat([each.detach().reshape(chains, -1) for each in parameters.values()], dim=1)
    density(hamiltonian(density, start, steps))


def hamiltonian(
    density: Density, position: Tensor, steps: int, generator: torch.Generator | None = None
) -> Tensor:
    """Where the chains end. They share a step size, which is tuned during the first half."""
    size, (value, gradient) = _FIRST_STEP, density(position)
    like: dict[str, Any] = {"generator": generator, "dtype": position.dtype, "device": position.device}
    for step in range(steps):
        momentum, moved, slope = torch.randn(position.shape, **like), position, gradient
        energy = momentum.square().sum(1) / 2 - value
        leap = size * (0.5 + torch.rand(len(position), 1, **like))
        for _ in range(_LEAPS):
            momentum = momentum + leap / 2 * slope
            moved = moved + (leap * momentum).clamp(-2, 2)  # a diverging chain must stay computable
            reached, slope = density(moved)
            slope = slope.nan_to_num(0, 0, 0)
            momentum = momentum + leap / 2 * slope
        chance = (energy + reached - momentum.square().sum(1) / 2).clamp_max(0).exp().nan_to_num(0)
        accepted = torch.rand(len(position), **like) < chance
        position = moved.where(accepted[:, None], position)
        gradient = slope.where(accepted[:, None], gradient)
        value = reached.where(accepted, value)
        if step < steps / 2:
            size *= float((chance.mean() - _ACCEPTANCE).exp())
    return position
