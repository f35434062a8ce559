"""What columns of existing data show about each other: descriptors, measurements and mixtures."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import product

import numpy as np

from bostrat.problem.space import TABLE_ROUNDING
from bostrat.sheets.parameters import MANY_ROWS, Guess, Sighting

_DESIGN_COLUMNS = 3
"""So many settings at repeated levels show that the experiments were laid out on a grid."""
_KOLMOGOROV_5_PERCENT = 1.36
_MIXTURE_ROWS = 5


def descriptors(columns: Mapping[str, Sequence[Sighting]], guesses: Mapping[str, Guess]) -> dict[str, str]:
    """Numeric columns that only describe a category, as a cone angle does a ligand, with its column."""
    cells = {title: [each.cell for each in columns[title]] for title in guesses}
    kinds = {title: found.parameter["type"] for title, found in guesses.items()}
    listed = [title for title, kind in kinds.items() if kind in ("categorical", "ordinal")]
    described: dict[str, str] = {}
    for category in (title for title in listed if kinds[title] == "categorical"):
        levels = len(set(cells[category]))
        if len(cells[category]) >= MANY_ROWS * levels:
            following = {
                title
                for title in cells
                if len(set(zip(cells[category], cells[title], strict=True))) == levels
            }
            if not following.issuperset(listed):  # or else it only labels each set of conditions
                described |= {
                    title: category for title in following if kinds[title] not in ("categorical", "fixed")
                }
    return described


def measurements(
    titles: Sequence[str], guesses: Mapping[str, Guess], objectives: Collection[str]
) -> list[str]:
    """The columns that look measured. People put settings first, and results after them."""
    first_objective = min(map(titles.index, objectives))
    varying = [title for title in titles if title in guesses and guesses[title].parameter["type"] != "fixed"]
    before = [title for title in varying if titles.index(title) < first_objective]
    after = [title for title in varying[len(before) :] if before and guesses[title].is_scattered]
    repeating = [position for position, title in enumerate(before) if not guesses[title].is_scattered]
    for position in range(repeating[-1] + 1, len(before)) if len(repeating) >= _DESIGN_COLUMNS else ():
        if _is_bunched(guesses[before[position]]):
            return before[position:] + after
    return after


def mixture(guesses: Mapping[str, Guess], rows: int) -> tuple[list[str], int] | None:
    """Neighbouring columns that add up to 1 or to 100 in each of the rows, and that total."""
    # A constraint cannot name a column with a backtick.
    titles = [title for title, found in guesses.items() if len(found.numbers) == rows and "`" not in title]
    if rows < _MIXTURE_ROWS or not titles:
        return None
    sums = np.cumsum([[0] * rows, *(guesses[title].numbers for title in titles)], axis=0)
    ranges = np.ptp(np.diff(sums, axis=0), axis=1)
    fits = []
    for start, total in product(range(len(titles)), (1, 100)):
        # The first row rules out nearly every end, which keeps wide tables quick.
        ends = np.flatnonzero(np.abs(sums[:, 0] - sums[start, 0] - total) <= TABLE_ROUNDING * total)
        for end in ends[ends > start + 1].tolist():
            misses = np.abs(sums[end] - sums[start] - total)
            # Parts make up for each other, unlike 100 °C beside a few small numbers.
            if misses.max() < min(TABLE_ROUNDING * total, np.sort(ranges[start:end])[-2] / 5):
                fits.append((round(misses.mean() / total, 9), end - start, titles[start:end], total))
    return min(fits)[2:] if fits else None


def _is_bunched(found: Guess) -> bool:
    """Whether the numbers are surely not spread evenly over their range, as a design would spread them."""
    numbers = np.sort(np.log(found.numbers) if found.parameter.get("log") else found.numbers)
    gap = np.abs((numbers - numbers[0]) / np.ptp(numbers) - np.linspace(0, 1, len(numbers))).max()
    return bool(gap > _KOLMOGOROV_5_PERCENT / math.sqrt(len(numbers)))
