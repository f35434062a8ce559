"""Embeddings: a subspace in which every point lies."""

from typing import Literal

import numpy as np
from pydantic import Field

from bostrat.strategy.part import Part, Plugin
lazy from bostrat.engine.domain import Domain
lazy from bostrat.engine.regions.embedding import EmbeddedDomain


class Embedding(Part):
    """The base of the slot `embedding`."""

    smooth = False

    def embed(self, domain: Domain, rng: np.random.Generator) -> Domain:
        """Return a domain whose `place` and `perturb` keep to the subspace.

        Args:
            domain: The whole one.
            rng: It draws the same numbers at every ask of the study.
        """
        raise NotImplementedError(f"{self.label} must define embed")


class RandomEmbedding(Embedding):
    """REMBO (Wang et al. 2016) or ALEBO (Letham et al. 2020).

    Args:
        dimensions: Of the subspace.
    """

    name: Literal["rembo", "alebo"]
    dimensions: int = Field(6, ge=1, le=50)

    def embed(self, domain: Domain, rng: np.random.Generator) -> Domain:
        return EmbeddedDomain(domain, self.dimensions, rng, clips=self.name == "rembo")


class EmbeddingPlugin(Plugin, Embedding):
    """An embedding of your own."""
