"""What columns of existing data show about each other: names with their descriptors, and mixtures."""

import re
from collections.abc import Collection, Mapping
from itertools import product
from typing import Any

import numpy as np

from bostrat.problem.space import TABLE_ROUNDING
from bostrat.sheets.cells import folded
from bostrat.sheets.parameters import DraftColumn, common_step, stepped_range

_MIXTURE_ROWS = 5
_NUMBERED_ROWS = 6
_CODE = re.compile(r"(^|[\W_])(id|no|nr|number|code|cas|label|index|#)\.?$")


def dependents(drafted: Mapping[str, DraftColumn], keys: Collection[str]) -> dict[str, tuple[str, bool]]:
    """The columns that one of the columns `keys` determines, as a ligand does its code and its cone angle.

    Each comes with that key, and whether it surely follows. A numbered choice proves nothing.
    """
    titles = [title for title, found in drafted.items() if found.kind != "fixed"]
    levels = {title: len(set(drafted[title].values)) for title in titles if title in keys}
    categories = {title for title in levels if drafted[title].kind == "categorical"}
    settings = len(set(zip(*(drafted[title].values for title in levels), strict=True)))
    settled, led = dict[str, tuple[str, bool]](), set[str]()
    for name in sorted(levels, key=lambda each: (each not in categories, -levels[each], _is_code(each))):
        category, count = drafted[name], levels[name]
        # Only a level that comes again beside other settings shows what goes with it.
        recurs = settings > count if name in categories else settings >= max(2 * count, _NUMBERED_ROWS)
        if name in settled or not (recurs or name in categories):
            continue
        for title in titles:
            if title == name or title in settled or title in led:
                continue
            if (mapping := _values_by_level(category, drafted[title])) is None:
                continue
            is_twin = drafted[title].kind == "categorical" and len(set(mapping.values())) == count > 2
            # A few rows agree by chance, and so do two levels.
            repeats = len(category.values) - count
            is_proven = repeats >= 2 and (count > 2 or titles.index(title) > titles.index(name))
            is_named = folded(title).startswith(folded(name) + " ")
            is_sure = name in categories and (is_proven or is_twin or is_named)
            if is_sure or (recurs and title in keys):
                settled[title] = name, is_sure
                led.add(name)
    return settled


def _is_code(title: str) -> bool:
    return bool(_CODE.search(folded(title)))


def _values_by_level(category: DraftColumn, other: DraftColumn) -> dict[Any, Any] | None:
    """The one value that `other` has with each level of a category, or `None` if it has several."""
    mapping: dict[Any, Any] = {}
    for level, value in zip(category.values, other.values, strict=True):
        if None not in (level, value) and mapping.setdefault(level, value) != value:
            return None
    return mapping


def describe(category: DraftColumn, columns: Mapping[str, DraftColumn]) -> Collection[str]:
    """Keep a category's dependents as its descriptors, if they tell its values apart, and say which."""
    levels, descriptors = category.spec["values"], {}
    for title, dependent in columns.items():
        numbers = _values_by_level(category, dependent) or {}
        if dependent.numbers and len(numbers) == len(levels) and not _is_code(title):
            descriptors[title] = [numbers[level] for level in levels]
    if len(set(zip(*descriptors.values(), strict=True))) < len(levels):
        return ()
    category.spec["descriptors"] = descriptors
    return descriptors


def mixture(drafted: Mapping[str, DraftColumn]) -> tuple[list[str], int]:
    """Neighbouring columns that add up to 1 or to 100 in each row, if any, and that total."""
    rows = max((len(found.numbers) for found in drafted.values()), default=0)
    # A constraint cannot name a column with a backtick.
    titles = [title for title, found in drafted.items() if len(found.numbers) == rows and "`" not in title]
    if rows < _MIXTURE_ROWS:
        return [], 0
    sums = np.cumsum([[0] * rows, *(drafted[title].numbers for title in titles)], axis=0)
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
    return min(fits)[2:] if fits else ([], 0)


def constrain(parts: Mapping[str, DraftColumn], total: int) -> str:
    """Put a mixture's parts on one grid, as a few levels of each would leave hardly any mixture to try."""
    step = common_step([total, *(number for part in parts.values() for number in part.numbers)], total)
    for part in parts.values():
        if part.kind != "fixed":
            part.spec, part.evidence = stepped_range(part.numbers, step), "A part of the mixture."
    return f"{' + '.join(f'`{title}`' for title in parts)} == {total}"
