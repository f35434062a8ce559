"""One outcome's posterior, as a mixture of GPs whose scales and hyperparameters are drawn from theirs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from bostrat.engine.analysis.density import Observations
from bostrat.engine.analysis.fits import Fit
from bostrat.engine.analysis.modes import SCREENED_ROWS, Mode, density_of, stretched, weights_of
from bostrat.engine.models.hmc import hamiltonian
from bostrat.engine.models.posterior import GaussianModel
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.step import Step
from bostrat.problem.expression import Array

_EFFORT = ((50, 24, 20), (SCREENED_ROWS, 16, 12), (180, 6, 8), (np.inf, 3, 4))
"""Up to so many results, the chains and their steps. The more results, the narrower the posterior."""
_NODES = (np.arange(60) + 0.5) / 60
_DEGREES = 6.0
_BEND = 0.25
"""Halfway between two fidelities, the further standard deviation is half this share of the change."""
_FEW, _FEW_PER_INPUT = 10, 6
_CAUTIOUS, _MORE_NOISE, _MUCH_NOISE = 3, 16.0, 0.3
"""With few results, one member in so many has this many times its noise variance, up to this share."""
_CHUNK = 500


@dataclass(frozen=True)
class Component:
    """The members that share their scales. Each is an output of `model`."""

    model: GaussianModel
    transform: OutcomeTransform
    inputs: Callable[[Tensor], Tensor]
    """From encoded settings to what the model sees."""
    noise: Callable[[Tensor], Tensor]
    """`N × members`: the inferred noise variance at encoded settings."""

    def member(self, at: int) -> Component:
        return replace(self, model=self.model.subset_output([at]), noise=lambda X: self.noise(X)[..., [at]])


@dataclass(frozen=True)
class Ensemble:
    components: Sequence[Component]
    """The largest first."""
    exact: bool
    """If results are exact, what was fitted as noise is roughness, and part of the value to be predicted."""
    degrees: float
    """Of freedom of each member's Student-t, which allows for a function that no member's kernel suits."""
    levels: Mapping[int, Tensor] = field(default_factory=dict)
    """For each fidelity's column, the values that have been tried, in order."""
    cliff: tuple[float, float] = (-np.inf, -np.inf)
    """Penalties are modelled as a little below the rest. A value under the first stands for the second."""

    @property
    def members(self) -> list[Component]:
        """Each as a component of its own."""
        return [each.member(at) for each in self.components for at in range(each.model.num_outputs)]

    def marginals(self, component: Component, X: Tensor) -> tuple[Tensor, Tensor]:
        """The `N × members` mean and standard deviation, transformed."""
        mean, std = component.model.marginals(component.inputs(X))
        return mean, (std**2 + component.noise(X)).sqrt() if self.exact else std

    @torch.no_grad()
    def quantiles(self, X: Tensor, shares: Sequence[float] = (0.025, 0.5, 0.975)) -> Array:
        """`len(shares) × N`, in the user's units."""
        chunks = X.split(_CHUNK)
        nodes = (np.hstack([self._nodes(each, chunk) for each in self.components]) for chunk in chunks)
        return np.hstack([np.quantile(each, shares, axis=1, method="hazen") for each in nodes])

    def log_chance_below(self, X: Tensor, limit: float) -> Tensor:
        logs = []
        for component in self.components:
            mean, std = self.marginals(component, X)
            logs.append(torch.special.log_ndtr((float(component.transform(limit)) - mean) / std))
        joined = torch.cat(logs, dim=-1)
        return joined.logsumexp(-1) - float(np.log(joined.shape[-1]))

    def _nodes(self, component: Component, X: Tensor) -> Array:
        """`N × …` equally likely values."""
        mean, std = self.marginals(component, X)
        for column, levels in self.levels.items():
            std = std.hypot(self._std_between(component, X, column, levels))
        nodes = mean[..., None] + std[..., None] * torch.from_numpy(stats.t.ppf(_NODES, self.degrees)).to(X)
        values, (edge, penalty) = component.transform.inverse(nodes.numpy(force=True)), self.cliff
        return np.where(values < edge, penalty, values).reshape(len(X), -1)

    def _std_between(self, component: Component, X: Tensor, column: int, levels: Tensor) -> Tensor:
        """Between two fidelities a curve may fall early or late, which no results at those two can show."""
        above = torch.searchsorted(levels, X[:, column].contiguous()).clamp(1, len(levels) - 1)
        ends, index = (levels[above - 1], levels[above]), torch.tensor([column], device=X.device)
        low, high = (self.marginals(component, X.index_copy(1, index, end[:, None]))[0] for end in ends)
        share = ((X[:, column] - ends[0]) / (ends[1] - ends[0])).clamp(0, 1)[:, None]
        return _BEND * (high - low).abs() * (share * (1 - share)).sqrt()


