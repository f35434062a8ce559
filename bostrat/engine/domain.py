"""Allowed points inside boxes: drawn, perturbed or listed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bostrat.engine.optim.repair import repair
from bostrat.problem import Params, Permutation, Space
from bostrat.problem.expression import Array


@dataclass(frozen=True)
class Box:
    """Bounds in the unit cube. Equal bounds fix a column.

    Attributes:
        lower: `d` lower bounds, or `k × d` for a stack of boxes.
        upper: The upper ones.
    """

    lower: Array
    upper: Array

    @classmethod
    def whole(cls, width: int) -> Box:
        """The unit cube of `width` columns."""
        return cls(np.zeros(width), np.ones(width))

    @property
    def fixed(self) -> Array:
        """Which columns have equal bounds."""
        return np.asarray(self.lower == self.upper)

    @property
    def key(self) -> bytes:
        """The same for equal boxes."""
        return self.lower.tobytes() + self.upper.tobytes()

    @property
    def unstacked(self) -> list[Box]:
        """Each box of a stack, or else this one."""
        return [self[index] for index in range(len(np.atleast_2d(self.lower)))]

    def with_fixed_features(self, columns: Array, values: Array) -> Box:
        """This box with some columns held.

        Args:
            columns: A mask of `d` columns, or `k × d` for a stack.
            values: A row, or `k` of them, with the values to hold them at.
        """
        return Box(np.where(columns, values, self.lower), np.where(columns, values, self.upper))

    def with_free_features(self, columns: Array) -> Box:
        """This box, with the whole range in the columns that the mask `columns` marks."""
        return Box(np.where(columns, 0.0, self.lower), np.where(columns, 1.0, self.upper))

    def clip(self, X: Array) -> Array:
        """The nearest point of the box to each row of `X`."""
        return np.asarray(X.clip(self.lower, self.upper))

    def contains(self, X: Array) -> Array:
        """Which rows of `X` lie inside, but for rounding."""
        return np.asarray(((self.lower - 1e-9 <= X) & (self.upper + 1e-9 >= X)).all(axis=-1))

    def __getitem__(self, rows: Array | int) -> Box:
        """Chosen boxes of a stack. A single box stands for any number."""
        return self if self.lower.ndim == 1 else Box(self.lower[rows], self.upper[rows])


class Domain:
    """The allowed points, as rows of the unit cube.

    Attributes:
        space: The encoding, with the constraints.
        rng: The generator of every random point.
        enumerate_up_to: The size up to which a finite space is listed.
        fidelities: The target value of each fidelity, by name.
        shared: Which columns belong to parameters that a batch shares.
        fidelity: Which belong to fidelities.
        target: A row with the value that counts in each of those.
    """

    def __init__(
        self, space: Space, rng: np.random.Generator, enumerate_up_to: int, fidelities: Params | None = None
    ) -> None:
        self.space, self.rng, self.enumerate_up_to = space, rng, enumerate_up_to
        self.fidelities = fidelities or {}
        self.shared = space.mask(name for name, parameter in space.free.items() if parameter.shared)
        self.fidelity, self.target = space.mask(self.fidelities), np.zeros(space.width)
        for name, value in self.fidelities.items():
            self.target[space.blocks[name]] = space.parameters[name].encode([value])[0]
        self._owner = np.zeros(space.width, dtype=int)
        for position, name in enumerate(space.free):
            self._owner[space.blocks[name]] = position
        self._categorical = space.mask(space.free) & ~space.ordered
        self._orders = {name: each for name, each in space.free.items() if isinstance(each, Permutation)}

    @cached_property
    def listed(self) -> Array | None:
        """Every allowed point, if there is a table or they are few."""
        if self.space.table is not None:
            return self.space.table
        if self.space.size is None or self.space.size > self.enumerate_up_to:
            return None
        return np.vstack(list(self.walk()))

    def at_target(self, X: Array) -> Array:
        """Which rows of `X` have the target value of every fidelity."""
        return np.asarray((np.abs(X - self.target)[..., self.fidelity] < 1e-9).all(axis=-1))

    def walk(self, chunk: int = 20_000) -> Iterator[Array]:
        """The allowed points of a finite space, from `chunk` combinations of levels at a time."""
        levels = [parameter.levels() for parameter in self.space.parameters.values()]
        sizes = [len(each) for each in levels]
        for start in range(0, math.prod(sizes), chunk):
            index, blocks = np.arange(start, min(start + chunk, math.prod(sizes))), []
            for each in levels:
                index, position = np.divmod(index, len(each))
                blocks.append(each[position])
            X = np.hstack(blocks)
            if self.space.activity(X):
                X = np.unique(self.space.snap(X), axis=0)
            yield X[self.space.feasible(X)]

    def place(self, quantiles: Array, box: Box) -> Array:
        """Rows at given quantiles. They may break constraints.

        Args:
            quantiles: For each row, a number from 0 to 1 per free parameter.
            box: The bounds that those span.
        """
        return np.asarray(box.lower + self.space.at(quantiles) * (box.upper - box.lower))

    def draw(self, count: int, box: Box) -> Array:
        """`count` uniform rows in `box`. They may break constraints."""
        return self.place(self.rng.random((count, len(self.space.free))), box)

    def allows(self, X: Array) -> Array:
        """Which of a few rows `X`, whose discrete columns lie on their levels, are allowed."""
        if self.space.table is None:
            return self.space.feasible(X)
        return np.array([Box(x, x).contains(self.space.table).any() for x in X])

    def project_to_feasible(self, X: Array, box: Box) -> tuple[Array, Array]:
        """Move points onto the levels and the constraints.

        Args:
            X: Rows in `box`.
            box: The bounds to stay within, or a stack with one for each row.

        Returns:
            The moved rows, and a mask of those that are now allowed.
        """
        snapped = self.space.snap(X)
        allowed = self.space.feasible(snapped)
        if not allowed.all():
            broken = np.flatnonzero(~allowed)
            inside = box[broken]
            snapped[broken] = repair(self.space, X[broken], inside.lower, inside.upper, self.rng)
            allowed[broken] = self.space.feasible(snapped[broken])
        return snapped, allowed

    def allowed_near(self, X: Array, box: Box) -> Array:
        """The rows of `project_to_feasible(X, box)` that are allowed."""
        X, allowed = self.project_to_feasible(X, box)
        return np.asarray(X[allowed])

    def listed_in(self, box: Box) -> Array:
        """All of `listed` that lie in `box`, in random order."""
        assert self.listed is not None
        return self.rng.permutation(self.listed[box.contains(self.listed)])

    def sample(self, count: int, box: Box) -> Array:
        """Up to `count` allowed points spread over `box`, which is not a stack."""
        if self.listed is not None:
            return self.listed_in(box)[:count]
        X = self.space.snap(self.draw(count * (4 if self.space.constraints else 1), box))
        if (allowed := self.space.feasible(X)).sum() >= count:
            return np.asarray(X[allowed][:count])
        return self.blend(self.allowed_near(X[np.argsort(~allowed, kind="stable")[:count]], box), box)

    def neighbours(self, centres: Array, count: int, box: Box) -> Array:
        """Up to `count` allowed points in `box`, near random rows of `centres`."""
        return self.allowed_near(self.perturb(self.rng.choice(centres, count), box), box)

    def candidate_set(self, start_points: Array, count: int, box: Box) -> Array:
        """Allowed points that stand for a whole box: all that are listed, or else a sample.

        Args:
            start_points: Half of the sample lies near these rows.
            count: The most points in the sample.
            box: The bounds to stay within.
        """
        if self.listed is not None:
            return self.listed_in(box)
        return np.vstack([self.neighbours(start_points, count // 2, box), self.sample(count // 2, box)])

    def blend(self, X: Array, box: Box) -> Array:
        """Allowed points in `box` between pairs of `X`, which fill the inside if `X` is on the boundary."""
        share = self.rng.random((len(X), 1)) * (self.rng.random((len(X), 1)) < 0.7)
        steps = share * self.space.ordered * (self.rng.permutation(X) - X)
        between, allowed = self.project_to_feasible(X + steps, box)
        return np.where(allowed[:, None], between, X)

    def choose_columns(self, rates: Array, among: Array) -> Array:
        """A mask of the columns of random parameters, with at least one in each row.

        Args:
            rates: For each row, the chance that a parameter is chosen.
            among: A mask of the columns that may be.
        """
        luck = self.rng.random((len(rates), len(self.space.free)))[:, self._owner]
        luck = np.where(among, luck, 2.0)
        # Changing a category is a leap, so few change at once.
        leaps = len(np.unique(self._owner[self._categorical]))
        rates = np.where(self._categorical, np.minimum(rates[:, None], 1 / (leaps + 2)), rates[:, None])
        return np.asarray(among & ((luck < rates) | (luck == luck.min(axis=1, keepdims=True))))

    def perturb(self, start_points: Array, box: Box, *, discrete: bool = False) -> Array:
        """A neighbour of each point, at scales from fine to coarse. They may break constraints.

        Args:
            start_points: The rows to move.
            box: The bounds to stay within, or a stack with one for each row.
            discrete: Whether to move only parameters that have levels.
        """
        names = self.space.discrete if discrete else self.space.free
        count, dimensions, among = len(start_points), len(names), self.space.mask(names) & ~box.fixed
        moved = np.exp(self.rng.uniform(0, math.log(min(dimensions, 2 if discrete else 20)), count))
        chosen = self.choose_columns(moved / dimensions, among)
        scale = np.exp(self.rng.uniform(math.log(0.003), math.log(0.3), (count, 1)))
        step = self.rng.standard_normal(start_points.shape) * scale * (box.upper - box.lower)
        step += np.sign(step) * self.space.spacing * 0.6  # far enough to reach the next level
        target = start_points + step
        if self._categorical.any():
            target = np.where(self._categorical, self.draw(count, box), target)
        return box.clip(np.where(chosen, self.with_orders_near(start_points, target), start_points))

    def with_orders_near(self, start_points: Array, X: Array) -> Array:
        """`X`, changed in place so that each order is a move or a few from that of its start point."""
        for name, parameter in self._orders.items():
            block = self.space.blocks[name]
            X[:, block] = parameter.moved(np.broadcast_to(start_points, X.shape)[:, block], self.rng)
        return X
