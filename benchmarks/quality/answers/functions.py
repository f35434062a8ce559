"""Random functions on the unit cube. The defaults were chosen on the tuning families alone."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

Function = Callable[[np.ndarray], np.ndarray]
"""Of `… × d` points; less is better."""


def _offsets(d: int, rng: Generator) -> Function:
    """From a random centre, with inputs that differ in how much they matter."""
    centre, weights = rng.uniform(0.15, 0.85, d), rng.uniform(0.4, 1.4, d)
    return lambda X: weights * (X - centre)


def bowl(d: int, rng: Generator) -> Function:
    z = _offsets(d, rng)
    return lambda X: (z(X) ** 2).sum(-1)


def sines(d: int, rng: Generator) -> Function:
    z = _offsets(d, rng)
    return lambda X: -np.cos(6 * z(X)).sum(-1)


def well(d: int, rng: Generator) -> Function:
    z = _offsets(d, rng)
    return lambda X: -np.exp(-12 * (z(X) ** 2).mean(-1))


def vee(d: int, rng: Generator) -> Function:
    z = _offsets(d, rng)
    return lambda X: np.abs(z(X)).sum(-1)


def waves(d: int, rng: Generator) -> Function:
    frequencies, phases = rng.normal(0, 5 / np.sqrt(d), (d, 30)), rng.uniform(0, 2 * np.pi, 30)
    return lambda X: np.cos(X @ frequencies + phases).sum(-1)


def exponential(d: int, rng: Generator) -> Function:
    z = _offsets(d, rng)
    return lambda X: np.exp(3 * z(X).sum(-1) / np.sqrt(d)) + (z(X) ** 2).sum(-1)


def valley(d: int, rng: Generator) -> Function:
    z = _offsets(d, rng)
    return lambda X: (z(X) ** 2 + 4 * (np.roll(z(X), 1, -1) - 2 * z(X) ** 2) ** 2).sum(-1)


def network(d: int, rng: Generator) -> Function:
    inner, outer = rng.normal(0, 4 / np.sqrt(d), (d, 8)), rng.normal(size=8)
    shifts = rng.normal(size=8)
    return lambda X: np.tanh((X - 0.5) @ inner + shifts) @ outer


def two_basins(d: int, rng: Generator) -> Function:
    first, second = _offsets(d, rng), _offsets(d, rng)
    return lambda X: -1 / (1 + 20 * (first(X) ** 2).mean(-1)) - 0.7 / (1 + 10 * (second(X) ** 2).mean(-1))


def inhibition(d: int, rng: Generator) -> Function:
    """Each input first helps and then hinders, as a substrate does an enzyme."""
    halves = rng.uniform(0.1, 0.6, d)
    return lambda X: -np.prod(((X + 0.05) / (halves + X + 3 * X**2)) ** (2 / (1 + d) ** 0.5), axis=-1)


def quartic(d: int, rng: Generator) -> Function:
    z, tilt = _offsets(d, rng), rng.normal(0, 0.1, d)
    return lambda X: (3 * z(X) ** 4 - z(X) ** 2 + tilt * z(X)).sum(-1)


def saddle(d: int, rng: Generator) -> Function:
    z, pairs, slopes = _offsets(d, rng), rng.normal(size=(d, d)) / np.sqrt(d), rng.normal(0, 0.5, d)
    return lambda X: (z(X) @ pairs * z(X) + slopes * z(X)).sum(-1)


def steps(d: int, rng: Generator) -> Function:
    trend, count = bowl(d, rng), rng.integers(8, 25)
    return lambda X: trend(X) + 0.25 * (np.floor(count * X).sum(-1) % 3)


def cliffs(d: int, rng: Generator) -> Function:
    z = _offsets(d, rng)
    return lambda X: (z(X) ** 2 + 0.4 * (z(X) > -0.02)).sum(-1)


def ripples(d: int, rng: Generator) -> Function:
    z, height = _offsets(d, rng), rng.uniform(0.01, 0.1)
    return lambda X: (z(X) ** 2 - height * np.cos(90 * z(X))).sum(-1)


def terraces(d: int, rng: Generator) -> Function:
    z = _offsets(d, rng)
    return lambda X: np.floor(12 * np.abs(z(X))).sum(-1)


def boxes(d: int, rng: Generator) -> Function:
    """A sum of small decision trees."""
    trend, heights = vee(d, rng), rng.normal(0, 0.15, 25)
    inputs, cuts = rng.integers(d, size=(25, 2)), rng.random((25, 2))
    return lambda X: trend(X) + (X[..., inputs] > cuts).all(-1) @ heights


def sawtooth(d: int, rng: Generator) -> Function:
    trend, teeth, height = two_basins(d, rng), rng.uniform(4, 14, d), rng.uniform(0.1, 0.6)
    return lambda X: trend(X) + height * ((X @ teeth) % 1)


def fractal(d: int, rng: Generator) -> Function:
    z, octaves = _offsets(d, rng), np.arange(8)
    return lambda X: -(0.6**octaves * np.cos(4 * 3**octaves * z(X)[..., None])).sum((-1, -2))


def seeded(d: int, rng: Generator) -> Function:
    """As a training run with a fixed seed: it looks like noise, but repeats exactly."""
    trend, key, size = valley(d, rng), rng.uniform(1e5, 1e6, d), rng.uniform(0.01, 0.2)
    return lambda X: trend(X) + size * np.sin(X @ key)


def learning_curve(set_name: str, rng: Generator) -> Callable[[np.ndarray], np.ndarray]:
    """The loss that is still to be shed at a share of the full training, from about 1 down to 0."""
    if set_name == "tuning":
        power = rng.uniform(0.5, 1)
        return lambda share: (share**-power - 1) / 30**power
    rate, kind = rng.uniform(3, 12), rng.integers(3)
    return lambda share: [np.exp(-rate * share), -np.log(share) / 3.4, 1 / (1 + (rate * share) ** 2)][kind]


SMOOTH = {
    "tuning": (bowl, sines, well, vee, waves, exponential),
    "test": (valley, network, two_basins, inhibition, quartic, saddle),
}
RUGGED = {"tuning": (steps, cliffs, ripples, terraces), "test": (boxes, sawtooth, fractal, seeded)}