@torch.no_grad()
def sample_ensemble(fit: Fit, exact: bool, seed: np.random.SeedSequence) -> Ensemble:
    """Chains start at the modes, in proportion to their weights, and move by Hamiltonian Monte Carlo."""
    step, rng = fit.step, np.random.default_rng(seed)
    data = fit.data[fit.data.sample(step.strategy.model.fit_rows)]
    chains, steps = next(effort for most, *effort in _EFFORT if len(data) <= most)
    places = np.searchsorted(np.cumsum(weights_of(fit.modes)), (np.arange(chains) + 0.5) / chains)
    starts = [fit.modes[at] for at in places]
    tried = {
        int(at): step.tensor(np.unique(fit.data.X[:, at])) for at in np.flatnonzero(step.domain.fidelity)
    }
    levels = {column: values for column, values in tried.items() if len(values) > 1}
    # The stretches of a fidelity spread the members so far that they need no further allowance.
    few = not (exact or levels) and len(data) <= _FEW + _FEW_PER_INPUT * len(step.space.free)
    components = []
    for _, alike in groupby(sorted(starts, key=lambda mode: mode.stretch), key=lambda mode: mode.stretch):
        batch = list(alike)
        theta = _sample(step, data, batch, steps, rng)
        if few:  # the lengthscales can explain much of their noise away
            noise = theta[::_CAUTIOUS, -step.space.width - 1]
            noise[:] = np.clip(np.log(_MUCH_NOISE), noise, noise + np.log(_MORE_NOISE))
        for transform in dict.fromkeys(mode.transform for mode in batch):
            rows = [row for row, mode in enumerate(batch) if mode.transform == transform]
            components.append(component(step, fit.data, batch[rows[0]], theta[rows], rng))
    components.sort(key=lambda each: -each.model.num_outputs)
    return Ensemble(components, exact, np.inf if levels else _DEGREES, levels, _cliff(fit))


def _cliff(fit: Fit) -> tuple[float, float]:
    values, floor = fit.data.outcome.values, fit.modes[0].transform.clip[0]
    if not (penalised := values < floor).any():
        return -np.inf, -np.inf
    return (floor + values[~penalised].min()) / 2, float(np.median(values[penalised]))


def component(
    step: Step, data: Observations, mode: Mode, theta: Array, rng: np.random.Generator | None = None
) -> Component:
    """On the scales of `mode`, with a member per row of `theta`."""
    density, tasks = density_of(step, data, [mode] * len(theta)), data.X.shape[1] - step.space.width
    return Component(
        density.conditioned(theta, rng),
        mode.transform,
        lambda X: stretched(step, torch.nn.functional.pad(X, (0, tasks)), mode.stretch),
        lambda X: density.noise(theta, X),
    )


def _sample(
    step: Step, data: Observations, starts: list[Mode], steps: int, rng: np.random.Generator
) -> Array:
    density, theta = density_of(step, data, starts), np.array([start.theta for start in starts])
    # In units of the prior's width, or the vaguest hyperparameters would hardly move.
    widths = np.ones(theta.shape[1])
    widths[: len(density.prior.centre)] = density.prior.widths

    def log_density(position: Tensor) -> tuple[Tensor, Tensor]:
        loss, gradient = density.loss(position.numpy() * widths)
        return torch.from_numpy(-loss), torch.from_numpy(-gradient * widths)

    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    ends = hamiltonian(log_density, torch.from_numpy(theta / widths), steps, generator)
    return np.asarray(ends.numpy() * widths)
