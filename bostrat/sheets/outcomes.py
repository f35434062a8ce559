"""The results in one column: numbers, bounds, declared words, and passes or fails."""

from collections.abc import Iterable
from typing import NamedTuple

from bostrat.errors import SpecError
from bostrat.problem import Problem, Trial
from bostrat.problem.outcomes import VERDICTS, Outcome, Reading
from bostrat.problem.results import read_cell
from bostrat.sheets.cells import SpecialCell, as_text, folded
from bostrat.sheets.layout import UNMEASURED, read_status
from bostrat.sheets.notation import Notation, looks_numeric
from bostrat.sheets.quantities import Known, NumberColumn
from bostrat.sheets.table import Table

AS_TEST = "if it is a test that is passed or failed, give it `type: binary` under `outcomes` in the config"
_ANY_NUMBER = Outcome.model_construct()


class Measurement(NamedTuple):
    """A cell's result, with the standard deviation that stands beside it."""

    reading: Reading
    std: float | None = None


class OutcomeColumn:
    """The column of a `table` at `position`, which holds `name`: an outcome, or the noise of one."""

    def __init__(
        self, table: Table, position: int, problem: Problem, name: str, notation: Notation, known: Known
    ) -> None:
        self._table, self._position, self._problem, self._name = table, position, problem, name
        self.numbers = NumberColumn(table, position, name, notation, known)
        self._outcome = outcome = problem.all_outcomes.get(name)
        self._words = {folded(word): outcome.read(word) for word in outcome.words} if outcome else {}
        if outcome and outcome.type == "binary":
            self._take_verdicts()

    def infer_test(self, trials: Iterable[Trial]) -> None:
        """Read `pass` and `fail` too where 1 meets a constraint, 0 does not, and no other number occurs."""
        problem, name = self._problem, self._name
        limits = [each for each in problem.requirements if each.names == (name,)]
        if not limits or name in problem.outcomes:
            return
        ends = problem.space.gather([{name: 0}, {name: 1}], [name])
        cells = {row[self._position] for row in self._table.rows.values()}
        numbers = {*filter(looks_numeric, cells), *(trial.values.get(name, 0.0) for trial in trials)}
        is_test = all(each.holds(ends).tolist() == [False, True] for each in limits)
        if is_test and {"0", "1"}.issuperset(map(as_text, numbers)):
            self._take_verdicts()
            if any(folded(as_text(cell)) in VERDICTS for cell in cells):
                self._table.notes.append(f"{self._table.place}: in {name!r}, a pass is 1 and a fail is 0")

    def read(self, row: int, trial: Trial | None = None) -> Measurement | str | None:
        """A result, a word such as `failed`, or `None`. The text that `trial` was told keeps its meaning."""
        cell, name = self._table.rows[row][self._position], self._name
        text = self._table.as_typed(cell)
        if trial and name in trial.typed and trial.typed[name].strip() == text:
            return Measurement(Reading(trial.values[name], trial.censored.get(name), text))
        try:
            if found := self._measurement(row, text):
                self._check(row, found.reading)
                return found
        except SpecError as error:
            self._doubt(row, error.message)
            return None
        if read_status(text):
            return text
        if isinstance(cell, SpecialCell) or folded(text) not in UNMEASURED:
            self._doubt(row, self._complaint(text))
        return None

    def _take_verdicts(self) -> None:
        self._words = {word: Reading(value) for word, value in VERDICTS.items()} | self._words

    def _measurement(self, row: int, text: str) -> Measurement | None:
        if self._words and (meaning := self._words.get(folded(text))):
            return Measurement(meaning._replace(typed=text))
        if number := self.numbers.read(row):
            return Measurement(Reading(number[0]), number[1])
        bound = self._outcome and self.numbers.read_bound(row)
        return Measurement(Reading(*bound, text)) if bound else None

    def _check(self, row: int, reading: Reading) -> None:
        """Raise if the study could not take a result, and question one that it could not well have."""
        if (row - 1, self._position) in self._table.grid.merged:
            self._doubt(row, "one result is merged over several rows; unmerge it")
        outcome, known, value = self._outcome or _ANY_NUMBER, self.numbers.known, reading.value
        read_cell(self._problem, self._name, reading if self._outcome else value, overrule=True)
        # Some percentages do pass 100, and the bounds or the results so far show whether this one does.
        low, high = outcome.bounds
        lowest = 2 * known.low if low is None else low
        highest = (2 * known.high if known.high > 100 else 100) if high is None else high
        if doubt := outcome.doubt(value):
            self._doubt(row, f"{reading.typed or f'{value:g}'} {doubt}; correct it", "records it")
        elif self.numbers.in_percent and not lowest <= value <= highest:
            self._doubt(row, f"{value:g}% is not between 0 and 100; correct it", "records it")

    def _complaint(self, text: str) -> str:
        if not self._outcome:
            return f"{text!r} is not a number; write a standard deviation, or leave it blank"
        others = "failed, mishap or cancelled, or leave it blank"
        if self._outcome.type == "binary":
            return f"{text!r} is neither a pass nor a fail; write pass, fail or mishap, or leave it blank"
        if folded(text) in (*VERDICTS, "ok"):
            return f"{text!r} is not a number; {AS_TEST}"
        declare = f"say what it means in the config, under outcomes.{self._name}.words"
        return f"{text!r} is not a number; {declare}, or write one, a bound such as <0.1, {others}"

    def _doubt(self, row: int, message: str, if_meant: str = "") -> None:
        self._table.doubt(row, self._position, message, if_meant)
