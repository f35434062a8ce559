"""Which columns of existing data are settings. Data cannot prove it, so the user is asked where in doubt."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise, takewhile

from bostrat.problem.problem import NOISE_SUFFIX, RESERVED_NAMES
from bostrat.sheets.cells import Cell, SpecialCell, as_text, folded
from bostrat.sheets.notation import looks_numeric, split_bound, split_title
from bostrat.sheets.parameters import FEW_LEVELS, DataCell, DraftColumn, draft_parameter, is_gap
from bostrat.sheets.relations import constrain, dependents, describe, mixture

_MANY_ROWS = 12
_DESIGN_COLUMNS = 3
"""So many settings at repeated levels show that the experiments were laid out on a grid."""
_REMARKS = re.compile(
    r"(notes?|comments?|remarks?|observations?|reason|why|check|date|operator|priority)$"
    r"|(predicted|suggested) "
)
_LABEL = re.compile(
    r"(^|[\W_])(id|index|entry|no|nr|run|sample|experiment|exp|trial|well|vial)\.?$|^#$|^unnamed.*"
)
_RESULT = re.compile(
    r"(^|[\W_])"
    r"(yield|conversion|selectivity|ee|(im)?purity|efficiency|accuracy|loss|score|result|response)$"
)
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4})([ T][\d:.]+Z?)?")
_NUMBERED = re.compile(r"(?P<stem>.*\D)?(?P<number>\d{1,9})")


class Roles:
    """What becomes of each column.

    Args:
        titles: Of the columns and the objectives, in the sheet's order.
        columns: The cells of all but the objectives.
        chosen: The parameters, if the user has named them.
    """

    def __init__(
        self, titles: Sequence[str], columns: Mapping[str, Sequence[DataCell]], chosen: Collection[str]
    ) -> None:
        self._columns, self._leading = columns, set(takewhile(columns.__contains__, titles))
        self.parameters, self.left_out = dict[str, DraftColumn](), dict[str, str]()
        for title, column in columns.items():
            measured = title.removesuffix(NOISE_SUFFIX)
            if folded(title) in RESERVED_NAMES or (measured in titles and measured not in columns):
                self.left_out[title] = "`tell` has its own use for this name"
            elif all(each.cell == "" for each in column):
                self.left_out[title] = "it is empty"
            elif title not in chosen and (reason := _why_no_setting(title, column)):
                self.left_out[title] = reason
            else:
                self.parameters[title] = draft_parameter(column)
        candidates = {name: each for name, each in self.parameters.items() if not chosen or name in chosen}
        parts, total = mixture(candidates)
        self.constraints = [constrain({title: candidates[title] for title in parts}, total)] if parts else []
        doubts = {} if chosen else self._doubts()
        doubts |= self._drop_dependents(candidates.keys() - doubts.keys(), keep={*chosen, *parts})
        if not chosen:
            doubts |= self._after_grid([title for title in self._varying() if title not in doubts])
        doubts = {title: doubts[title] for title in self.parameters if title in doubts and title not in parts}
        self.in_doubt = list(doubts)
        self.left_out |= doubts
        self.left_out |= dict.fromkeys(self.parameters.keys() - candidates.keys(), "it was not chosen")
        self.spare = {name: self.parameters.pop(name) for name in self.left_out if name in self.parameters}
        """What the columns that were left out would have made."""

    def _varying(self) -> list[str]:
        return [title for title, found in self.parameters.items() if found.kind != "fixed"]

    def _drop_dependents(self, keys: Collection[str], keep: Collection[str]) -> dict[str, str]:
        """Leave out the columns that surely follow from another, and return those that may."""
        following, doubts = defaultdict[str, dict[str, DraftColumn]](dict), {}
        for title, (key, is_sure) in dependents(self.parameters, keys).items():
            if title in keep:
                continue
            if is_sure:
                following[key][title] = self.parameters.pop(title)
                continue
            doubts[title] = f"it may only describe {key}"
            if self.parameters[key].numbers:
                self.parameters[key].note = "if its numbers only name choices, make it categorical"
        for category, columns in following.items():
            kept = describe(self.parameters[category], columns)
            for title in columns:
                self.left_out[title] = f"it {'describes' if title in kept else 'follows from'} {category}"
        return doubts

    def _doubts(self) -> dict[str, str]:
        """The columns that may be no settings, each with the reason. People put settings before results."""
        doubts = {title: why for title in self._varying() if (why := _doubt(title, self._columns[title]))}
        others = [title for title in self._varying() if title not in doubts]
        before = [title for title in others if title in self._leading] or others
        doubts |= dict.fromkeys(others[len(before) :], "it stands after the objective")
        counters = [title for title in before if _runs_on(self._columns[title])]
        # With no other setting beside it, a column that runs on is a scan.
        return doubts | dict.fromkeys(counters, "it counts the rows") if len(before) > 1 else doubts

    def _after_grid(self, titles: Sequence[str]) -> dict[str, str]:
        """The last ranges, from the first that differs in most rows although several before it repeat."""
        titles = [title for title in titles if title in self._leading]
        ranges = set(takewhile(lambda title: "bounds" in self.parameters[title].spec, reversed(titles)))
        repeating = 0
        for position, title in enumerate(titles):
            numbers = self.parameters[title].numbers
            if 2 * len(set(numbers)) <= len(numbers):
                repeating += 1
            elif title in ranges and repeating >= _DESIGN_COLUMNS:
                reason = "it stands between a grid of settings and the objective"
                return dict.fromkeys(titles[position:], reason)
        return {}


def _why_no_setting(title: str, column: Sequence[DataCell]) -> str | None:
    """Why a column is plainly something else."""
    name, cells = folded(title), [each.cell for each in column if each.cell != ""]
    measured = [each.cell for each in column if each.is_measured]
    distinct = len(set(cells)) == len(cells)
    if _REMARKS.match(name):
        return "it looks like remarks"
    if all(isinstance(cell, SpecialCell) for cell in cells):
        return "it holds dates, errors or formulas without values"
    counts = distinct and all(as_text(cell).isdigit() for cell in filter(looks_numeric, cells))
    numbered = (_LABEL.search(name) or name.endswith("condition")) and _counts_up(set(cells), FEW_LEVELS + 1)
    if _LABEL.fullmatch(name) or (counts and _LABEL.search(name)) or numbered:
        return "it looks like a label"
    if 2 * measured.count("") > len(measured):
        return "it is blank for most results"
    return None


def _doubt(title: str, column: Sequence[DataCell]) -> str | None:
    cells = [each.cell for each in column if not is_gap(each.cell)]
    distinct = len(set(cells)) == len(cells)
    if distinct and _counts_up(cells, 4) and (len(cells) > FEW_LEVELS or "1" in map(as_text, cells[:2])):
        return "it counts the rows"
    if cells and all(_DATE.fullmatch(as_text(cell)) for cell in cells):
        return "it holds dates"
    if distinct and len(cells) >= _MANY_ROWS and not any(map(looks_numeric, cells)):
        return "its text never repeats"
    if _RESULT.search(folded(split_title(title)[0])):
        return "it is named like a result"
    if any(map(looks_numeric, cells)) and 2 * sum(map(bool, map(split_bound, cells))) >= len(cells):
        return "it holds bounds among its numbers, as results do"
    for is_void in (is_gap, _is_zero):
        void = [is_void(each.cell) for each in column]
        if 1 < sum(void) < len(void) and void == [is_void(each.result) for each in column]:
            return "it is blank or 0 just where the objective is"
    return None


def _is_zero(cell: Cell) -> bool:
    return bool(re.fullmatch(r"0([.,]0*)?", as_text(cell)))


def _runs_on(column: Sequence[DataCell]) -> bool:
    """Whether the cells go on like 11, 12, 13, 14, or S-01, S-02, S-03, S-04, or 10, 20, 30, 40."""
    texts = [as_text(each.cell) for each in column if not is_gap(each.cell)]
    matches = list(filter(None, map(_NUMBERED.fullmatch, texts)))
    if len(matches) < max(len(texts), 4):
        return False
    stem, *other_stems = {match["stem"] or "x" for match in matches}
    numbers = [int(match["number"]) for match in matches]
    step, *other_steps = {later - earlier for earlier, later in pairwise(numbers)}
    if other_stems or other_steps or looks_numeric(f"{stem}1"):  # as in 0.1, 0.2, 0.3, 0.4
        return False
    return step == 1 or (step in (10, 100) and (step == numbers[0] or len(numbers) >= _MANY_ROWS))


def _counts_up(cells: Collection[Cell], least: int) -> bool:
    """Whether most of these distinct cells are whole numbers that follow each other, with some gaps."""
    numbers = [int(text) for text in map(as_text, cells) if text.isdecimal() and len(text) < 10]
    return len(numbers) >= max(least, len(cells) / 2) and max(numbers) - min(numbers) < 2 * len(numbers)
