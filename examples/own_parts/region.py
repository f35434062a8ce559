"""A region, with a state."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from bostrat import parts


@dataclass(frozen=True)
class Window:
    side: float = 1.0
    centre: tuple[float, ...] = ()
    results: int = 0


WINDOW = parts.State("own_parts.window", Window, Window())


class Zoom(parts.Region):
    """A box around the best point. It grows if new results move that point, and shrinks if not."""

    factor: float = Field(0.7, gt=0, lt=1)
    min_side: float = Field(0.05, gt=0, le=1)

    def subproblems(self, step: parts.Step) -> list[parts.Subproblem]:
        surrogate = parts.Subproblem.fit(step, step.data.results).surrogate
        window, centre = step.state[WINDOW], surrogate.start_points[0].clip(0, 1)
        if len(step.data.results) > window.results:
            side = window.side * (self.factor if tuple(centre) == window.centre else 1 / self.factor)
            window = Window(np.clip(side, self.min_side, 1), tuple(centre), len(step.data.results))
            step.state[WINDOW] = window
        box = parts.Box((centre - window.side / 2).clip(0, 1), (centre + window.side / 2).clip(0, 1))
        return [parts.Subproblem(surrogate, box.with_free_features(~step.space.ordered))]
