"""The study's one sequence of quantiles, from where the last ask left it."""

from collections.abc import Iterator

import torch
from scipy.stats import qmc

from bostrat.engine.step import Step
from bostrat.problem.expression import Array
from bostrat.strategy.design import POSITION
from bostrat.strategy.state import State

_HYPERCUBE = State("lhs", tuple[int, int], (0, 0))
"""Where the latest one starts in the sequence, and its size."""


def sobol(step: Step) -> Iterator[Array]:
    engine = torch.quasirandom.SobolEngine(len(step.space.free), scramble=True, seed=_seed(step, 0))
    engine.fast_forward(step.state[POSITION])
    while True:
        step.state[POSITION] += 1
        yield engine.draw(1, dtype=torch.float64)[0].numpy()


def latin_hypercube(step: Step) -> Iterator[Array]:
    """One after another, each the size of the initial design or, without a model, of the whole run."""
    whole_run = min(step.problem.budget or step.candidates.size, 100_000)
    while True:
        if (position := step.state[POSITION]) >= sum(step.state[_HYPERCUBE]):
            size = max(step.strategy.design.initial, 1) if step.strategy.acquisition else whole_run
            step.state[_HYPERCUBE] = position, size
        start, size = step.state[_HYPERCUBE]
        hypercube = qmc.LatinHypercube(len(step.space.free), rng=_seed(step, start)).random(size)
        for quantiles in hypercube[position - start :]:
            step.state[POSITION] += 1
            yield quantiles


def uniform(step: Step) -> Iterator[Array]:
    while True:
        yield step.rng.random(len(step.space.free))


def _seed(step: Step, block: int) -> int:
    return int(step.job.lasting_seed(0, block).generate_state(1)[0])
