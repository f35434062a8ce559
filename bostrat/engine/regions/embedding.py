"""A domain whose random points all lie in a random subspace.

REMBO (Wang et al. 2016) clips a Gaussian matrix's image to the bounds. ALEBO (Letham et al. 2020) keeps to
the part of its subspace that lies inside them. Departures: both are searched by random local steps.
REMBO's box is ±2/√d, as the paper's ±√d clips nearly every input beyond two dimensions.
ALEBO's points are scaled into its polytope, not rejected. A point that is off the subspace, such as an
earlier result or one that was repaired to meet a constraint, is modelled at its least-squares coordinates.
"""

import math

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.domain import Box, Domain
from bostrat.problem.expression import Array

_CLIPPED_WEIGHT = 1e-8


class EmbeddedDomain(Domain):
    """Coordinates `z` run from about −1 to 1, as do the inputs `x` that `matrix` maps them to."""

    def __init__(self, whole: Domain, dimensions: int, lasting: np.random.Generator, *, clips: bool) -> None:
        super().__init__(whole.space, whole.rng, whole.enumerate_up_to, whole.fidelities)
        self.dimensions, self._clips = min(dimensions, len(self.space.free)), clips
        free = self.space.mask(self.space.free)
        gaussian = lasting.standard_normal((free.sum(), self.dimensions))
        self.matrix = np.zeros((self.space.width, self.dimensions))
        if self._clips:
            self.matrix[free] = gaussian * 2 / math.sqrt(self.dimensions)
        else:
            inverse = np.linalg.pinv((gaussian / np.linalg.norm(gaussian, axis=1, keepdims=True)).T)
            self.matrix[free] = inverse / np.linalg.norm(inverse, axis=1).max()

    def lift(self, z: Array) -> Array:
        """Rows of the unit cube."""
        if self._clips:
            return np.asarray(((z.clip(-1, 1) @ self.matrix.T).clip(-1, 1) + 1) / 2)
        x = z @ self.matrix.T
        return np.asarray((x / np.abs(x).max(axis=-1, keepdims=True).clip(min=1) + 1) / 2)

    def project(self, X: Tensor) -> Tensor:
        """The inverse of `lift`. A clipped column says little about where it came from."""
        matrix, x = torch.as_tensor(self.matrix).to(X), 2 * X - 1
        weights = torch.where(x.abs() >= 1, _CLIPPED_WEIGHT, 1.0).to(X) if self._clips else torch.ones_like(x)
        gram = torch.einsum("...i,ij,ik->...jk", weights, matrix, matrix)
        return torch.linalg.solve(gram, ((weights * x) @ matrix).unsqueeze(-1))[..., 0]  # type: ignore[no-any-return]

    def place(self, quantiles: Array, box: Box) -> Array:
        z = 2 * quantiles[:, : self.dimensions] - 1
        if not self._clips:  # along each ray, the cube's edge goes to the polytope's
            reach = np.abs(z @ self.matrix.T).max(axis=1, keepdims=True).clip(min=1e-300)
            z *= np.abs(z).max(axis=1, keepdims=True) / reach
        return box.clip(self.lift(z))

    def perturb(self, start_points: Array, box: Box, *, discrete: bool = False) -> Array:
        z = self.project(torch.as_tensor(start_points)).numpy()
        scale = np.exp(self.rng.uniform(math.log(0.003), math.log(0.5), (len(z), 1)))
        return box.clip(self.lift(z + scale * self.rng.standard_normal(z.shape)))
