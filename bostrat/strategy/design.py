"""Designs: the first points, and those of the recipes without a model."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from bostrat.problem.expression import Array
from bostrat.strategy.part import Part, Plugin
from bostrat.strategy.state import State
lazy from bostrat.engine.generators import sequences
lazy from bostrat.engine.step import Step

POSITION = State("design", int, 0)
"""The place in the sequence. It outlives amendments, so that no point comes twice."""


class Design(Part):
    """The base of the slot `design`.

    Args:
        initial: How many trials, earlier results included, come before the model takes over.
        centre: Start in the middle of the space.
    """

    initial: int = Field(5, ge=0)
    centre: bool = True

    def sequence(self, step: Step) -> Iterator[Array]:
        """Yield rows with a quantile from 0 to 1 for each parameter that varies, going on from the last ask.

        Rows that break a constraint are skipped. Where few would do, as under an equality or with a table of
        candidates, points are spread evenly over the allowed ones instead.
        """
        raise NotImplementedError(f"{self.label} must define sequence")


class SpaceFilling(Design):
    """A scrambled Sobol sequence (Sobol 1967), a Latin hypercube (McKay et al. 1979) or uniform points."""

    name: Literal["sobol", "lhs", "random"] = "sobol"

    def sequence(self, step: Step) -> Iterator[Array]:
        kinds = {"sobol": sequences.sobol, "lhs": sequences.latin_hypercube, "random": sequences.uniform}
        return kinds[self.name](step)


class DesignPlugin(Plugin, Design):
    """A design of your own."""
