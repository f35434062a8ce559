"""An order of some items."""

import itertools
import math
import reprlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bostrat.errors import SpecError, remedy
from bostrat.limits import MAX_CATEGORIES, MAX_ORDERED_ITEMS
from bostrat.problem.expression import ORDERS, Array
from bostrat.problem.parameters.base import BaseParameter
from bostrat.problem.values import Value, is_number, plain

_THEN = " > "
_SEPARATORS = (_THEN, "->", "→", ">", ",")
_NEIGHBOURS = 0.25
"""What the column of two neighbours holds. Such columns then make about 30% of two orders' distance."""
_ANOTHER_MOVE = 0.3
"""The chance that a move is followed by one more."""


class Permutation(BaseParameter):
    """An order of some items. Its value is a list that has each of them once.

    Attributes:
        values: The items, which are text or numbers.
        when: It exists only where this holds, as in `{optimizer: sgd}` or `layers >= 2`.
        shared: Whether every point of one batch has the same value.
        default: Its usual value, which the first trial has.
        confidence: How far the search leans towards the default. It is `medium` unless it is given.
        context: Whether it is given or observed, and never chosen.
    """

    ordered: ClassVar[bool] = False

    type: Literal["permutation"] = "permutation"
    values: tuple[Value, ...] = Field(min_length=2, max_length=MAX_ORDERED_ITEMS)

    @model_validator(mode="after")
    def _check_items(self) -> Self:
        for position, item in enumerate(self.values):
            path = "values", position
            if not (is_number(item) or isinstance(item, str)):
                raise SpecError(f"an item is text or a number, unlike {item!r}; put it in quotes", path)
            if not str(item) or str(item) != str(item).strip() or _THEN in f" {item} ":
                message = f"{item!r} is blank, or has spaces at an end or around a '>'; rename it"
                raise SpecError(message, path)
            if self.values.index(item) != position or self._spellings[str(item)] != position:
                raise SpecError(f"{item!r} is listed twice; give each occurrence its own name", path)
        return self

    def as_text(self, value: Sequence[Any]) -> str:
        """Return an order as in "mix > heat > dry", which `accept` reads.

        Args:
            value: An order, as a list.
        """
        return _THEN.join(map(str, value))

    def declarations(self) -> list[str]:
        likeness = "their items come at similar places and have the same neighbours"
        return [f"is an order of {len(self.values)} items, and two orders are alike if {likeness}"]

    @property
    def middle(self) -> list[Any]:
        return list(self.values)

    @property
    def size(self) -> int:
        return math.factorial(len(self.values))

    @property
    def text_levels(self) -> tuple[Any, ...]:
        return ORDERS

    @property
    def width(self) -> int:
        """A column for each item's place, and one for each pair, which says whether they are neighbours."""
        return len(self.values) + len(self._pairs[0])

    @property
    def spread(self) -> float:
        count = len(self.values)
        return 2 * (count * (count + 1) / (12 * (count - 1)) + _NEIGHBOURS**2 * (count - 1) * (1 - 2 / count))

    def accept(self, value: Any) -> list[Any]:
        given = plain(value)
        items = self._split(given) if isinstance(given, str) else given
        if not isinstance(items, list):
            raise SpecError(f"expected an order, such as {self.as_text(self.values)!r}; got {value!r:.200}")
        order = [self.values[self._index(item)] for item in items]
        if not self.contains(order):
            fault = next(
                f"{item!r} {f'comes {times} times' if times else 'is missing'}"
                for item in self.values
                if (times := order.count(item)) != 1
            )
            raise SpecError(f"an order has each item once, but in {reprlib.repr(given)} {fault}")
        return order

    def contains(self, value: Any) -> bool:
        is_whole = isinstance(value, list) and len(value) == len(self.values)
        return is_whole and all(item in value for item in self.values)

    def encode(self, values: Sequence[Any] | Array) -> Array:
        places = [[order.index(item) for item in self.values] for order in values]
        return self._features(np.reshape(places, (-1, len(self.values))))

    def decode(self, block: Array) -> list[Any]:
        return [[self.values[item] for item in order] for order in self._orders(block).tolist()]

    def snap(self, block: Array) -> Array:
        return self._features(self._orders(block).argsort())

    def at(self, quantiles: Array) -> Array:
        if self.size <= MAX_CATEGORIES:
            return self.levels((quantiles * self.size).astype(int).clip(0, self.size - 1))
        # One number has too few digits to rank a long order, so it seeds a shuffle.
        seeds = np.array(quantiles, dtype=np.float64).view(np.uint64)
        return self._features(_random_bits(seeds, len(self.values)).argsort())

    def levels(self, positions: Array | None = None) -> Array:
        return self._features(self._every_order[slice(None) if positions is None else positions].argsort())

    def position(self, block: Array) -> Array:
        orders = self._orders(block)
        lehmer_code = np.triu(orders[:, :, None] > orders[:, None, :]).sum(axis=2)
        return np.asarray(lehmer_code @ np.array([*map(math.factorial, range(len(self.values)))][::-1]))

    def moved(self, block: Array, rng: np.random.Generator) -> Array:
        """Return a neighbour of each order: two items swap, one moves elsewhere, or a stretch is reversed.

        Args:
            block: An `n × width` array of encoded orders.
            rng: Chooses the moves, of which some rows get several.
        """
        orders, rows = self._orders(block), np.arange(len(block))
        while len(rows):
            orders[rows] = np.take_along_axis(orders[rows], _moves(len(rows), len(self.values), rng), axis=1)
            rows = rows[rng.random(len(rows)) < _ANOTHER_MOVE]
        return self._features(orders.argsort())

    def _orders(self, block: Array) -> Array:
        """For each row, the items' indices from first to last."""
        return np.argsort(block[:, : len(self.values)], kind="stable")

    def _features(self, places: Array) -> Array:
        """The block for rows that give each item's place."""
        first, second = self._pairs
        are_neighbours = np.abs(places[:, first] - places[:, second]) == 1
        return np.hstack([places / (len(self.values) - 1), are_neighbours * _NEIGHBOURS])

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.values), 1)

    @cached_property
    def _every_order(self) -> Array:
        return np.array(list(itertools.permutations(range(len(self.values)))), dtype=np.int8)

    @cached_property
    def _spellings(self) -> dict[str, int]:
        return {str(item): position for position, item in reversed(list(enumerate(self.values)))}

    def _index(self, item: Any) -> int:
        if item in self.values:
            return self.values.index(item)
        for spelling in (text := str(item).strip(), text.strip("[]()'\" ")):
            if spelling in self._spellings:
                return self._spellings[spelling]
        raise SpecError(f"{item!r:.200} is not one of the items; {remedy(text, self.values)}")

    def _split(self, text: str) -> list[str]:
        """By the separator that gives each item a part, or else by the first that it has."""
        splits = [text.split(separator) for separator in _SEPARATORS if separator in text] or [[text]]
        return next((parts for parts in splits if len(parts) == len(self.values)), splits[0])


def _random_bits(seeds: Array, count: int) -> Array:
    """The first `count` outputs of SplitMix64 from each seed. A NumPy generator per row is far slower."""
    bits = seeds[:, None] + np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> shift) * factor
    return np.asarray(bits ^ bits >> 31)


def _moves(count: int, length: int, rng: np.random.Generator) -> Array:
    """`count` random moves, each as the old place of what comes at every place."""
    start = rng.integers(length, size=(count, 1))
    end = (start + rng.integers(1, length, size=(count, 1))) % length
    place = np.arange(length)
    between = (np.minimum(start, end) <= place) & (place <= np.maximum(start, end))
    reverse = np.where(between, start + end - place, place)
    swap = np.where((place == start) | (place == end), reverse, place)
    insert = np.where(place == end, start, place + between * np.sign(end - start))
    return np.asarray(np.choose(rng.integers(3, size=(count, 1)), [swap, insert, reverse]))
