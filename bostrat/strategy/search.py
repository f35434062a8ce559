"""Searches: how an acquisition is maximised."""

from typing import Literal

from pydantic import Field

from bostrat.problem.expression import Array
from bostrat.strategy.part import Part, Plugin
lazy from bostrat.engine.domain import Box
lazy from bostrat.engine.optim import multistart, optimize_acqf
lazy from bostrat.engine.optim.score import Score
lazy from bostrat.engine.step import Step


class Search(Part):
    """The base of the slot `search`.

    Args:
        raw_samples: How many points are scored to find the starts.
        restarts: How many starts are improved.
        iterations: The most steps from each start.
        enumerate_up_to: A finite space of at most this size is scored whole, and needs no search.
    """

    raw_samples: int = Field(512, ge=8)
    restarts: int = Field(4, ge=1)
    iterations: int = Field(20, ge=0)
    enumerate_up_to: int = Field(5000, ge=0)

    def optimize(self, score: Score, box: Box, starts: Array, scale: Array, step: Step) -> list[Array | None]:
        """Return the best new point in each of `box.unstacked`, or `None` where it has no room.

        Args:
            score: What to maximise.
            box: Bounds in the unit cube, or a stack of them.
            starts: The best points so far.
            scale: A typical move in each column.
            step: The ask in progress.
        """
        raise NotImplementedError(f"{self.label} must define optimize")


class Multistart(Search):
    """L-BFGS-B or SLSQP from several starts and in all boxes at once, with moves between levels."""

    name: Literal["multistart"] = "multistart"

    def optimize(self, score: Score, box: Box, starts: Array, scale: Array, step: Step) -> list[Array | None]:
        return multistart.optimize(self, score, box, starts, scale, step)


class BoTorchSearch(Search):
    """BoTorch's `optimize_acqf` (Balandat et al. 2020), whose ends move to the nearest allowed points."""

    draws_globally = True

    name: Literal["botorch"] = "botorch"
    restarts: int = Field(10, ge=1)
    iterations: int = Field(200, ge=1)

    def optimize(self, score: Score, box: Box, starts: Array, scale: Array, step: Step) -> list[Array | None]:
        return [optimize_acqf.optimize(self, score, each, step) for each in box.unstacked]


class SearchPlugin(Plugin, Search):
    """A search of your own."""
